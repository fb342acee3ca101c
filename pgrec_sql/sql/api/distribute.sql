CREATE OR REPLACE FUNCTION pgrec.distribute(schema text DEFAULT 'public')
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  model _pgrec.model := _pgrec.find_and_lock_model(schema);
BEGIN
  PERFORM _pgrec.install_workers();
  model.distributed := true;
  PERFORM _pgrec.save_model(model);
  PERFORM _pgrec.sync_replicas(dataset) FROM _pgrec.list_datasets(model) dataset;
  -- All models share pgrec.neighbour_lists, which their generated fast paths can no longer join.
  PERFORM _pgrec.publish_model(other) FROM _pgrec.list_models() other;
END $$;

COMMENT ON FUNCTION pgrec.distribute IS
  'On a Citus coordinator, shards the matrices and has the workers compute this model''s lists. '
  'Run it again after adding workers.';
