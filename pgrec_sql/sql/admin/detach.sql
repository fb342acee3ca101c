-- Removing a model.

-- Drops all of a model's functions and views, or only the published ones in names. Nothing cascades.
CREATE OR REPLACE FUNCTION _pgrec.drop_model_objects(model _pgrec.model, names text[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  statement text;
  dependents text;
BEGIN
  FOR statement IN
    SELECT format('DROP %s %s', type, string_agg(DISTINCT identity, ', '))
    FROM _pgrec.list_model_objects(model), pg_identify_object(catalog, object_id, 0)
    WHERE names IS NULL OR published_name = ANY (names) OR type = 'function' AND object_id IN (
      SELECT to_regproc(_pgrec.get_generated_name(model.id, unnest(names))))
    GROUP BY type ORDER BY type = 'function'
  LOOP
    EXECUTE statement;
  END LOOP;
EXCEPTION WHEN dependent_objects_still_exist THEN
  GET STACKED DIAGNOSTICS dependents = PG_EXCEPTION_DETAIL;
  RAISE dependent_objects_still_exist USING
    MESSAGE = format('cannot drop the objects of the model in schema "%s": %s',
                     model.schema, replace(dependents, E'\n', '; ')),
    HINT = 'Drop or change what depends on them, and try again.';
END $$;

-- Deletes the model's rows from every table in schema pgrec that has a column dataset_id or model_id.
CREATE OR REPLACE FUNCTION _pgrec.delete_model_rows(model _pgrec.model)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = on AS $$
DECLARE
  dataset_ids constant int[] := model.id || ARRAY(SELECT dataset_id FROM pgrec.datasets WHERE model_id = model.id);
  target record;
BEGIN
  FOR target IN
    SELECT pg_class.oid::regclass AS relation, attname AS column_name
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid AND attname IN ('dataset_id', 'model_id')
    WHERE relnamespace = 'pgrec'::regnamespace AND relkind = 'r'
    ORDER BY relname <> 'list_queue'  -- deleting the queue first waits for the connections that are writing lists
  LOOP
    EXECUTE format('DELETE FROM %s WHERE %I = ANY (%L)', target.relation, target.column_name,
                   CASE target.column_name WHEN 'model_id' THEN ARRAY[model.id] ELSE dataset_ids END);
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.drop_model(schema text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  model _pgrec.model := _pgrec.find_and_lock_model(schema);
BEGIN
  model.freshness := 'manual';  -- which needs no triggers
  PERFORM _pgrec.sync_triggers(model);
  PERFORM _pgrec.drop_model_objects(model), _pgrec.delete_model_rows(model), _pgrec.release_user_index(model);
  PERFORM _pgrec.sync_privileges();
  IF model.made_schema THEN
    BEGIN
      EXECUTE format('DROP SCHEMA IF EXISTS %I', model.schema);
    EXCEPTION WHEN dependent_objects_still_exist THEN
      RAISE NOTICE 'schema "%" is kept, because it contains other objects', model.schema;
    END;
  END IF;
END $$;
