-- The dictionary between the source's keys and dense ids. A delta adds the keys that are not stored yet.

-- Hashes the key's bytes as they are, which in a SQL_ASCII database need not be valid UTF-8.
CREATE OR REPLACE FUNCTION _pgrec.hash_key(key text)
RETURNS bytea LANGUAGE sql STABLE PARALLEL SAFE
RETURN sha256(convert_to(key, CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END));

-- For lookups by key, in collation "C". The condition names no column of the primary key, which a plan made while the
-- table was small might otherwise scan.
CREATE OR REPLACE FUNCTION _pgrec.scan_dictionary(dataset_id int, entity pgrec.entity_type)
RETURNS TABLE (key text, id int) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT stored.key, stored.id FROM pgrec.keys stored
  WHERE stored.dictionary = 2 * scan_dictionary.dataset_id + (scan_dictionary.entity = 'user')::int
$$;

-- Returns the ids of the known keys, as a set; NULL for NULL keys.
CREATE OR REPLACE FUNCTION _pgrec.encode_keys(dataset_id int, entity pgrec.entity_type, keys text[], delta _pgrec.delta)
RETURNS int[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  new_keys constant text[] := CASE entity WHEN 'item' THEN delta.new_item_keys ELSE delta.new_user_keys END;
  last_id constant int := CASE entity WHEN 'item' THEN delta.last_item_id ELSE delta.last_user_id END;
  equivalence constant text := CASE entity WHEN 'item' THEN delta.item_equivalence ELSE delta.user_equivalence END;
  ids int[];
BEGIN
  IF keys IS NULL THEN
    RETURN NULL;
  END IF;
  ids := ARRAY(SELECT stored.id FROM _pgrec.scan_dictionary(dataset_id, entity) stored
               WHERE stored.key COLLATE "C" = ANY (keys));
  IF cardinality(ids) < cardinality(keys) AND cardinality(new_keys) > 0 THEN
    IF equivalence IS NOT NULL THEN
      EXECUTE format('SELECT ARRAY(SELECT key FROM unnest($1) key WHERE %1$s IN (SELECT %1$s FROM unnest($2) key))',
                     equivalence)
      INTO keys USING new_keys, keys;
    END IF;
    -- IS TRUE keeps the subquery a hashed subplan, where a generic plan might choose a nested loop.
    ids := ids || ARRAY(SELECT last_id + new_key.index::int FROM unnest(new_keys) WITH ORDINALITY new_key(key, index)
                        WHERE (new_key.key IN (SELECT unnest(keys))) IS TRUE);
  END IF;
  RETURN _pgrec.to_set(ids);
END $$;

-- Returns the keys of these ids, in the same order.
CREATE OR REPLACE FUNCTION _pgrec.decode_ids(dataset_id int, entity pgrec.entity_type, ids int[], delta _pgrec.delta)
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  new_keys constant text[] := CASE entity WHEN 'item' THEN delta.new_item_keys ELSE delta.new_user_keys END;
  last_id constant int := CASE entity WHEN 'item' THEN delta.last_item_id ELSE delta.last_user_id END;
BEGIN
  RETURN ARRAY(
    SELECT CASE WHEN given.id > last_id THEN new_keys[given.id - last_id] ELSE (
      SELECT stored.key FROM pgrec.keys stored
      WHERE stored.id = given.id AND stored.dataset_id = decode_ids.dataset_id AND stored.entity = decode_ids.entity)
    END FROM (SELECT unnest(ids) AS id) given);
END $$;

-- Returns each id's rank in key order, indexed by id, to break ties without fetching keys. NULL for a purged id.
-- With only_ids, just those are ranked.
CREATE OR REPLACE FUNCTION _pgrec.compute_key_ranks(
  dataset_id int, entity pgrec.entity_type, only_ids int[] DEFAULT NULL)
RETURNS int[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  ids constant int[] := coalesce(only_ids, _pgrec.list_ids(dataset_id, entity));
  ordered_ids constant int[] := ARRAY(
    SELECT stored.id FROM pgrec.keys stored
    WHERE stored.id = ANY (ids) AND stored.dataset_id = compute_key_ranks.dataset_id
      AND stored.entity = compute_key_ranks.entity
    ORDER BY stored.number, stored.numeric_key, stored.key);
  ranks int[] := array_fill(NULL::int, ARRAY[coalesce(_pgrec.find_max(ids), 0)]);
BEGIN
  FOR rank IN 1 .. cardinality(ordered_ids) LOOP
    ranks[ordered_ids[rank]] := rank;
  END LOOP;
  RETURN ranks;
END $$;

-- Stores new keys under the next ids. Needs the sync lock and an existing dataset.
CREATE OR REPLACE FUNCTION _pgrec.store_keys(model _pgrec.model, entity pgrec.entity_type, keys text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  key_count constant int := coalesce(cardinality(keys), 0);
  key_type text;
  last_id int;
BEGIN
  IF key_count = 0 THEN
    RETURN;
  END IF;
  key_type := _pgrec.get_key_type(model, entity);
  last_id := _pgrec.get_last_id(model.dataset_id, entity);
  INSERT INTO pgrec.keys (dataset_id, entity, id, key, number, numeric_key, uuid, equality_hash)
  SELECT model.dataset_id, entity, last_id + new_key.index, new_key.key,
         CASE key_type WHEN 'bigint' THEN new_key.key::bigint END,
         CASE key_type WHEN 'numeric' THEN new_key.key::numeric END,
         CASE key_type WHEN 'uuid' THEN new_key.key::uuid END, new_key.hash
  FROM unnest(keys, _pgrec.compute_equality_hashes(model, entity, keys)) WITH ORDINALITY new_key(key, hash, index);
  PERFORM _pgrec.add_like_count_pages(model.dataset_id, entity, last_id, key_count);
  UPDATE pgrec.datasets dataset
  SET last_item_id = dataset.last_item_id + CASE entity WHEN 'item' THEN key_count ELSE 0 END,
      last_user_id = dataset.last_user_id + CASE entity WHEN 'user' THEN key_count ELSE 0 END
  WHERE dataset.dataset_id = model.dataset_id;
END $$;

-- Assigns ids to items that may have no interactions. Needs the sync lock; a tenant's dataset must exist.
CREATE OR REPLACE FUNCTION _pgrec.register_item_keys(model _pgrec.model, item_keys text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  model := _pgrec.ensure_dataset(model);
  PERFORM _pgrec.store_keys(model, 'item', ARRAY(
    SELECT DISTINCT given.key COLLATE "C" FROM unnest(_pgrec.canonicalize_keys(model, 'item', item_keys)) given(key)
    WHERE octet_length(given.key) <= _pgrec.get_max_key_bytes() AND NOT EXISTS (
      SELECT FROM _pgrec.scan_dictionary(model.dataset_id, 'item') stored
      WHERE stored.key COLLATE "C" = given.key OFFSET 0)));
END $$;

-- Deletes the keys of users who have no rows left. Needs the sync lock.
CREATE OR REPLACE FUNCTION _pgrec.purge_deleted_users(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  user_ids int[] :=
    (SELECT dataset.deleted_user_ids FROM pgrec.datasets dataset WHERE dataset.dataset_id = model.dataset_id);
BEGIN
  IF cardinality(user_ids) > 0 THEN
    user_ids := _pgrec.subtract_set(user_ids, ARRAY(
      SELECT vector.id FROM pgrec.user_vectors vector
      WHERE vector.id = ANY (user_ids) AND vector.dataset_id = model.dataset_id));
    DELETE FROM pgrec.keys stored
    WHERE stored.id = ANY (user_ids) AND stored.dataset_id = model.dataset_id AND stored.entity = 'user';
    UPDATE pgrec.datasets dataset SET deleted_user_ids = '{}' WHERE dataset.dataset_id = model.dataset_id;
  END IF;
END $$;
