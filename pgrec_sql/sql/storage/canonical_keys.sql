-- Where several spellings are one key, the dictionary holds the first that was stored. A collation has no canonical
-- form in SQL, so the stored spelling is found by a hash that is equal for equal keys, and then compared.

-- Returns NULL for key types that have one spelling.
CREATE OR REPLACE FUNCTION _pgrec.compute_equality_hashes(model _pgrec.model, entity pgrec.entity_type, keys text[])
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  hashes bigint[];
BEGIN
  IF _pgrec.has_equivalent_spellings(model, entity) THEN
    EXECUTE format('SELECT ARRAY(SELECT hashtextextended(%s, 0) FROM unnest($1) key)',
                   _pgrec.format_equivalence(model, entity))
    INTO hashes USING keys;
  END IF;
  RETURN hashes;
END $$;

-- Replaces each key by its stored spelling or, if it has none, by the first of the equal keys given.
CREATE OR REPLACE FUNCTION _pgrec.canonicalize_keys(model _pgrec.model, entity pgrec.entity_type, keys text[])
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF cardinality(keys) > 0 AND _pgrec.has_equivalent_spellings(model, entity) THEN
    EXECUTE format(
      'SELECT ARRAY(
         SELECT coalesce((SELECT stored.key FROM pgrec.keys stored
                          WHERE stored.equality_hash = hashtextextended(%1$s, 0) AND stored.dictionary = $2
                            AND %2$s = %1$s ORDER BY stored.id + 0 LIMIT 1),
                         first_value(given.key) OVER (PARTITION BY %1$s ORDER BY given.index))
         FROM unnest($1) WITH ORDINALITY given(key, index) ORDER BY given.index)',
      _pgrec.format_comparable_key(model, entity, 'given.key'),
      _pgrec.format_comparable_key(model, entity, 'stored.key'))
    INTO keys USING keys, 2 * model.dataset_id + (entity = 'user')::int;
  END IF;
  RETURN keys;
END $$;

-- Canonicalizes all keys in a batch of rows together, so that a new item has the same spelling for every user.
CREATE OR REPLACE FUNCTION _pgrec.canonicalize_rows(model _pgrec.model, users _pgrec.user_rows[])
RETURNS _pgrec.user_rows[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  user_keys text[];
  item_keys text[];
  item_offset int := 0;
  user_rows _pgrec.user_rows;
BEGIN
  IF _pgrec.has_equivalent_spellings(model, 'user') OR _pgrec.has_equivalent_spellings(model, 'item') THEN
    user_keys := _pgrec.canonicalize_keys(model, 'user', ARRAY(SELECT given.user_key FROM unnest(users) given));
    item_keys := _pgrec.canonicalize_keys(
      model, 'item', ARRAY(SELECT unnest(given.item_keys) FROM unnest(users) given));
    FOR user_index IN 1 .. cardinality(users) LOOP
      user_rows := users[user_index];
      user_rows.user_key := user_keys[user_index];
      user_rows.item_keys := ARRAY(SELECT item_keys[item_offset + generate_subscripts(user_rows.item_keys, 1)]);
      item_offset := item_offset + cardinality(user_rows.item_keys);
      users[user_index] := user_rows;
    END LOOP;
  END IF;
  RETURN users;
END $$;

-- Recomputes the hashes, which change with the column's type or collation and with the ICU version.
CREATE OR REPLACE FUNCTION _pgrec.rehash_keys(model _pgrec.model, entity pgrec.entity_type)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF _pgrec.has_equivalent_spellings(model, entity) THEN
    EXECUTE format('UPDATE pgrec.keys SET equality_hash = hashtextextended(%1$s, 0)
                    WHERE id = ANY ($1) AND dataset_id = $2 AND entity = $3
                      AND equality_hash IS DISTINCT FROM hashtextextended(%1$s, 0)',
                   _pgrec.format_equivalence(model, entity))
    USING _pgrec.list_ids(model.dataset_id, entity), model.dataset_id, entity;
  END IF;
END $$;
