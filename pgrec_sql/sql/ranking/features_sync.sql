-- Keeps pgrec.item_features equal to item_table. A checksum finds the datasets whose catalog has changed. Each is
-- recomputed whole, because one item changes the IDF of all its features; only the rows that differ are written.

CREATE OR REPLACE FUNCTION _pgrec.read_item_features(model _pgrec.model)
RETURNS TABLE (item_key text, features text[]) LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY EXECUTE format('SELECT * FROM %s($1)', _pgrec.get_generated_name(model.id, 'read_item_features'))
  USING model.tenant_key;
END $$;

-- Returns a checksum for each tenant of item_table, or one with a NULL tenant_key if the table has no tenants.
CREATE OR REPLACE FUNCTION _pgrec.read_feature_checksums(model _pgrec.model)
RETURNS TABLE (tenant_key text, checksum numeric) LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY EXECUTE format('SELECT * FROM %s()', _pgrec.get_generated_name(model.id, 'read_feature_checksums'));
END $$;

-- Computes the vectors of the items whose keys are registered. Weights are rounded, so that a small change of the
-- catalog leaves most rows as they are. The items of a feature are sorted so that those with the same other features
-- are adjacent, and cut into blocks.
CREATE OR REPLACE FUNCTION _pgrec.compute_item_features(model _pgrec.model)
RETURNS SETOF pgrec.item_features LANGUAGE plpgsql STABLE
SET enable_nestloop = off SET work_mem = '16MB' AS $$  -- about a dozen plan nodes each use up to work_mem
DECLARE
  idf_scale constant float8 := 8;
  max_block_size constant int := 64;
  max_blocks_per_item constant int := 8;
BEGIN
  RETURN QUERY
  WITH catalog AS MATERIALIZED (
    SELECT item_key COLLATE "C", features FROM _pgrec.read_item_features(model)
  ), encoded AS MATERIALIZED (
    SELECT item_key, _pgrec.hash_key(canonical_key) AS key_hash,
           (SELECT d.id FROM _pgrec.scan_dictionary(model.dataset_id, 'item') d
            WHERE d.key COLLATE "C" = canonical_key) AS item_id
    FROM (SELECT unnest(keys) AS item_key, unnest(_pgrec.canonicalize_keys(model, 'item', keys)) AS canonical_key
          FROM (SELECT array_agg(DISTINCT item_key) AS keys FROM catalog) distinct_keys) spellings
  ), postings AS MATERIALIZED (
    SELECT item_id, key_hash, hashtext(feature) AS feature_id, min(feature) AS feature
    FROM (SELECT item_id, key_hash, unnest(features) COLLATE "C" AS feature
          FROM catalog JOIN encoded USING (item_key) WHERE item_id IS NOT NULL) listed
    GROUP BY 1, 2, 3
  ), features AS (
    SELECT feature_id, count(*) > 1 AS is_shared,
           row_number() OVER (ORDER BY count(*) DESC, min(feature)) AS feature_rank,
           (round(idf_scale * ln(1 + (SELECT count(DISTINCT item_id) FROM postings)::float8 / count(*))) ^ 2)::int
             AS squared_weight
    FROM postings GROUP BY feature_id
  ), items AS MATERIALIZED (
    SELECT item_id, sum(squared_weight) AS squared_norm,
           array_agg(feature_id ORDER BY feature_id) FILTER (WHERE is_shared) AS feature_ids,
           array_agg(squared_weight ORDER BY feature_id) FILTER (WHERE is_shared) AS squared_weights,
           array_agg(feature_id ORDER BY feature_rank DESC) FILTER (WHERE is_shared) AS rarest_ids,
           -- Ties go by a hash, because neither the internal id nor the order of keys may influence a list.
           row_number() OVER (ORDER BY array_agg(feature_rank ORDER BY feature_rank) FILTER (WHERE is_shared), key_hash)
             AS item_rank
    FROM postings JOIN features USING (feature_id) GROUP BY item_id, key_hash
  ), members AS (
    SELECT item_id, feature_id, row_number() OVER (PARTITION BY feature_id ORDER BY item_rank) - 1 AS member_index,
           count(*) OVER (PARTITION BY feature_id) AS member_count
    FROM (SELECT item_id, item_rank, unnest(rarest_ids[:max_blocks_per_item]) AS feature_id FROM items) indexed
  ), blocks AS (
    SELECT item_id, array_agg(hashtextextended(concat_ws(':', feature_id, block_index), model.dataset_id)
                              ORDER BY feature_id) AS block_ids
    FROM members,
         LATERAL (SELECT member_index * ((member_count - 1) / max_block_size + 1) / member_count AS block_index) cut
    GROUP BY item_id
  )
  SELECT model.dataset_id, item_id, squared_norm, feature_ids, squared_weights, block_ids
  FROM items JOIN blocks USING (item_id);
END $$;

-- Stores the features of one dataset. Needs the sync lock, except on a temporary dataset.
CREATE OR REPLACE FUNCTION _pgrec.sync_dataset_features(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF model.feature_columns IS NULL THEN
    RETURN;
  END IF;
  PERFORM _pgrec.register_item_keys(
    model, ARRAY(SELECT c.item_key FROM _pgrec.read_item_features(model) c WHERE c.features <> '{}'));
  WITH computed AS MATERIALIZED (
    SELECT * FROM _pgrec.compute_item_features(model)
  ), deleted AS (
    DELETE FROM pgrec.item_features f
    WHERE f.dataset_id = model.dataset_id AND f.item_id NOT IN (SELECT c.item_id FROM computed c)
  )
  INSERT INTO pgrec.item_features
  -- EXCEPT, because ON CONFLICT would lock, and so rewrite, the page of every unchanged row.
  SELECT * FROM computed EXCEPT SELECT * FROM pgrec.item_features f WHERE f.dataset_id = model.dataset_id
  ON CONFLICT (dataset_id, item_id) DO UPDATE
  SET squared_norm = excluded.squared_norm, feature_ids = excluded.feature_ids,
      squared_weights = excluded.squared_weights, block_ids = excluded.block_ids;
END $$;

-- Returns the datasets whose stored checksum differs from item_table's. dataset_id is 0 for a tenant that has items and
-- no dataset yet.
CREATE OR REPLACE FUNCTION _pgrec.list_stale_feature_datasets(model _pgrec.model)
RETURNS TABLE (dataset_id int, tenant_key text, checksum numeric) LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
DECLARE
  by_tenant jsonb;
  shared_checksum numeric;
BEGIN
  SELECT jsonb_object_agg(c.tenant_key, c.checksum) FILTER (WHERE c.tenant_key IS NOT NULL),
         coalesce(min(c.checksum) FILTER (WHERE c.tenant_key IS NULL), 0)
  INTO by_tenant, shared_checksum FROM _pgrec.read_feature_checksums(model) c;
  RETURN QUERY
  SELECT d.dataset_id, d.tenant_key, actual.checksum
  FROM (SELECT max(dataset_id) AS dataset_id, tenant_key
        FROM (SELECT dataset_id, tenant_key FROM _pgrec.list_datasets(model)
              UNION ALL
              SELECT 0, jsonb_object_keys(by_tenant)) tenants
        WHERE tenant_key IS NULL OR octet_length(tenant_key) <= _pgrec.get_max_key_bytes()
        GROUP BY tenant_key) d,
       LATERAL (SELECT coalesce((by_tenant -> d.tenant_key)::numeric, shared_checksum) AS checksum) actual
  WHERE actual.checksum IS DISTINCT FROM (SELECT s.checksum FROM pgrec.feature_states s
                                          WHERE s.model_id = model.id AND s.dataset_id = d.dataset_id);
END $$;

-- Syncs the datasets whose catalog has changed, at least one and then until the deadline. Returns how many remain.
-- A checksum is read before the rows, so a write in between is found again by the next call.
CREATE OR REPLACE FUNCTION _pgrec.sync_item_features(model _pgrec.model, deadline timestamptz)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  stale record;
  remaining_count bigint := 0;
  synced_count bigint := 0;
BEGIN
  IF model.feature_columns IS NULL THEN
    WITH states AS (DELETE FROM pgrec.feature_states s WHERE s.model_id = model.id RETURNING s.dataset_id)
    DELETE FROM pgrec.item_features f WHERE f.dataset_id = ANY (ARRAY(SELECT dataset_id FROM states));
    RETURN 0;
  END IF;
  FOR stale IN SELECT * FROM _pgrec.list_stale_feature_datasets(model) LOOP
    IF synced_count > 0 AND clock_timestamp() >= deadline OR NOT _pgrec.lock_model(model.id, 'sync', deadline) THEN
      remaining_count := remaining_count + 1;
      CONTINUE;
    END IF;
    model.dataset_id := stale.dataset_id;
    model.tenant_key := stale.tenant_key;
    model := _pgrec.ensure_dataset(model);
    INSERT INTO pgrec.feature_states AS s (model_id, dataset_id, checksum)
    VALUES (model.id, model.dataset_id, stale.checksum)
    ON CONFLICT (model_id, dataset_id) DO UPDATE SET checksum = excluded.checksum WHERE s.checksum <> excluded.checksum;
    IF FOUND THEN  -- otherwise a concurrent refresh has done it while this one waited for the lock
      PERFORM _pgrec.sync_dataset_features(model);
    END IF;
    synced_count := synced_count + 1;
  END LOOP;
  RETURN remaining_count;
END $$;
