-- Sets up and removes pgrec's objects on the workers. Only the shards of pgrec.neighbour_lists survive an upgrade: the
-- replicas and the code are dropped before it and recreated after it, so revisions need not migrate them.

-- Prepares every current worker. A definer, so that pgrec's owner owns all that it creates, on the workers too.
CREATE OR REPLACE FUNCTION _pgrec.install_workers()
RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
BEGIN
  PERFORM _pgrec.create_worker_tasks();
  PERFORM _pgrec.shard_neighbour_lists();
  PERFORM _pgrec.create_replica(t.table_name, t.extra_index) FROM _pgrec.list_replicated_tables() t
  WHERE to_regclass(_pgrec.get_replica_name(t.table_name)) IS NULL;
  PERFORM _pgrec.load_worker_code();
END $$;

-- Runs after each load of the code. The next refresh fills the replicas.
CREATE OR REPLACE FUNCTION _pgrec.reinstall_workers()
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF _pgrec.is_distributed('pgrec.neighbour_lists') THEN
    PERFORM _pgrec.install_workers();
  END IF;
END $$;

-- Runs before an upgrade or an uninstall.
CREATE OR REPLACE FUNCTION _pgrec.uninstall_workers()
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
BEGIN
  IF _pgrec.is_distributed('pgrec.neighbour_lists') THEN
    PERFORM _pgrec.create_worker_tasks();  -- the set of workers may have changed since install_workers
    PERFORM _pgrec.drop_worker_code();
    EXECUTE 'DROP TABLE pgrec.worker_tasks, ' || (
      SELECT string_agg(_pgrec.get_replica_name(t.table_name), ', ') FROM _pgrec.list_replicated_tables() t);
  END IF;
END $$;
