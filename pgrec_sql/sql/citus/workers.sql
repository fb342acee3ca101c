-- Runs commands on the workers of a Citus cluster.

-- Returns the number of workers, and raises an error unless the cluster can hold pgrec's shards.
CREATE OR REPLACE FUNCTION _pgrec.count_workers()
RETURNS int LANGUAGE plpgsql STABLE AS $$
DECLARE
  worker_count int;
  coordinator_has_shards boolean;
BEGIN
  IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = 'pgrec.distribute needs Citus, which this database does not have',
      HINT = 'Add citus to shared_preload_libraries and run CREATE EXTENSION citus; on every node, '
             'then add workers with citus_add_node.';
  END IF;
  SELECT count(*) FILTER (WHERE groupid <> 0), bool_or(groupid = 0) INTO worker_count, coordinator_has_shards
  FROM pg_catalog.pg_dist_node WHERE isactive AND shouldhaveshards AND noderole = 'primary';
  IF worker_count = 0 THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = 'this Citus cluster has no workers',
      HINT = 'Add each with SELECT citus_add_node(''<host>'', <port>);';
  ELSIF coordinator_has_shards THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = 'the coordinator has shouldhaveshards = true, but pgrec''s shards must be on workers',
      HINT = 'Run SELECT citus_set_node_property(nodename, nodeport, ''shouldhaveshards'', false) '
             'FROM pg_dist_node WHERE groupid = 0;';
  END IF;
  RETURN worker_count;
END $$;

-- Recreates pgrec.worker_tasks with one single-row shard on each worker, so that a query on it runs once per worker.
CREATE OR REPLACE FUNCTION _pgrec.create_worker_tasks()
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  worker_count constant int := _pgrec.count_workers();
  keys_per_shard constant int := 100;  -- enough candidate keys that some key hashes to every shard
BEGIN
  -- Use one connection per worker until the commit, so that each statement sees the tables that earlier ones created.
  SET LOCAL citus.multi_shard_modify_mode = sequential;
  DROP TABLE IF EXISTS pgrec.worker_tasks;
  CREATE TABLE pgrec.worker_tasks (shard_key int PRIMARY KEY, task_index int NOT NULL, task_count int NOT NULL);
  PERFORM _pgrec.lock_down('pg_class', to_regclass('pgrec.worker_tasks'));
  PERFORM create_distributed_table('pgrec.worker_tasks', 'shard_key', shard_count => worker_count);
  INSERT INTO pgrec.worker_tasks (shard_key, task_index, task_count)
  SELECT min(shard_key), row_number() OVER () - 1, worker_count
  FROM generate_series(1, keys_per_shard * worker_count) shard_key
  GROUP BY get_shard_id_for_distribution_column('pgrec.worker_tasks', shard_key);
END $$;

-- Runs DDL locally on each worker. Unlike run_command_on_workers, it is part of the caller's transaction.
CREATE OR REPLACE FUNCTION _pgrec.run_on_workers(script text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE 'SELECT citus_run_local_command($1) FROM pgrec.worker_tasks'
  USING format('SET LOCAL citus.enable_ddl_propagation = off; SET LOCAL check_function_bodies = off; %s', script);
END $$;
