-- Who may use a model. Its access levels are column privileges on a generated marker view. Default privileges never
-- grant a single column, and a restore without privileges grants none, so no restore can add a level to a role.

CREATE OR REPLACE FUNCTION _pgrec.get_access_levels()
RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN ARRAY['read', 'personal', 'maintain', 'monitor'];

CREATE OR REPLACE FUNCTION _pgrec.get_access_marker(model_id int)
RETURNS regclass LANGUAGE sql STABLE
RETURN to_regclass(_pgrec.get_generated_name(model_id, 'access'));

-- For SECURITY DEFINER functions, in which current_user is pgrec's owner.
CREATE OR REPLACE FUNCTION _pgrec.is_owner(caller name)
RETURNS boolean LANGUAGE sql STABLE
RETURN pg_has_role(caller, current_user, 'USAGE');

-- A privilege on the whole marker would imply every column. Only default privileges create one, so it gives no level.
CREATE OR REPLACE FUNCTION _pgrec.is_granted(marker regclass, caller name, access_level text)
RETURNS boolean LANGUAGE sql STABLE
RETURN has_column_privilege(caller, marker, access_level, 'REFERENCES')
   AND NOT has_table_privilege(caller, marker, 'REFERENCES');

CREATE OR REPLACE FUNCTION _pgrec.has_access_level(model_id int, caller name, access_level text)
RETURNS boolean LANGUAGE sql STABLE
RETURN _pgrec.is_owner(caller) OR _pgrec.is_granted(_pgrec.get_access_marker(model_id), caller, access_level) IS TRUE;

-- A table under the source whose row-level security the model would bypass without consent; NULL if there is none.
CREATE OR REPLACE FUNCTION _pgrec.find_row_secured_table(model _pgrec.model)
RETURNS regclass LANGUAGE sql STABLE AS $$
  SELECT base_table FROM _pgrec.list_base_tables(to_regclass(model.source)) base_table
  WHERE NOT model.ignore_row_security AND model.tenant_column IS NULL
    AND (SELECT relrowsecurity FROM pg_catalog.pg_class WHERE oid = base_table) LIMIT 1
$$;

CREATE OR REPLACE FUNCTION _pgrec.require_row_security_consent(model _pgrec.model)
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  secured_table constant regclass := _pgrec.find_row_secured_table(model);
BEGIN
  IF secured_table IS NOT NULL THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('%s has row-level security, and the model in schema "%s" would use all its rows',
                       _pgrec.get_qualified_name(secured_table), model.schema),
      HINT = 'If all rows may influence every list, pgrec''s owner can give ignore_row_security => true to attach or '
             'configure. To keep tenants apart, attach with tenant_column.';
  END IF;
END $$;

-- Returns the model, or raises 42501 unless caller has access_level and the source's row-level security is accepted.
CREATE OR REPLACE FUNCTION _pgrec.authorize_caller(model _pgrec.model, caller name, access_level text)
RETURNS _pgrec.model LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF NOT _pgrec.has_access_level(model.id, caller, access_level) THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('permission denied: role "%s" has no %s access to the model in schema "%s"',
                       caller, access_level, model.schema),
      HINT = format('Role %s can run SELECT pgrec.grant_access(%L, %sschema => %L);', _pgrec.get_owner(), caller,
                    nullif(access_level, 'read') || ' => true, ', model.schema);
  ELSIF NOT _pgrec.is_owner(caller) THEN
    PERFORM _pgrec.require_row_security_consent(model);
  END IF;
  RETURN model;
END $$;
