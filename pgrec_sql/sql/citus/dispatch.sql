-- Computes neighbour lists on the workers.

-- Runs on a worker: computes the lists of every task_count-th id, starting at offset task_index.
CREATE OR REPLACE FUNCTION _pgrec.compute_worker_lists(
  query _pgrec.neighbour_query, ids int[], ranks int[], task_index int, task_count int)
RETURNS SETOF _pgrec.scored_list LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  ids := ARRAY(SELECT ids[generate_series(task_index + 1, cardinality(ids), task_count)]);
  RETURN QUERY SELECT * FROM _pgrec.compute_lists(query, ids, ranks);
END $$;

-- Citus runs the inner query on all shards of worker_tasks concurrently. The join makes it reuse the connections that
-- wrote the replicas, because only those see this transaction's uncommitted rows.
CREATE OR REPLACE FUNCTION _pgrec.compute_lists_on_workers(query _pgrec.neighbour_query, ids int[], ranks int[])
RETURNS SETOF _pgrec.scored_list LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
BEGIN
  RETURN QUERY
  SELECT (results.list).* FROM (
    SELECT _pgrec.compute_worker_lists(query, ids, ranks, t.task_index, t.task_count) AS list
    FROM pgrec.worker_tasks t, pgrec.datasets_replica d WHERE d.dataset_id = query.dataset_id OFFSET 0) results;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.has_replicas(target_dataset_id int)
RETURNS boolean LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
BEGIN
  PERFORM FROM pgrec.datasets_replica d WHERE d.dataset_id = target_dataset_id;
  RETURN FOUND;
END $$;

-- Returns compute_lists(query, ids, ranks), computed on the workers if the model is distributed. A temporary dataset
-- has no replicas, nor has any dataset between an upgrade and its next sync_replicas: the coordinator computes those.
CREATE OR REPLACE FUNCTION _pgrec.dispatch_lists(
  model _pgrec.model, query _pgrec.neighbour_query, ids int[], ranks int[])
RETURNS SETOF _pgrec.scored_list LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF model.distributed AND _pgrec.has_replicas(query.dataset_id) THEN
    RETURN QUERY SELECT * FROM _pgrec.compute_lists_on_workers(query, ids, ranks);
  ELSE
    RETURN QUERY SELECT * FROM _pgrec.compute_lists(query, ids, ranks);
  END IF;
END $$;
