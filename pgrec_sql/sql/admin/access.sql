-- Granting access. Nothing is open by default, whatever the database's default privileges are.

-- The objects that all models share, each with the access level, on any model, that needs it.
CREATE OR REPLACE FUNCTION _pgrec.list_shared_objects()
RETURNS TABLE (catalog regclass, object_id oid, access_level text) LANGUAGE sql STABLE AS $$
  SELECT 'pg_catalog.pg_namespace'::regclass, to_regnamespace(name)::oid, access_level
  FROM (VALUES ('pgrec', 'monitor'), ('pgrec_ext', 'personal')) schemas(name, access_level)
  UNION ALL
  SELECT 'pg_catalog.pg_class', 'pgrec.status'::text::regclass, 'monitor'
  UNION ALL
  SELECT 'pg_catalog.pg_proc', name::regproc, access_level
  FROM (VALUES ('pgrec.version', 'monitor'), ('_pgrec.list_monitored_models', 'monitor'),
               ('_pgrec.get_status', 'monitor'), ('pgrec.start_rebuild', 'maintain'),
               ('_pgrec.start_rebuild', 'maintain'), ('pgrec.start_training', 'maintain'),
               ('_pgrec.start_training', 'maintain')) functions(name, access_level)
$$;

-- The schemas, relations and functions of the engine, without those generated for models. A schema that belongs to
-- another role is left to that role.
CREATE OR REPLACE FUNCTION _pgrec.list_engine_objects()
RETURNS TABLE (catalog regclass, object_id oid) LANGUAGE sql STABLE AS $$
  SELECT tableoid::regclass, oid FROM pg_catalog.pg_namespace
  WHERE nspname IN ('pgrec', '_pgrec', 'pgrec_ext') AND pg_has_role(nspowner, 'USAGE')
  UNION ALL
  SELECT tableoid, oid FROM pg_catalog.pg_class
  WHERE relnamespace IN ('pgrec'::regnamespace, '_pgrec'::regnamespace) AND relkind IN ('r', 'v')
  UNION ALL
  SELECT tableoid, oid FROM pg_catalog.pg_proc
  WHERE pronamespace IN ('pgrec'::regnamespace, '_pgrec'::regnamespace)
  EXCEPT
  SELECT catalog, object_id FROM _pgrec.list_models() model, _pgrec.list_model_objects(model)
$$;

-- Resets the privileges on all of pgrec to what the access levels imply. Before a role gets USAGE on schema pgrec, this
-- revokes whatever a restore has left open in it.
CREATE OR REPLACE FUNCTION _pgrec.sync_privileges()
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.sync_model_privileges(model) FROM _pgrec.list_models() model;
  PERFORM _pgrec.set_grantees(catalog, object_id, array_remove(array_agg(grantee), NULL))
  FROM _pgrec.list_engine_objects() LEFT JOIN _pgrec.list_shared_objects() USING (catalog, object_id)
  LEFT JOIN (SELECT grants.* FROM _pgrec.list_models() model, _pgrec.list_grants(model.id) grants) grants
    USING (access_level)
  GROUP BY catalog, object_id;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.find_grantee(role_name text)
RETURNS oid LANGUAGE plpgsql STABLE AS $$
DECLARE
  grantee constant oid :=
    CASE role_name WHEN 'public' THEN 0 ELSE (SELECT oid FROM pg_roles WHERE rolname = role_name) END;
BEGIN
  IF grantee IS NULL THEN
    RAISE undefined_object USING
      MESSAGE = format('role "%s" does not exist', role_name),
      HINT = format('Give its exact name, or create it: CREATE ROLE %s;', quote_ident(role_name));
  END IF;
  RETURN grantee;
END $$;

-- Gives a role exactly these access levels on the model in schema.
CREATE OR REPLACE FUNCTION _pgrec.set_access_levels(schema text, role_name text, access_levels text[])
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  model constant _pgrec.model := _pgrec.find_model(schema);
  grantee_id constant oid := _pgrec.find_grantee(role_name);
  grantee constant text := _pgrec.format_grantee(grantee_id);
  marker constant regclass := _pgrec.get_access_marker(model.id);
BEGIN
  IF grantee_id <> _pgrec.get_owner() THEN
    EXECUTE format('REVOKE ALL ON %s FROM %s', marker, grantee);
    IF access_levels <> '{}' THEN
      EXECUTE format('GRANT REFERENCES (%s) ON %s TO %s', array_to_string(access_levels, ', '), marker, grantee);
      IF NOT has_schema_privilege(role_name, model.schema, 'USAGE') THEN
        EXECUTE format('GRANT USAGE ON SCHEMA %I TO %s', model.schema, grantee);
      END IF;
    ELSIF model.made_schema THEN
      EXECUTE format('REVOKE USAGE ON SCHEMA %I FROM %s', model.schema, grantee);
    END IF;
  END IF;
  PERFORM _pgrec.sync_privileges();
END $$;
