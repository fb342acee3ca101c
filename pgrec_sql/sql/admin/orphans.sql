-- Models that have lost their source or their schema.

-- Whether a DROP ... CASCADE, as in a framework's database reset, has left only the model's private objects. A source
-- that was renamed keeps its triggers and its published objects, so it never counts. A source that was dropped and
-- created again may be repaired, so it counts only if attach is about to replace the model.
CREATE OR REPLACE FUNCTION _pgrec.is_orphaned(model _pgrec.model, is_being_replaced boolean)
RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT NOT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgfoid IN (SELECT _pgrec.list_generated_functions(model)))
    AND (NOT EXISTS (SELECT FROM _pgrec.list_model_objects(model) WHERE published_name IS NOT NULL)
         OR model.freshness <> 'manual' AND (is_being_replaced OR to_regclass(model.source) IS NULL)
         OR is_being_replaced AND EXISTS (SELECT FROM pgrec.attached_sources
                                          WHERE model_id = model.id AND _pgrec.get_relation_kind(source) IS NULL))
$$;

CREATE OR REPLACE FUNCTION _pgrec.drop_orphaned_model(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.drop_model(model.schema);
  RAISE NOTICE 'dropped the orphaned model in schema "%": its source % or its schema had been dropped',
    model.schema, model.source;
END $$;

-- For the installer. An orphan on which the application's objects depend is kept, and status reports it.
CREATE OR REPLACE FUNCTION _pgrec.drop_orphaned_models()
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  model _pgrec.model;
BEGIN
  FOR model IN SELECT * FROM _pgrec.list_models() candidate WHERE _pgrec.is_orphaned(candidate, false) LOOP
    BEGIN
      PERFORM _pgrec.drop_orphaned_model(model);
    EXCEPTION WHEN dependent_objects_still_exist THEN
      RAISE WARNING '%', SQLERRM;
    END;
  END LOOP;
END $$;
