-- The statements that the health checks advise.

-- The remedy that calls a function of schema pgrec for this model.
CREATE OR REPLACE FUNCTION _pgrec.format_remedy(model _pgrec.model, function_name text, arguments text DEFAULT NULL)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format('run SELECT pgrec.%s(%sschema => %L);', function_name, arguments || ', ', model.schema)
$$;

CREATE OR REPLACE FUNCTION _pgrec.format_refresh_remedy(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format('run SELECT %I.refresh_matrix(); until it returns 0.', model.schema)
$$;
