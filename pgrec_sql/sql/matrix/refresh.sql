-- Incremental maintenance of a model's matrices.

-- Takes one dataset's matrix through planning, propagation and queueing, as far as the deadline allows.
-- Requires the matrix lock, and an empty queue for this matrix. Returns the model scoped to the dataset.
CREATE FUNCTION _pgrec.update_matrix(model _pgrec.model, matrix pgrec.matrices, deadline timestamptz)
RETURNS _pgrec.model LANGUAGE plpgsql AS $$
DECLARE
  settings pgrec.matrix_settings;
  max_batch_size int;
  batch_size int;
  started_at timestamptz;
BEGIN
  model.dataset_id := matrix.dataset_id;
  SELECT * INTO settings FROM pgrec.matrix_settings s WHERE s.model_id = model.id AND s.entity = matrix.entity;
  PERFORM _pgrec.sync_replicas(model);
  -- Finish propagating unpropagated_ids before reading new batches; otherwise continuous writes starve a refresh with
  -- a deadline.
  IF matrix.unpropagated_ids = '{}' OR matrix.all_outdated OR deadline = 'infinity' THEN
    matrix := _pgrec.plan_refresh(
      _pgrec.build_neighbour_query(model, matrix.entity, settings.threshold, _pgrec.add_reserve_entries(settings.k)),
      matrix);
  END IF;

  -- Only a bulk change gives the kernels cutoffs, which bound the memory that a batch's scores take.
  max_batch_size := CASE WHEN _pgrec.is_bulk_change(
      cardinality(matrix.unpropagated_ids), _pgrec.get_last_id(matrix.dataset_id, matrix.entity))
    THEN _pgrec.get_max_propagation_size() ELSE 128 END;
  batch_size := CASE WHEN deadline = 'infinity' THEN max_batch_size ELSE 4 END;
  WHILE matrix.unpropagated_ids <> '{}' LOOP
    started_at := clock_timestamp();
    matrix.outdated_ids :=
      _pgrec.union_sets(matrix.outdated_ids, _pgrec.propagate_scores(model, settings, matrix, batch_size));
    matrix.unpropagated_ids := matrix.unpropagated_ids[batch_size + 1:];
    EXIT WHEN clock_timestamp() >= deadline;
    batch_size := _pgrec.compute_next_batch_size(batch_size, started_at, deadline, max_batch_size);
  END LOOP;

  IF matrix.unpropagated_ids = '{}' AND matrix.outdated_ids <> '{}' THEN
    PERFORM _pgrec.enqueue_lists(model, matrix.entity::text, matrix.entity, matrix.outdated_ids);
    matrix.outdated_ids := '{}';
  END IF;
  PERFORM _pgrec.save_matrix(matrix);
  RETURN model;
END $$;

-- Deletes the batches that every reader has consumed, and the keys of deleted users, which a user matrix no longer
-- names. The sync lock stops commits from applying changes, so this comes last, and waits only for the keys.
CREATE FUNCTION _pgrec.purge_applied_batches(model _pgrec.model, deadline timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  min_lock_wait constant interval := '200 ms';
  dataset_ids constant int[] := _pgrec.list_dataset_ids(model);
BEGIN
  FOR model.dataset_id IN
    SELECT d.dataset_id FROM pgrec.datasets d WHERE d.model_id = model.id AND cardinality(d.deleted_user_ids) > 0
  LOOP
    EXIT WHEN NOT _pgrec.lock_model(model.id, 'sync', greatest(deadline, clock_timestamp() + min_lock_wait));
    PERFORM _pgrec.purge_deleted_users(model);
  END LOOP;
  IF _pgrec.lock_model(model.id, 'sync', '-infinity') THEN
    DELETE FROM pgrec.applied_batches b
    WHERE b.dataset_id = ANY (dataset_ids) AND b.batch_number <= ALL (
      SELECT m.batch_number FROM pgrec.matrices m WHERE m.dataset_id = b.dataset_id
      UNION ALL
      SELECT r.batch_number FROM pgrec.rankers r WHERE r.dataset_id = b.dataset_id);
  END IF;
END $$;

-- Brings one of the model's matrices, or both, up to date with the stored likes in every dataset, until the deadline.
-- Requires the matrix lock, and empty queues for those matrices.
CREATE FUNCTION _pgrec.update_matrices(model _pgrec.model, target_entity pgrec.entity_type, deadline timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  matrix pgrec.matrices;
  scoped_model _pgrec.model;
BEGIN
  PERFORM _pgrec.rebuild_stale_dense_indexes(model, deadline);
  FOR matrix IN
    SELECT * FROM _pgrec.list_stale_matrices(model) m WHERE m.entity = coalesce(target_entity, m.entity)
  LOOP
    scoped_model := _pgrec.update_matrix(model, matrix, deadline);
    EXIT WHEN clock_timestamp() >= deadline;
    PERFORM _pgrec.process_list_queue(scoped_model, matrix.entity, deadline);
  END LOOP;
  UPDATE pgrec.matrix_settings s SET refreshed_at = clock_timestamp()
  WHERE s.model_id = model.id AND s.entity = coalesce(target_entity, s.entity);
  PERFORM _pgrec.purge_applied_batches(model, deadline);
END $$;

-- The users in the backlog plus the outdated lists.
CREATE FUNCTION _pgrec.count_remaining_work(model _pgrec.model)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN _pgrec.count_backlog(model.id) + _pgrec.count_stale_lists(model);
END $$;

-- How long sync_model may wait for the application's commits to apply the backlog, so that the caller need not hold the
-- sync lock: a small share of the time that the outdated lists will take.
CREATE FUNCTION _pgrec.compute_commit_wait(model _pgrec.model)
RETURNS interval LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF model.freshness <> 'immediate' OR NOT _pgrec.has_backlog(model.id) THEN
    RETURN '0';
  END IF;
  RETURN least(_pgrec.count_stale_lists(model) * interval '20 microseconds', '2 seconds');
END $$;

-- Applies the backlog and updates the matrices until the deadline. Returns count_remaining_work.
-- Every caller shares the queued lists; only the holder of the matrix lock does the rest.
CREATE FUNCTION _pgrec.refresh_matrices(model _pgrec.model, deadline timestamptz)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  has_worked constant boolean := _pgrec.process_list_queues(model, deadline);
BEGIN
  -- Having taken batches, this must not wait for the lock: a rebuild that holds it may be waiting for those batches.
  IF has_worked AND clock_timestamp() >= deadline
     OR NOT _pgrec.lock_model(model.id, 'matrix', CASE WHEN has_worked THEN '-infinity' ELSE deadline END) THEN
    RETURN _pgrec.count_remaining_work(model);
  END IF;

  model := _pgrec.get_model(model.id);
  IF EXISTS (SELECT FROM _pgrec.list_queued_datasets(model, '{item,user}')) THEN
    -- The lists were queued during the wait, or other connections have taken them. The sleep slows a caller's loop.
    IF NOT (_pgrec.process_list_queues(model, deadline) OR has_worked) THEN
      PERFORM pg_sleep(0.01);
    END IF;
  -- A time-limited call starts a full resync only after all the work of the previous one is done.
  ELSIF _pgrec.sync_model(model, deadline,
                          deadline = 'infinity' OR NOT has_worked AND _pgrec.count_remaining_work(model) = 0,
                          _pgrec.compute_commit_wait(model)) THEN
    PERFORM _pgrec.update_matrices(model, NULL, deadline);
  END IF;
  RETURN _pgrec.count_remaining_work(model);
END $$;
