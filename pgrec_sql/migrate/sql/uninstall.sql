-- Removes pgrec, at whichever revision it is. Nothing cascades: PostgreSQL names any object that depends on it.
DECLARE
  installed jsonb;  -- the row of pgrec.alembic_version; NULL if pgrec is not installed
  installed_revision text;
  caller_settings jsonb;
  remaining_schemas text[];
  statement text;
BEGIN
  {include begin.sql}
  IF installed IS NOT NULL THEN
    PERFORM set_config('search_path', caller_settings ->> 'search_path', true);
    {detach}
    SET LOCAL search_path = pg_catalog, pg_temp;
    IF installed_revision <> '0001' THEN
      PERFORM _pgrec.drop_orphaned_models();
    END IF;
    remaining_schemas := ARRAY(SELECT s.schema FROM pgrec.status s ORDER BY 1);
    IF cardinality(remaining_schemas) > 0 THEN
      RAISE dependent_objects_still_exist USING
        MESSAGE = format('cannot remove pgrec while it has models: %s', array_to_string(remaining_schemas, ', ')),
        HINT = format('Detach each first: SELECT pgrec.detach(schema => %L);', remaining_schemas[1]);
    END IF;

    {include uninstall_workers.sql}
    DROP VIEW pgrec.status;
    {include drop_table_triggers.sql}
    FOR statement IN
      SELECT format('DROP %s %s', kind, string_agg(identity, ', ')) FROM (
        SELECT 'ROUTINE', oid::regprocedure::text FROM pg_proc
        WHERE pronamespace IN (to_regnamespace('pgrec'), to_regnamespace('_pgrec'))
        UNION ALL
        SELECT 'TYPE', t.oid::regtype::text FROM pg_type t LEFT JOIN pg_class c ON c.oid = t.typrelid
        WHERE t.typnamespace = to_regnamespace('_pgrec') AND (c.relkind = 'c' OR t.typtype IN ('d', 'e'))
      ) objects(kind, identity)
      GROUP BY kind ORDER BY kind
    LOOP
      EXECUTE statement;
    END LOOP;
    {drop_tables}
    IF installed_revision = '0001' THEN
      DROP TABLE pgrec.alembic_version;
    ELSE
      DROP VIEW pgrec.alembic_version;
      DROP SCHEMA _pgrec;
    END IF;
    DROP SCHEMA pgrec;
    {include drop_intarray.sql}
  END IF;
  PERFORM set_config(key, value, true) FROM jsonb_each_text(caller_settings);
END
