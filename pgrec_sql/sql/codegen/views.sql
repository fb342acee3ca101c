-- Generates the views of published_views.sql.

-- The expression on pgrec.keys that gives a key in its public type.
CREATE OR REPLACE FUNCTION _pgrec.format_typed_key(model _pgrec.model, entity pgrec.entity_type)
RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT CASE key_type WHEN 'bigint' THEN 'number' WHEN 'numeric' THEN 'numeric_key' WHEN 'uuid' THEN 'uuid'
                             WHEN 'text' THEN 'key' ELSE 'key::' || key_type END
        FROM _pgrec.get_key_type(model, entity) key_type);

-- All models share pgrec.keys, so a caller's own conditions must never run on another model's rows. A security barrier
-- ensures that, and admits only leakproof conditions, such as the equality of integers, uuids and text. For numeric
-- and citext it would compute the whole view for one id, so there OFFSET 0 isolates the scan of the keys instead.
CREATE OR REPLACE FUNCTION _pgrec.publish_view(model _pgrec.model, entry _pgrec.published_view)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  has_tenants constant boolean := model.tenant_column IS NOT NULL;
  is_barrier constant boolean := ARRAY[_pgrec.get_key_type(model, entry.entity),
    coalesce(_pgrec.get_public_type(model.tenant_type), 'text')] <@ '{bigint,uuid,text}';
  bindings jsonb := _pgrec.get_type_bindings(model) || jsonb_build_object(
    'prefix', _pgrec.get_generated_name(model.id, ''), 'entity', entry.entity, 'access_level', entry.access_level,
    'caller', _pgrec.format_caller(), 'typed_key', _pgrec.format_typed_key(model, entry.entity),
    'tenant_column', CASE WHEN has_tenants THEN ', tenant' END,
    'datasets', CASE WHEN has_tenants
                     THEN format('%s(%s)', _pgrec.get_generated_name(model.id, 'list_tenants'), _pgrec.format_caller())
                     ELSE format('(SELECT %s AS dataset_id)', model.id) END,
    'fence', CASE WHEN NOT is_barrier THEN 'OFFSET 0' END);
BEGIN
  bindings := bindings || jsonb_build_object('keys', _pgrec.expand_template(
    '(SELECT dataset_id, id, {typed_key} AS key {tenant_column}
      FROM pgrec.keys JOIN {datasets} dataset USING (dataset_id)
      WHERE entity = ''{entity}'' AND {prefix}authorize_{access_level}({caller}) {fence})', bindings));
  EXECUTE format('CREATE OR REPLACE VIEW %I.%I WITH (security_barrier = %L) AS %s',
                 model.schema, entry.name, is_barrier::text, _pgrec.expand_template(entry.query, bindings));
  EXECUTE format('COMMENT ON VIEW %I.%I IS %L', model.schema, entry.name, entry.comment);
END $$;
