-- Primitives for generating a model's private functions.

-- Replaces each {name} in template by its value in bindings, in one pass, so that values are never expanded again.
CREATE OR REPLACE FUNCTION _pgrec.expand_template(template text, bindings jsonb)
RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg(CASE WHEN bindings ? token[2] THEN bindings ->> token[2] ELSE token[1] END,
                          '' ORDER BY ordinal)
        FROM regexp_matches(template, '(\{(\w+)\}|[^{]+|\{)', 'g') WITH ORDINALITY tokens(token, ordinal));

-- The settings in force inside the engine. Its statements are short and written for one plan each: index lookups,
-- planned once, whatever the tables' sizes were at that time.
CREATE OR REPLACE FUNCTION _pgrec.list_engine_settings()
RETURNS TABLE (name text, value text) LANGUAGE sql IMMUTABLE AS $$
  VALUES ('jit', 'off'), ('plan_cache_mode', 'force_generic_plan'), ('enable_seqscan', 'off'),
         ('enable_indexscan', 'on'), ('enable_bitmapscan', 'off'), ('parallel_setup_cost', '1e15'),
         ('work_mem', '64MB'), ('extra_float_digits', '3'),
         ('row_security', 'off')  -- all rows or an error, never a policy's subset
$$;

CREATE OR REPLACE FUNCTION _pgrec.has_own_setting(function_id regprocedure, setting_name text)
RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_catalog.pg_proc, unnest(proconfig) entry
               WHERE oid = function_id AND split_part(entry, '=', 1) = setting_name);

-- Makes a function an entry point of the engine. Settings that the function declares itself take precedence.
CREATE OR REPLACE FUNCTION _pgrec.pin_engine_settings(function_id regprocedure)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  clauses constant text := (SELECT string_agg(format('SET %I = %L', name, value), ' ')
                            FROM _pgrec.list_engine_settings() WHERE NOT _pgrec.has_own_setting(function_id, name));
BEGIN
  IF clauses IS NOT NULL THEN
    EXECUTE format('ALTER FUNCTION %s %s', function_id, clauses);
  END IF;
END $$;

-- Creates or replaces the plpgsql function _pgrec.model_<id>_<job>, a SECURITY DEFINER entry point of the engine.
-- signature is the text between the name and LANGUAGE. A replaced function keeps its grants and its dependents.
CREATE OR REPLACE FUNCTION _pgrec.define_function(model _pgrec.model, job text, signature text, body text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  function_name constant text := _pgrec.get_generated_name(model.id, job);
  is_new constant boolean := to_regproc(function_name) IS NULL;
  function_id regprocedure;
BEGIN
  EXECUTE format('CREATE OR REPLACE FUNCTION %s%s LANGUAGE plpgsql SECURITY DEFINER AS %L',
                 function_name, signature, E'#variable_conflict use_column\n' || body);
  function_id := function_name::regproc;
  IF NOT _pgrec.has_own_setting(function_id, 'search_path') THEN
    EXECUTE format('ALTER FUNCTION %s SET search_path = pg_catalog, pg_temp', function_id);
  END IF;
  -- A trigger function runs in every write, where each setting has a cost, and has no plans to stabilize.
  PERFORM _pgrec.pin_engine_settings(function_id)
  FROM pg_proc WHERE oid = function_id AND prorettype <> 'trigger'::regtype;
  PERFORM _pgrec.lock_down('pg_proc', function_id) WHERE is_new;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.list_generated_functions(model _pgrec.model)
RETURNS SETOF oid LANGUAGE sql STABLE AS $$
  SELECT oid FROM pg_catalog.pg_proc
  WHERE pronamespace = '_pgrec'::regnamespace AND starts_with(proname, format('model_%s_', model.id))
$$;
