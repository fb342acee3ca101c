-- Model definitions and access levels move from tables and function privileges into DDL.

DO $$
DECLARE
  propagation constant text := current_setting('citus.enable_ddl_propagation', true);
  stored record;
  marker text;
  grant_statement text;
BEGIN
  PERFORM set_config('citus.enable_ddl_propagation', 'off', true) WHERE propagation IS NOT NULL;
  FOR stored IN SELECT * FROM pgrec.models LOOP
    EXECUTE format(
      'CREATE FUNCTION _pgrec.model_%s_definition() RETURNS jsonb LANGUAGE sql IMMUTABLE RETURN %L::jsonb',
      stored.id, to_jsonb(stored) || jsonb_build_object(
        'watches', (SELECT jsonb_agg(watch ORDER BY id) FROM pgrec.watches watch
                    WHERE watch.model = stored.id),
        -- Row-level security that is enabled already counts as accepted.
        'ignore_row_security', EXISTS (
          WITH RECURSIVE referenced(id) AS (
            SELECT to_regclass(stored.source)::oid
            UNION
            SELECT refobjid FROM referenced JOIN pg_rewrite ON ev_class = id
            JOIN pg_depend ON classid = pg_rewrite.tableoid AND objid = pg_rewrite.oid
          )
          SELECT FROM referenced JOIN pg_class ON oid = id WHERE relrowsecurity)));

    marker := format('_pgrec.model_%s_access', stored.id);
    EXECUTE format(
      'CREATE VIEW %s AS SELECT true AS read, true AS personal, true AS maintain, true AS monitor', marker);
    -- For each level, grant_access of 0.1 granted a published function and a private one, and it revoked the source
    -- adapter. What a restore has opened differs from that pattern, and must not become a grant.
    FOR grant_statement IN
      SELECT format('GRANT REFERENCES (%s) ON %s TO %s', levels.names, marker,
                               CASE entry.grantee WHEN 0 THEN 'PUBLIC' ELSE entry.grantee::regrole::text END)
      FROM (VALUES ('read', 'recommend', 'model_' || stored.id || '_item_list'),
                   ('personal', 'recommend_for_user', 'model_' || stored.id || '_user_list'),
                   ('maintain, monitor', 'refresh_matrix', 'model_' || stored.id || '_item_list')
           ) levels(names, published_name, private_name)
      JOIN pg_proc ON proname IN (published_name, private_name)
      JOIN pg_namespace ON pg_namespace.oid = pronamespace
        AND CASE proname WHEN published_name THEN nspname = stored.schema ELSE nspname = '_pgrec_retired' END,
      aclexplode(proacl) entry
      WHERE entry.grantee <> proowner AND entry.grantee NOT IN (
        SELECT (aclexplode(adapter.proacl)).grantee FROM pg_proc adapter
        WHERE adapter.oid = to_regproc(format('_pgrec_retired.model_%s_read', stored.id)))
      GROUP BY levels.names, entry.grantee HAVING count(DISTINCT proname) = 2
    LOOP
      EXECUTE grant_statement;
    END LOOP;
  END LOOP;
  PERFORM set_config('citus.enable_ddl_propagation', propagation, true) WHERE propagation IS NOT NULL;
END $$;

-- A regclass follows a rename and survives a restore, so it tells a dropped source from a renamed one where no trigger
-- does. A model works without its row.
CREATE TABLE pgrec.attached_sources (model_id int PRIMARY KEY, source regclass);
INSERT INTO pgrec.attached_sources
SELECT id, to_regclass(source) FROM pgrec.models WHERE to_regclass(source) IS NOT NULL;

-- pgrec.status still depends on these until the code is loaded.
ALTER TABLE pgrec.models SET SCHEMA _pgrec_retired;
ALTER TABLE pgrec.watches SET SCHEMA _pgrec_retired;
