DECLARE
  owner constant regrole := (SELECT relowner FROM pg_class WHERE oid = to_regclass('pgrec.alembic_version'));
  schema_name text;
BEGIN
  -- Citus connects to its workers separately for each role, and one connection cannot see another's new schemas.
  IF has_database_privilege(owner, current_database(), 'CREATE') THEN
    EXECUTE format('SET LOCAL ROLE %s', owner);
  END IF;
  FOREACH schema_name IN ARRAY ARRAY['pgrec', '_pgrec', '_pgrec_retired'] LOOP
    IF to_regnamespace(schema_name) IS NULL THEN
      EXECUTE format('CREATE SCHEMA %I AUTHORIZATION %s', schema_name, coalesce(owner::text, 'CURRENT_USER'));
    -- An empty schema that a DBA created beforehand is accepted.
    ELSIF (installed IS NULL OR schema_name <> 'pgrec' AND installed_revision = '0001') AND EXISTS (
      SELECT FROM pg_depend
      WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace(schema_name) AND deptype = 'n'
    ) THEN
      RAISE duplicate_schema USING
        MESSAGE = format('schema "%s" exists, and contains objects that pgrec did not make', schema_name),
        HINT = format('Free the name with ALTER SCHEMA %I RENAME TO another_name.', schema_name);
    END IF;
  END LOOP;
  -- New objects belong to the role that installed pgrec, even if a superuser upgrades it.
  IF owner IS NOT NULL THEN
    EXECUTE format('SET LOCAL ROLE %s', owner);
  END IF;
END;
