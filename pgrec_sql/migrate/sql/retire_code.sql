-- Moves the installed functions and types out of the way. They cannot be dropped yet: published views and functions
-- depend on them until the new code replaces those in place.
DECLARE
  engine_schemas constant oid[] := ARRAY[to_regnamespace('pgrec'), to_regnamespace('_pgrec')];
  retired_types constant oid[] := ARRAY(
    SELECT t.oid FROM pg_type t LEFT JOIN pg_class c ON c.oid = t.typrelid
    WHERE t.typnamespace = to_regnamespace('_pgrec') AND (c.relkind = 'c' OR t.typtype IN ('d', 'e')));
  retired_array_types constant oid[] := ARRAY(SELECT typarray FROM pg_type WHERE oid = ANY (retired_types));
  statement text;
BEGIN
  FOR statement IN
    SELECT format('ALTER ROUTINE %s SET SCHEMA %I', p.oid::regprocedure, target_schema)
    FROM pg_proc p, LATERAL (SELECT CASE
      -- Triggers on the application's tables stay, so their functions are replaced in place.
      WHEN EXISTS (SELECT FROM pg_trigger WHERE tgfoid = p.oid) THEN '_pgrec'
      -- So are a model's generated functions, which include its definition.
      WHEN p.pronamespace = to_regnamespace('_pgrec') AND p.proname ~ '^model_\d+_' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid
          AND refclassid = 'pg_type'::regclass AND refobjid = ANY (retired_types || retired_array_types)) THEN '_pgrec'
      -- So are the read-only API functions (only the API has comments), if a view uses them.
      WHEN p.pronamespace = to_regnamespace('pgrec') AND p.provolatile <> 'v'
        AND obj_description(p.oid, 'pg_proc') IS NOT NULL
        AND EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_proc'::regclass AND refobjid = p.oid) THEN 'pgrec'
      ELSE '_pgrec_retired' END) target(target_schema)
    WHERE p.pronamespace = ANY (engine_schemas) AND p.pronamespace <> to_regnamespace(target_schema)
  LOOP
    EXECUTE statement;
  END LOOP;

  FOR statement IN SELECT format('ALTER TYPE %s SET SCHEMA _pgrec_retired', unnest(retired_types)::regtype) LOOP
    EXECUTE statement;
  END LOOP;
END;
