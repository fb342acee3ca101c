-- A model's definition is DDL: a generated function that returns it as jsonb. A schema-only dump therefore carries
-- it, and truncating or replicating pgrec's tables does not affect it.

-- The qualified name of one of the private objects that are generated for a model.
CREATE OR REPLACE FUNCTION _pgrec.get_generated_name(model_id int, job text)
RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN format('_pgrec.%I', 'model_' || model_id::text || '_' || job);

-- IMMUTABLE, like the definitions, so that the planner evaluates a model once, as a constant. Replacing a definition
-- invalidates the plans that contain it.
CREATE OR REPLACE FUNCTION _pgrec.parse_model(definition jsonb)
RETURNS _pgrec.model LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  RETURN jsonb_populate_record(
    NULL::_pgrec.model, definition || jsonb_build_object('dataset_id', definition -> 'id', 'min_item_users', 1));
END $$;

-- The SQL expression through which generated code gets its model at no run-time cost.
CREATE OR REPLACE FUNCTION _pgrec.format_model_expression(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT format('_pgrec.parse_model(%s())', _pgrec.get_generated_name(model.id, 'definition'))
$$;

CREATE OR REPLACE FUNCTION _pgrec.has_model(model_id int)
RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN to_regproc(_pgrec.get_generated_name(model_id, 'definition')) IS NOT NULL;

CREATE OR REPLACE FUNCTION _pgrec.get_model(model_id int)
RETURNS _pgrec.model LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  definition jsonb;
BEGIN
  IF NOT _pgrec.has_model(model_id) THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = format('model %s does not exist', model_id),
      HINT = 'It was detached concurrently. Retry in a new transaction.';
  END IF;
  EXECUTE format('SELECT %s()', _pgrec.get_generated_name(model_id, 'definition')) INTO definition;
  RETURN _pgrec.parse_model(definition);
END $$;

-- In the order of their ids. has_model skips a model that was detached after the caller's snapshot.
CREATE OR REPLACE FUNCTION _pgrec.list_models()
RETURNS SETOF _pgrec.model LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  model_id int;
BEGIN
  FOR model_id IN
    SELECT split_part(proname, '_', 2)::int FROM pg_catalog.pg_proc
    WHERE proname ~ '^model_\d+_definition$' AND pronamespace = '_pgrec'::regnamespace ORDER BY 1
  LOOP
    IF _pgrec.has_model(model_id) THEN
      RETURN NEXT _pgrec.get_model(model_id);
    END IF;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.find_model(schema text)
RETURNS _pgrec.model LANGUAGE plpgsql STABLE AS $$
DECLARE
  model _pgrec.model;
BEGIN
  SELECT * INTO model FROM _pgrec.list_models() candidate WHERE candidate.schema = find_model.schema;
  IF NOT FOUND THEN
    RAISE undefined_object USING
      MESSAGE = format('no model is published in schema "%s"', schema),
      HINT = coalesce(
        'Give schema => ' || _pgrec.format_choices(ARRAY(SELECT other.schema FROM _pgrec.list_models() other)) || '.',
        'Create one: SELECT pgrec.attach(''<table>'', user_column => ''<column>'', item_column => ''<column>'');');
  END IF;
  RETURN model;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.list_watches(model _pgrec.model)
RETURNS SETOF _pgrec.watch LANGUAGE sql IMMUTABLE AS $$
  SELECT * FROM unnest(model.watches)
$$;

-- Needs both of the model's locks. The output settings are fixed so that every session parses the same values back.
CREATE OR REPLACE FUNCTION _pgrec.save_model(model _pgrec.model)
RETURNS void LANGUAGE plpgsql SET intervalstyle = 'iso_8601' SET extra_float_digits = 3 AS $$
DECLARE
  function_name constant text := _pgrec.get_generated_name(model.id, 'definition');
  previous_propagation constant text := _pgrec.set_ddl_propagation('off');
BEGIN
  EXECUTE format('CREATE OR REPLACE FUNCTION %s() RETURNS jsonb LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN %L::jsonb',
                 function_name, jsonb_strip_nulls(to_jsonb(model) - '{dataset_id,tenant_key,min_item_users}'::text[]));
  PERFORM _pgrec.lock_down('pg_proc', function_name::regproc), _pgrec.set_ddl_propagation(previous_propagation);
END $$;
