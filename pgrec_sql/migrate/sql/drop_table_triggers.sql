-- The triggers on pgrec's own tables are part of the code.
DECLARE
  engine_schemas constant oid[] := ARRAY[to_regnamespace('pgrec'), to_regnamespace('_pgrec')];
  statement text;
BEGIN
  FOR statement IN
    SELECT format('DROP TRIGGER %I ON %s', t.tgname, t.tgrelid::regclass)
    FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid JOIN pg_proc p ON p.oid = t.tgfoid
    WHERE c.relnamespace = ANY (engine_schemas) AND p.pronamespace = ANY (engine_schemas)
  LOOP
    EXECUTE statement;
  END LOOP;
END;
