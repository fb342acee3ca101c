-- pgrec.neighbour_lists is the only sharded table. Citus cannot join it to a local table, and cannot execute a generic
-- plan for a query on it.

-- The functions that query pgrec.neighbour_lists, and so need custom plans once it is sharded.
CREATE OR REPLACE FUNCTION _pgrec.list_shard_query_functions()
RETURNS SETOF text LANGUAGE sql IMMUTABLE AS $$
  VALUES ('get_served_lists'), ('get_stored_lists'), ('count_pairs'), ('write_lists'), ('replace_lists'),
         ('get_score_cutoffs'), ('find_containing_lists'), ('scan_stored_entries')
$$;

-- Shards pgrec.neighbour_lists if it is still local, and adds the settings that functions then need.
CREATE OR REPLACE FUNCTION _pgrec.shard_neighbour_lists()
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  function_name text;
BEGIN
  IF NOT _pgrec.is_distributed('pgrec.neighbour_lists') THEN
    PERFORM create_distributed_table('pgrec.neighbour_lists', 'id', colocate_with => 'none');
    PERFORM truncate_local_data_after_distributing_table('pgrec.neighbour_lists');
  END IF;
  FOR function_name IN SELECT * FROM _pgrec.list_shard_query_functions() LOOP
    EXECUTE format('ALTER FUNCTION _pgrec.%I SET plan_cache_mode = force_custom_plan', function_name);
  END LOOP;
  -- detach may drop a schema, which Citus refuses after the transaction has used several connections to one worker.
  EXECUTE 'ALTER FUNCTION pgrec.detach SET citus.multi_shard_modify_mode = sequential';
END $$;
