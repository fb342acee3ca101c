-- Drops intarray only if pgrec installed it, which it does in schema pgrec_ext.
DECLARE
  is_owned boolean := EXISTS (
    SELECT FROM pg_extension WHERE extname = 'intarray' AND extnamespace = to_regnamespace('pgrec_ext'));
BEGIN
  IF is_owned AND EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
    is_owned := NOT EXISTS (
      SELECT FROM run_command_on_workers(
        'SELECT pg_has_role(extowner, ''USAGE'') FROM pg_extension WHERE extname = ''intarray''')
      WHERE result = 'f');
    IF NOT is_owned THEN
      RAISE WARNING 'intarray stays, because Citus has installed it on a worker with a superuser as its owner'
      USING HINT = 'A superuser can run DROP EXTENSION intarray; DROP SCHEMA pgrec_ext;';
    END IF;
  END IF;
  IF is_owned THEN
    DROP EXTENSION intarray;
    DROP SCHEMA pgrec_ext;
  END IF;
END;
