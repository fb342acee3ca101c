-- Attaches the configured model unless it is attached. While an optional table is missing, prints the call instead.
DECLARE
  schema_name constant text := {schema};
  source_name constant text := {source};
  attach_call constant text := {call};
  optional_tables constant text[] := {optional_tables};
  missing_table constant text := (
    SELECT name FROM unnest(optional_tables) name WHERE to_regclass(name) IS NULL LIMIT 1);
  attached_source text;
BEGIN
  SELECT s.source::text INTO attached_source FROM pgrec.status s WHERE s.schema = schema_name;
  -- pgrec.attach replaces a model whose source was dropped and created again.
  IF FOUND AND missing_table IS NULL THEN
    PERFORM WHERE NOT _pgrec.is_orphaned(_pgrec.find_model(schema_name), is_being_replaced => true);
  END IF;
  IF FOUND AND (missing_table IS NOT NULL OR to_regclass(attached_source) = to_regclass(source_name)) THEN
    RAISE NOTICE 'the model of % in schema % is already attached, and is left as it is', attached_source, schema_name
    USING HINT = 'pgrec.configure changes its settings.';
  ELSIF missing_table IS NOT NULL THEN
    RAISE NOTICE 'the engine is installed, but no model is attached: there is no table %', missing_table
    USING HINT = 'Adapt this call to your own tables: ' || attach_call;
  ELSE
    EXECUTE attach_call;
  END IF;
END;
