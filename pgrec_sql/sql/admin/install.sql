-- The last step of every install and upgrade, after the code is loaded.

-- Fills the settings and derived fields that an earlier release's definition lacks. Its other fields are kept, because
-- the published signatures depend on them.
CREATE OR REPLACE FUNCTION _pgrec.upgrade_definition(model _pgrec.model)
RETURNS _pgrec.model LANGUAGE sql STABLE
RETURN _pgrec.parse_model(_pgrec.get_default_settings() || jsonb_strip_nulls(to_jsonb(_pgrec.derive_fields(model)))
                          || jsonb_strip_nulls(to_jsonb(model)));

CREATE OR REPLACE FUNCTION _pgrec.finish_install()
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  publications constant text := (SELECT string_agg(quote_ident(pubname), ', ') FROM pg_publication WHERE puballtables);
  previous_propagation constant text := _pgrec.set_ddl_propagation('off');
  model _pgrec.model;
BEGIN
  -- A function declares itself an entry point of the engine with a SET search_path clause.
  PERFORM _pgrec.pin_engine_settings(oid) FROM _pgrec.list_engine_objects() JOIN pg_proc ON oid = object_id
  WHERE _pgrec.has_own_setting(oid, 'search_path') AND prorettype <> 'trigger'::regtype;
  FOR model IN SELECT * FROM _pgrec.list_models() LOOP
    model := _pgrec.upgrade_definition(model);
    PERFORM _pgrec.save_model(model), _pgrec.publish_model(model, replace_views => true);
    PERFORM _pgrec.repair_triggers(model);
  END LOOP;
  COMMENT ON SCHEMA pgrec IS 'The pgrec recommender: start with pgrec.attach. Its tables are private.';
  COMMENT ON SCHEMA _pgrec IS 'The private functions and types of pgrec.';
  PERFORM _pgrec.set_ddl_propagation(previous_propagation), _pgrec.sync_privileges(), _pgrec.reinstall_workers();
  IF publications IS NOT NULL THEN
    RAISE WARNING 'publication % is FOR ALL TABLES, so it now includes the tables in schema pgrec', publications
    USING HINT = 'Its subscribers need those tables before the next write: install pgrec there too, with no model.';
  END IF;
END $$;
