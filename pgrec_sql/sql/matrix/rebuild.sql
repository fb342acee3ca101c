-- Full rebuilds of a matrix, in every dataset of a model.

-- Takes the matrix lock, stores the matrix's parameters and marks all of its lists as outdated.
-- Returns the model as it is under the lock.
CREATE FUNCTION _pgrec.reset_matrix(model _pgrec.model, entity pgrec.entity_type, threshold float8, k int)
RETURNS _pgrec.model LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.require_argument(threshold >= 0 AND threshold <> 'NaN', 'threshold', threshold::text, '0 or more'),
          _pgrec.require_read_committed();
  k := _pgrec.validate_k(k);
  PERFORM _pgrec.lock_model(model.id, 'matrix');
  model := _pgrec.get_model(model.id);
  PERFORM _pgrec.clear_list_queue(queued, entity::text)
  FROM _pgrec.list_queued_datasets(model, ARRAY[entity::text]) queued;
  INSERT INTO pgrec.matrix_settings (model_id, entity, threshold, k) VALUES (model.id, entity, threshold, k)
  ON CONFLICT ON CONSTRAINT matrix_settings_pkey DO UPDATE SET threshold = excluded.threshold, k = excluded.k;
  PERFORM _pgrec.invalidate_matrices(model, entity);
  RETURN model;
END $$;

-- Rebuilds in the caller's transaction, so readers keep the old matrix until it commits. Returns the pairs stored.
CREATE FUNCTION _pgrec.rebuild_matrix(model _pgrec.model, entity pgrec.entity_type, threshold float8, k int)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  pair_count bigint;
BEGIN
  model := _pgrec.reset_matrix(model, entity, threshold, k);
  PERFORM _pgrec.sync_model(model, 'infinity', true, _pgrec.compute_commit_wait(model));
  PERFORM _pgrec.update_matrices(model, entity, 'infinity');
  pair_count := _pgrec.count_pairs(_pgrec.list_dataset_ids(model), entity);
  IF pair_count = 0 THEN
    RAISE WARNING 'no pairs were stored: no two %s score above % with k = %',
                  entity, threshold, coalesce(k::text, 'NULL')
    USING HINT = 'Lower the threshold, or check the likes and the settings: '
                 'SELECT likes, settings, advice FROM pgrec.status;';
  END IF;
  RETURN pair_count;
END $$;

-- Queues a rebuild of the item matrix, for any number of refreshing connections. Returns count_remaining_work.
CREATE FUNCTION _pgrec.queue_rebuild(model _pgrec.model, threshold float8, k int)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  sync_timeout constant interval := '200 ms';  -- a longer backlog is left to refresh_matrices, which then queues
BEGIN
  model := _pgrec.reset_matrix(model, 'item', threshold, k);
  IF _pgrec.sync_model(model, clock_timestamp() + sync_timeout, true) THEN
    PERFORM _pgrec.rebuild_stale_dense_indexes(model, 'infinity');
    PERFORM _pgrec.update_matrix(model, m, '-infinity')
    FROM _pgrec.list_stale_matrices(model) m WHERE m.entity = 'item';
  END IF;
  RETURN _pgrec.count_remaining_work(model);
END $$;
