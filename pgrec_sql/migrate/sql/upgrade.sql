-- Installs or upgrades pgrec. Each step checks what is installed, so a second run changes nothing.
DECLARE
  installed jsonb;  -- the row of pgrec.alembic_version; NULL if pgrec is not installed
  installed_revision text;
  caller_settings jsonb;
BEGIN
  {include begin.sql}
  {include check_revision.sql}
  IF installed ->> 'code_checksum' IS DISTINCT FROM {code_checksum} OR installed_revision <> {head} THEN
    {include create_schemas.sql}
    {include lock_relations.sql}
    {include uninstall_workers.sql}
    {include drop_table_triggers.sql}
    {include retire_code.sql}
    {revisions}

    -- Citus would send every function to its workers. pgrec.distribute sends the few that they need.
    IF caller_settings ? 'citus.enable_ddl_propagation' THEN
      SET LOCAL citus.enable_ddl_propagation = off;
    END IF;
    -- A view over constants, so that the revision is part of the DDL: a schema-only dump carries it, TRUNCATE
    -- cannot erase it, and logical replication has no row to copy. Up to revision 0001 it was Alembic's table.
    IF installed ->> 'version_num' = '0001' THEN
      DROP TABLE pgrec.alembic_version;
    END IF;
    CREATE OR REPLACE VIEW pgrec.alembic_version (version_num, release, revision_checksum, code_checksum) AS
    VALUES ({head}, {release}, {head_checksum}, {code_checksum});
    {code}
    IF caller_settings ? 'citus.enable_ddl_propagation' THEN
      PERFORM set_config('citus.enable_ddl_propagation', caller_settings ->> 'citus.enable_ddl_propagation', true);
    END IF;
    PERFORM _pgrec.finish_install();
    {include drop_retired_code.sql}
  END IF;
  PERFORM _pgrec.drop_orphaned_models();
  PERFORM set_config(key, value, true) FROM jsonb_each_text(caller_settings);
  {attach}
END
