-- Compares the stored interactions with the source, and their stored forms with each other.

-- Returns where these users' vectors differ from the source. A change that is still in the backlog is no difference.
CREATE OR REPLACE FUNCTION _pgrec.find_source_differences(model _pgrec.model, user_keys text[])
RETURNS TABLE (problem text, user_key text, item_key text) LANGUAGE plpgsql STABLE AS $$
DECLARE
  started_at constant float8 := date_part('epoch', statement_timestamp());
  dirty_keys constant text[] := (_pgrec.find_backlog_users(model)).user_keys;
  delta _pgrec.delta;
  differences record;
BEGIN
  IF dirty_keys IS NULL OR _pgrec.is_resyncing(model.id) THEN
    RETURN;
  END IF;
  delta := _pgrec.reread_users(model, ARRAY(
    SELECT unnest(user_keys) EXCEPT SELECT unnest(dirty_keys)
    EXCEPT SELECT expired.user_key FROM _pgrec.list_expired_users(model) expired
           WHERE expired.tenant_key IS NOT DISTINCT FROM model.tenant_key));
  SELECT array_agg(kind) AS kinds, array_agg(vector.id) AS user_ids, array_agg(item_id) AS item_ids INTO differences
  FROM unnest(delta.users) vector, unnest(vector.changed_ids) item_id, LATERAL (
    SELECT CASE WHEN _pgrec.sorted_set_contains(vector.gained_ids, item_id) THEN 'missing like'
                WHEN _pgrec.sorted_set_contains(vector.lost_ids, item_id) THEN 'extra like'
                WHEN _pgrec.sorted_set_contains(vector.rerated_ids, item_id) THEN 'different row'
                -- A time in the near future reads as now, which differs at every read.
                WHEN vector.latest_time IS NULL
                  OR (vector.times[width_bucket(item_id, vector.item_ids)] >= started_at) IS NOT TRUE
                  THEN 'different row'
           END AS kind) classified
  WHERE kind IS NOT NULL;
  RETURN QUERY SELECT * FROM unnest(differences.kinds,
                                    _pgrec.decode_ids(model.dataset_id, 'user', differences.user_ids, delta),
                                    _pgrec.decode_ids(model.dataset_id, 'item', differences.item_ids, delta));
END $$;

-- Returns where these users' vectors differ from the posting chunks or from the like counts.
CREATE OR REPLACE FUNCTION _pgrec.find_user_inconsistencies(model _pgrec.model, user_keys text[])
RETURNS TABLE (problem text, user_key text, item_key text) LANGUAGE plpgsql STABLE SET enable_bitmapscan = on AS $$
DECLARE
  user_ids constant int[] := _pgrec.encode_keys(model.dataset_id, 'user', user_keys, NULL);
  like_counts constant int[] := _pgrec.get_like_counts(model.dataset_id, 'user', NULL);
  differences record;
BEGIN
  WITH vectors AS MATERIALIZED (
    SELECT id, liked_ids FROM _pgrec.scan_user_vectors(model.dataset_id, user_ids, NULL, NULL))
  SELECT array_agg(kind) AS kinds, array_agg(user_id) AS user_ids, array_agg(item_id) AS item_ids INTO differences
  FROM (SELECT 'wrong like list', user_id, item_id
        FROM (SELECT id, unnest(liked_ids), 1 FROM vectors
              UNION ALL
              SELECT user_id, item_id, -1 FROM _pgrec.scan_items_liked_by(model.dataset_id, user_ids)
              WHERE model.tenant_column IS NULL
              UNION ALL
              -- The GIN index matches these ids in the chunks of every tenant, so a tenant scans its own chunks.
              SELECT unnest(_pgrec.intersect_sets(likers, user_ids)), item_id, -1
              FROM _pgrec.scan_item_likers(model.dataset_id, _pgrec.list_ids(model.dataset_id, 'item'), NULL, NULL)
              WHERE model.tenant_column IS NOT NULL
             ) likes(user_id, item_id, step)
        GROUP BY user_id, item_id HAVING sum(step) <> 0
        UNION ALL
        SELECT 'wrong count', id, NULL FROM vectors WHERE like_counts[id] IS DISTINCT FROM cardinality(liked_ids)
       ) inconsistent(kind, user_id, item_id);
  RETURN QUERY SELECT * FROM unnest(differences.kinds,
                                    _pgrec.decode_ids(model.dataset_id, 'user', differences.user_ids, NULL),
                                    _pgrec.decode_ids(model.dataset_id, 'item', differences.item_ids, NULL));
END $$;

-- Returns the items whose stored trends differ from those that the user vectors give.
CREATE OR REPLACE FUNCTION _pgrec.find_wrong_trends(dataset_id int)
RETURNS SETOF int LANGUAGE plpgsql STABLE AS $$
DECLARE
  tolerance constant float8 := 1e-6;
  user_ids constant int[] := _pgrec.list_ids(dataset_id, 'user');
BEGIN
  RETURN QUERY
  SELECT item_id
  FROM (SELECT (item_delta).item_id,
               _pgrec.compute_trend(total.latest_time, total.short_count, 'short') AS short_trend,
               _pgrec.compute_trend(total.latest_time, total.long_count, 'long') AS long_trend
        FROM _pgrec.scan_vectors_by_item(dataset_id, user_ids, false, true, false),
             _pgrec.sum_decayed_likes((item_delta).like_times) total
        WHERE total.latest_time IS NOT NULL) expected
  FULL JOIN (SELECT * FROM pgrec.item_trends trend WHERE trend.dataset_id = find_wrong_trends.dataset_id) stored
    USING (item_id)
  WHERE (abs(expected.short_trend - stored.short_trend) + abs(expected.long_trend - stored.long_trend) < tolerance)
        IS NOT TRUE;
END $$;

-- Returns where the like counts or the bitmaps differ from the posting chunks, or the trends from the user vectors.
CREATE OR REPLACE FUNCTION _pgrec.find_item_inconsistencies(model _pgrec.model)
RETURNS TABLE (problem text, item_key text) LANGUAGE plpgsql STABLE AS $$
DECLARE
  like_counts constant int[] := _pgrec.get_like_counts(model.dataset_id, 'item', NULL);
  differences record;
BEGIN
  SELECT array_agg(kind) AS kinds, array_agg(id) AS item_ids INTO differences
  FROM (SELECT 'wrong count', id FROM unnest(_pgrec.list_ids(model.dataset_id, 'item')) id
        WHERE like_counts[id] IS DISTINCT FROM (SELECT coalesce(sum(cardinality(likers)), 0)
                                                FROM _pgrec.scan_item_likers(model.dataset_id, ARRAY[id], NULL, NULL))
        UNION ALL SELECT 'wrong bitmap', * FROM _pgrec.find_wrong_bitmaps(model.dataset_id)
        UNION ALL SELECT 'wrong learned list', * FROM _pgrec.find_wrong_learned_lists(model)
        UNION ALL SELECT 'wrong trend', * FROM _pgrec.find_wrong_trends(model.dataset_id)
                  WHERE _pgrec.has_clock_times(model) AND NOT _pgrec.is_resyncing(model.id)) inconsistent(kind, id);
  RETURN QUERY
  SELECT * FROM unnest(differences.kinds, _pgrec.decode_ids(model.dataset_id, 'item', differences.item_ids, NULL));
END $$;

-- Returns the differences in one dataset, for all of its users or a random sample. With fix, it logs the repair.
CREATE OR REPLACE FUNCTION _pgrec.verify_dataset(model _pgrec.model, sample int, fix boolean)
RETURNS TABLE (problem text, user_key text, item_key text) LANGUAGE plpgsql AS $$
DECLARE
  batch_size constant int := 4096;
  user_keys text[] := _pgrec.list_all_users(model);
  batch text[];
  differing_keys text[];
  is_inconsistent boolean := false;
BEGIN
  IF sample IS NOT NULL THEN
    user_keys := ARRAY(SELECT key FROM unnest(user_keys) key ORDER BY random() LIMIT sample);
  END IF;
  FOR start IN 1 .. cardinality(user_keys) BY batch_size LOOP
    batch := user_keys[start:start + batch_size - 1];
    FOR problem, user_key, item_key IN SELECT * FROM _pgrec.find_source_differences(model, batch) LOOP
      RETURN NEXT;
      IF fix AND user_key IS DISTINCT FROM differing_keys[cardinality(differing_keys)] THEN
        differing_keys := array_append(differing_keys, user_key);
      END IF;
    END LOOP;
    RETURN QUERY SELECT * FROM _pgrec.find_user_inconsistencies(model, batch);
    is_inconsistent := is_inconsistent OR FOUND;
  END LOOP;
  IF sample IS NULL THEN
    RETURN QUERY SELECT item.problem, NULL, item.item_key FROM _pgrec.find_item_inconsistencies(model) item;
    is_inconsistent := is_inconsistent OR FOUND;
  END IF;

  IF fix AND is_inconsistent THEN
    -- No delta can be applied to stored forms that disagree, so the dataset is read again from nothing.
    PERFORM _pgrec.clear_likes(model), _pgrec.log_users(model, _pgrec.list_all_users(model), clock_timestamp());
  ELSIF fix THEN
    PERFORM _pgrec.log_users(model, differing_keys, clock_timestamp());
  END IF;
END $$;

-- Verifies every tenant that is stored or in the source. fix needs both of the model's locks.
CREATE OR REPLACE FUNCTION _pgrec.verify_model(model _pgrec.model, sample int, fix boolean)
RETURNS TABLE (problem text, user_key text, item_key text) LANGUAGE plpgsql AS $$
DECLARE
  tenant text;
BEGIN
  FOR tenant IN SELECT dataset.tenant_key FROM _pgrec.list_datasets(model) dataset
                UNION SELECT * FROM _pgrec.list_source_tenants(model)
  LOOP
    RETURN QUERY SELECT * FROM _pgrec.verify_dataset(_pgrec.scope_to_tenant(model, tenant), sample, fix);
  END LOOP;
  IF fix THEN
    PERFORM _pgrec.sync_model(model, 'infinity', may_start_resync => false);
  END IF;
END $$;
