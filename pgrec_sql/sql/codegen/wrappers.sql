-- Generates the functions of published_functions.sql. Each is a SECURITY INVOKER SQL function in the model's schema,
-- which passes its arguments and current_user to a SECURITY DEFINER function in _pgrec. The wrapper's body is parsed
-- when it is created, so callers need no USAGE on _pgrec, and without it they cannot pass another role's name.

CREATE OR REPLACE FUNCTION _pgrec.list_model_functions(model _pgrec.model)
RETURNS SETOF _pgrec.published_function LANGUAGE sql STABLE AS $$
  SELECT * FROM _pgrec.list_published_functions()
  WHERE name <> 'like_user_ids' OR to_regclass(model.item_table) IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION _pgrec.get_type_bindings(model _pgrec.model)
RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_build_object(
    'item', _pgrec.get_key_type(model, 'item'), 'user', _pgrec.get_key_type(model, 'user'),
    'tenant', _pgrec.get_public_type(model.tenant_type), 'like_list', _pgrec.get_like_list_type(model),
    'item_row', model.item_table, 'item_row_key', _pgrec.format_item_row_key(model))
$$;

-- Raises 22023 without a tenant, so that no call can mix tenants.
CREATE OR REPLACE FUNCTION _pgrec.scope_to_required_tenant(model _pgrec.model, tenant_key text)
RETURNS _pgrec.model LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF tenant_key IS NULL THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('tenant is missing or NULL, and the model in schema "%s" has tenants', model.schema),
      HINT = format('Give tenant => a value of column "%s".', model.tenant_column);
  END IF;
  RETURN _pgrec.scope_to_tenant(model, tenant_key);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.trim_scales(numbers numeric[])
RETURNS numeric[] LANGUAGE sql IMMUTABLE STRICT
RETURN ARRAY(SELECT trim_scale(unnest(numbers)));

-- The statement that gives an id argument the spelling of the stored key that equals it; NULL if it needs none.
CREATE OR REPLACE FUNCTION _pgrec.format_key_normalization(model _pgrec.model, declaration text)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format(
    CASE WHEN key_type = 'numeric' THEN
           CASE WHEN is_array THEN '%1$s := _pgrec.trim_scales(%1$s);' ELSE '%1$s := trim_scale(%1$s);' END
         WHEN _pgrec.is_citext(key_type) OR collation_name IS NOT NULL THEN
           CASE WHEN is_array THEN '%1$s := _pgrec.canonicalize_keys(model, %2$L, %1$s::text[]);'
                ELSE '%1$s := (_pgrec.canonicalize_keys(model, %2$L, ARRAY[%1$s::text]))[1];' END END,
    split_part(declaration, ' ', 1), entity)
  FROM (VALUES ('item', model.item_type, model.item_collation),
               ('user', model.user_type, model.user_collation)) keys(entity, key_type, collation_name),
       (VALUES (false, ''), (true, '[]')) shapes(is_array, suffix)
  WHERE split_part(declaration, ' ', 2) = format('{%s}%s', entity, suffix)
$$;

-- The expression for the calling role. Without the COLLATE clause, the collation "C" of type name would become the
-- collation of the call's result and of every text variable in the called function.
CREATE OR REPLACE FUNCTION _pgrec.format_caller()
RETURNS text LANGUAGE sql IMMUTABLE
RETURN 'CURRENT_USER COLLATE "default"';

-- The start of a generated function's body, through BEGIN. It declares `model`, and raises 42501 unless the argument
-- `caller` has access_level. It runs in every call, so it only tests inline whether the full check could fail.
CREATE OR REPLACE FUNCTION _pgrec.format_authorization(model _pgrec.model, access_level text)
RETURNS text LANGUAGE sql STABLE AS $function$
  SELECT _pgrec.expand_template($$
    DECLARE model _pgrec.model := {model};
    BEGIN
      IF NOT _pgrec.is_owner(caller) THEN
        IF NOT _pgrec.is_granted({marker}, caller, {access_level}) {or_row_security} THEN
          PERFORM _pgrec.authorize_caller(model, caller, {access_level});
        END IF;
        {privacy}
      END IF;$$,
    jsonb_build_object(
      'model', _pgrec.format_model_expression(model), 'marker', marker, 'access_level', quote_literal(access_level),
      'or_row_security', CASE WHEN NOT model.ignore_row_security AND model.tenant_column IS NULL THEN format(
        CASE _pgrec.get_relation_kind(to_regclass(model.source))
        WHEN 'v' THEN $$OR EXISTS (SELECT FROM _pgrec.list_base_tables(to_regclass(%L)) base_table
                                   WHERE (SELECT relrowsecurity FROM pg_class WHERE oid = base_table))$$
        ELSE $$OR (SELECT relrowsecurity OR relkind = 'v' FROM pg_class WHERE oid = to_regclass(%L))$$ END,
        model.source) END,
      -- The neighbours of an item with one user are that user's history.
      'privacy', CASE access_level WHEN 'read' THEN format(
        $$IF NOT has_column_privilege(caller, %s, 'personal', 'REFERENCES') THEN model.min_item_users := 2; END IF;$$,
        marker) END))
  FROM format('%L::regclass', _pgrec.get_generated_name(model.id, 'access')) marker
$function$;

CREATE OR REPLACE FUNCTION _pgrec.format_tenant_scoping(model _pgrec.model, function_name text)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format('model := _pgrec.scope_to_required_tenant(model, %s);', _pgrec.format_key(tenant, model.tenant_type))
  -- A computed column has no further arguments, so its tenant defaults to the row's own.
  FROM coalesce((SELECT format('coalesce(tenant, (item_table).%I)', name)
                 FROM _pgrec.list_columns(to_regclass(model.item_table))
                 WHERE function_name = 'like_user_ids' AND name = model.tenant_column), 'tenant') tenant
$$;

CREATE OR REPLACE FUNCTION _pgrec.publish_function(model _pgrec.model, entry _pgrec.published_function)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  bindings constant jsonb := _pgrec.get_type_bindings(model);
  is_reader constant boolean := entry.access_level <> 'maintain';
  takes_tenant constant boolean := is_reader AND model.tenant_column IS NOT NULL;
  returns_table constant boolean := cardinality(entry.result) > 1;
  published_name constant text := format('%I.%I', model.schema, entry.name);
  result_clause constant text := _pgrec.expand_template(concat(
    format(CASE WHEN returns_table THEN 'RETURNS TABLE (%s) ROWS 10' ELSE 'RETURNS %s' END,
           array_to_string(entry.result, ', ')),
    CASE WHEN is_reader THEN ' STABLE' END), bindings);
  declarations text[];
  parameters text[];
  inner_call text;
BEGIN
  SELECT coalesce(array_agg(_pgrec.expand_template(declaration, bindings) ORDER BY ordinal), '{}'),
         array_agg(_pgrec.expand_template(split_part(declaration, ' DEFAULT ', 1), bindings) ORDER BY ordinal),
         format('%s(%s%s)', _pgrec.get_generated_name(model.id, entry.name),
                string_agg(format('$%s, ', ordinal), '' ORDER BY ordinal), _pgrec.format_caller())
  INTO declarations, parameters, inner_call
  FROM unnest(entry.arguments || CASE WHEN takes_tenant THEN ARRAY['tenant {tenant} DEFAULT NULL'] END)
       WITH ORDINALITY arguments(declaration, ordinal);

  PERFORM _pgrec.define_function(
    model, entry.name, format('(%s) %s', array_to_string(parameters || '{caller name}', ', '), result_clause),
    concat_ws(E'\n', _pgrec.format_authorization(model, entry.access_level),
              CASE WHEN takes_tenant THEN _pgrec.format_tenant_scoping(model, entry.name) END,
              (SELECT string_agg(_pgrec.format_key_normalization(model, declaration), E'\n')
               FROM unnest(entry.arguments) declaration),
              _pgrec.format_fast_path(model, entry.name),
              format('RETURN %s%s;', CASE WHEN returns_table THEN 'QUERY ' END,
                     _pgrec.expand_template(entry.call, bindings)), 'END'));
  EXECUTE format('CREATE OR REPLACE FUNCTION %s(%s) %s LANGUAGE sql %s',
                 published_name, array_to_string(declarations, ', '), result_clause,
                 format(CASE WHEN returns_table THEN 'BEGIN ATOMIC SELECT * FROM %s; END' ELSE 'RETURN %s' END,
                        inner_call));
  EXECUTE format('COMMENT ON FUNCTION %s(%s) IS %L', published_name, array_to_string(parameters, ', '), entry.comment);
END $$;
