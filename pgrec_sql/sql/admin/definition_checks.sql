-- The health checks that compare a model's definition with the catalog.

-- Changes that no setting can follow.
CREATE OR REPLACE FUNCTION _pgrec.check_source(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT problem, format('undo that change, or %s and attach again.', _pgrec.format_remedy(model, 'detach')) FROM (
    SELECT format('%s no longer exists', name)
    FROM (SELECT model.source UNION ALL SELECT base_table FROM _pgrec.list_watches(model)) relations(name)
    WHERE to_regclass(name) IS NULL
    UNION ALL
    SELECT format(CASE WHEN actual.type IS NULL THEN 'Column "%s" of %s no longer exists'
                       ELSE 'Column "%s" of %s is now of type %s' END, column_name, model.source, actual.declared_type)
    FROM (VALUES ('user_column', model.user_type), ('item_column', model.item_type),
                 ('tenant_column', model.tenant_type), ('rating_column', NULL)) fixed(setting_name, key_type)
    JOIN _pgrec.list_setting_columns(model) USING (setting_name)
    LEFT JOIN _pgrec.list_columns(to_regclass(model.source)) actual ON actual.name = column_name
    WHERE (actual.type_class = ANY (type_classes)) IS NOT TRUE
       OR _pgrec.get_public_type(actual.type) <> _pgrec.get_public_type(key_type)
    UNION ALL
    SELECT format('Column "%s" of %s no longer exists', column_name, base_table)
    FROM _pgrec.list_watches(model), unnest(columns) column_name
    WHERE _pgrec.get_column_type(to_regclass(base_table), column_name) IS NULL
  ) problems(problem)
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_row_security(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('%s now has row-level security, so the model is closed to other roles', relation),
         _pgrec.format_remedy(model, 'configure', 'ignore_row_security => true')
           || ' if all rows may influence every list.'
  FROM _pgrec.find_row_secured_table(model) relation WHERE relation IS NOT NULL
$$;

-- A restore applies the target's database-wide default privileges on schemas to _pgrec.
CREATE OR REPLACE FUNCTION _pgrec.check_private_schema(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('%s has privileges on the private schema _pgrec', _pgrec.format_grantee(grantee)),
         _pgrec.format_remedy(model, 'revoke_access', '''public''')
  FROM pg_catalog.pg_namespace, aclexplode(nspacl)
  WHERE nspname = '_pgrec' AND grantee NOT IN (nspowner, _pgrec.get_owner())
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_setting_columns(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('%s no longer exists', model.available_items),
         _pgrec.format_remedy(model, 'configure', 'available_items => ''<table>''')
  WHERE model.available_items IS NOT NULL AND to_regclass(model.available_items) IS NULL
  UNION ALL
  SELECT format('Column "%s" of %s no longer exists or has an invalid type', column_name, relation_name),
         _pgrec.format_remedy(model, 'configure', format('%s => ''<column>''', setting_name))
  FROM _pgrec.list_setting_columns(model)
  WHERE NOT EXISTS (SELECT FROM _pgrec.list_columns(to_regclass(relation_name))
                    WHERE name = column_name AND type_class = ANY (type_classes))
$$;

-- The derived fields on which generated code and stored data depend. A change from varchar to text is not among them.
CREATE OR REPLACE FUNCTION _pgrec.get_type_signature(model _pgrec.model)
RETURNS text[] LANGUAGE sql STABLE AS $$
  SELECT ARRAY[_pgrec.get_search_type(model.user_type), _pgrec.get_search_type(model.item_type),
               _pgrec.get_search_type(model.tenant_type), _pgrec.get_like_list_type(model)]
         || _pgrec.get_value_types(model)
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_derived_fields(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT problem, _pgrec.format_remedy(model, 'configure')
  FROM _pgrec.derive_fields(model) actual, LATERAL (VALUES
    (_pgrec.get_type_signature(actual) <> _pgrec.get_type_signature(model),
     format('A column of %s has changed its type', model.source)),
    (actual.available_id_column <> model.available_id_column,
     format('The id column of %s has changed', model.available_items)),
    (actual.item_id_column <> model.item_id_column,
     format('The id column of %s has changed', model.item_table))) changes(has_changed, problem)
  WHERE has_changed
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_published_objects(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('%I.%I no longer exists', model.schema, name), _pgrec.format_remedy(model, 'configure')
  FROM _pgrec.list_model_functions(model)
  WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_proc
                    WHERE proname = name AND pronamespace = to_regnamespace(quote_ident(model.schema)))
  UNION ALL
  SELECT format('%I.%I no longer exists', model.schema, name), _pgrec.format_remedy(model, 'configure')
  FROM _pgrec.list_published_views() WHERE to_regclass(format('%I.%I', model.schema, name)) IS NULL
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_watches(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('Nothing watches %s', relation),
         _pgrec.format_remedy(model, 'watch', format('%L, ''SELECT <user> FROM changed''', relation))
  FROM _pgrec.list_unwatched_tables(model) relation
  WHERE model.freshness <> 'manual' AND relation <> to_regclass(model.source)
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_disabled_triggers(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('A trigger on %s is disabled', relation), _pgrec.format_remedy(model, 'configure')
  FROM _pgrec.list_uncaptured_tables(model) relation WHERE _pgrec.has_disabled_trigger(model)
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_missing_triggers(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('The triggers on %s are missing or need repair', relation), _pgrec.format_refresh_remedy(model)
  FROM _pgrec.list_uncaptured_tables(model) relation WHERE NOT _pgrec.is_replicated()
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_user_index(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('The index on the users of %s no longer exists', model.source),
         format('run CREATE INDEX CONCURRENTLY ON %s (%s); and then %s',
                model.source, _pgrec.format_index_columns(model), _pgrec.format_remedy(model, 'configure'))
  WHERE model.freshness <> 'manual' AND _pgrec.get_relation_kind(to_regclass(model.source)) <> 'v'
    AND NOT _pgrec.has_user_index(model)
$$;
