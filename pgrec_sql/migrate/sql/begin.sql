-- One migration at a time: a second one waits here, then sees what the first did.
PERFORM pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtextextended('pgrec migration', 0));

-- The script may be part of the application's own migration, so it restores these at its end.
SELECT pg_catalog.jsonb_object_agg(name, setting) INTO caller_settings
FROM pg_catalog.unnest(ARRAY[
       'search_path', 'role', 'lock_timeout', 'client_min_messages',
       'citus.enable_ddl_propagation', 'citus.multi_shard_modify_mode']) name,
     pg_catalog.current_setting(name, true) setting
WHERE setting IS NOT NULL;
SET LOCAL search_path = pg_catalog, pg_temp;
IF caller_settings ? 'citus.multi_shard_modify_mode' THEN
  -- One connection to each worker, so that every step sees the DDL of the earlier ones.
  SET LOCAL citus.multi_shard_modify_mode = sequential;
END IF;

CASE (SELECT relkind FROM pg_class WHERE oid = to_regclass('pgrec.alembic_version'))
  WHEN 'v' THEN
    SELECT to_jsonb(version_row) INTO installed FROM pgrec.alembic_version version_row;
  WHEN 'r' THEN  -- only revision 0001 has a table, which is empty in a schema-only copy
    installed := jsonb_build_object('version_num', '0001', 'release', '0.1.0');
  ELSE
    installed := NULL;
END CASE;
installed_revision := installed ->> 'version_num';

IF string_to_array(installed ->> 'release', '.')::int[] > string_to_array({release}, '.')::int[]
   OR installed_revision > {head} THEN
  RAISE object_not_in_prerequisite_state USING
    MESSAGE = format('the database has pgrec %s at revision %s, which is newer than pgrec %s at revision %s',
                     installed ->> 'release', installed_revision, {release}, {head}),
    HINT = 'Upgrade the pgrec package, and run its installer.';
END IF;
