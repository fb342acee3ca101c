-- The privileges on a model's objects follow from the access levels on its marker view (config/access_levels.sql).

CREATE OR REPLACE FUNCTION _pgrec.define_access_marker(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF _pgrec.get_access_marker(model.id) IS NULL THEN
    EXECUTE format('CREATE VIEW %s AS SELECT %s', _pgrec.get_generated_name(model.id, 'access'),
                   (SELECT string_agg(format('true AS %I', level), ', ')
                    FROM unnest(_pgrec.get_access_levels()) level));
  END IF;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.list_grants(model_id int)
RETURNS TABLE (grantee oid, access_level text) LANGUAGE sql STABLE AS $$
  SELECT entry.grantee, attname::text FROM pg_catalog.pg_attribute, aclexplode(attacl) entry
  WHERE attrelid = _pgrec.get_access_marker(model_id) AND entry.privilege_type = 'REFERENCES'
$$;

-- Every function and view of a model, with a row for each access level that needs it and a row with NULL for each
-- private one. Published objects are found by their dependency on private functions, so a renamed schema is followed.
CREATE OR REPLACE FUNCTION _pgrec.list_model_objects(model _pgrec.model)
RETURNS TABLE (catalog regclass, object_id oid, access_level text, published_name text) LANGUAGE sql STABLE AS $$
  WITH generated(id) AS MATERIALIZED (
    SELECT _pgrec.list_generated_functions(model)
  ), dependents AS MATERIALIZED (
    SELECT classid, objid, refobjid FROM generated, LATERAL (
      SELECT * FROM pg_catalog.pg_depend
      WHERE refclassid = 'pg_catalog.pg_proc'::regclass AND refobjid = id OFFSET 0) found
  ), published AS (
    SELECT classid AS catalog, objid AS object_id, refobjid AS function_id, entry.access_level, entry.name
    FROM dependents JOIN _pgrec.list_published_functions() entry
      ON refobjid = to_regproc(_pgrec.get_generated_name(model.id, entry.name))
    WHERE classid = 'pg_catalog.pg_proc'::regclass
    UNION ALL
    SELECT pg_class.tableoid, pg_class.oid, refobjid, entry.access_level, entry.name
    FROM dependents JOIN pg_catalog.pg_rewrite ON pg_rewrite.tableoid = classid AND pg_rewrite.oid = objid
    JOIN pg_catalog.pg_class ON pg_class.oid = ev_class JOIN _pgrec.list_published_views() entry ON entry.name = relname
  )
  SELECT catalog::regclass, object_id, access_level, name FROM published
  UNION SELECT 'pg_catalog.pg_proc', function_id, access_level, NULL FROM published
  UNION SELECT 'pg_catalog.pg_proc', id, NULL, NULL FROM generated
  UNION SELECT 'pg_catalog.pg_class', marker, NULL, NULL FROM _pgrec.get_access_marker(model.id) marker
        WHERE marker IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION _pgrec.sync_model_privileges(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  -- First, because revoking a privilege on the whole marker also revokes that role's levels.
  PERFORM _pgrec.lock_down('pg_class', _pgrec.get_access_marker(model.id));
  PERFORM _pgrec.set_grantees(catalog, object_id, array_remove(array_agg(grantee), NULL))
  FROM _pgrec.list_model_objects(model) LEFT JOIN _pgrec.list_grants(model.id) USING (access_level)
  GROUP BY catalog, object_id;
END $$;
