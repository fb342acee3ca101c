-- Generates the functions that read item_table and available_items. Their queries use only built-in functions, so
-- that Citus can send them to a worker whole.

-- Returns the type in which a key must be given for an index on this column to find it.
CREATE OR REPLACE FUNCTION _pgrec.get_column_search_type(table_name text, column_name text)
RETURNS text LANGUAGE sql STABLE
RETURN _pgrec.get_search_type(_pgrec.get_column_type(to_regclass(table_name), column_name));

-- Returns a condition that selects one tenant's rows; tenant_key is SQL for a text value. A table without the tenant
-- column is shared by all tenants.
CREATE OR REPLACE FUNCTION _pgrec.format_item_tenant_condition(model _pgrec.model, table_name text, tenant_key text)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN tenant_type IS NULL THEN 'true'
              ELSE format('%I = %s::%s', model.tenant_column, tenant_key, tenant_type) END
  FROM _pgrec.get_column_search_type(table_name, model.tenant_column) tenant_type
$$;

-- Returns the expression for an item's boost. It is clamped so that no product with a score overflows.
CREATE OR REPLACE FUNCTION _pgrec.format_boost(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN (model).boost_column IS NULL THEN '1::float8' ELSE format(
  'CASE WHEN %1$I <= 0 THEN 0
        ELSE least(greatest(coalesce(nullif(%1$I::numeric, ''NaN''), 1), 1e-30), 1e30)::float8 END',
  (model).boost_column) END;

-- Returns a block that looks up the keys $1 in a table, and runs `SELECT <targets>` over (boost, group_id), one row
-- for each key in order. Keys are matched by grouping: it uses the column's own equality, and is never quadratic.
CREATE OR REPLACE FUNCTION _pgrec.format_item_lookup(
  model _pgrec.model, table_name text, id_column text, boost text, group_column text, targets text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  key_type constant text := _pgrec.get_column_search_type(table_name, id_column);
BEGIN
  RETURN format($block$
    DECLARE pgrec_keys %1$s[] := $1;
    BEGIN
      SELECT %3$s FROM (
        SELECT unnest(array_agg(key_index) FILTER (WHERE key_index IS NOT NULL)) AS key_index,
               max(boost) AS boost, max(group_id) AS group_id
        FROM (SELECT unnest(pgrec_keys), generate_series(1, cardinality(pgrec_keys)), NULL::float8, NULL::int
              UNION ALL
              SELECT %4$I, NULL, %5$s, %6$s FROM %7$s WHERE %4$I %2$s ANY (pgrec_keys) AND %8$s
             ) keys_and_rows(item_key, key_index, boost, group_id)
        GROUP BY item_key ORDER BY 1) matched;
    END;$block$,
    key_type, _pgrec.format_operator(key_type, '='), targets, id_column, boost,
    CASE WHEN group_column IS NULL THEN 'NULL'
         ELSE format('CASE WHEN %1$I IS NOT NULL THEN dense_rank() OVER (ORDER BY %1$I)::int END', group_column) END,
    table_name, _pgrec.format_item_tenant_condition(model, table_name, '$2'));
END $$;

-- Returns the SET clause that an adapter needs if an item table is on Citus, which cannot execute a generic plan.
CREATE OR REPLACE FUNCTION _pgrec.format_item_plan_setting(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN _pgrec.reads_distributed_table(to_regclass((model).item_table))
              OR _pgrec.reads_distributed_table(to_regclass((model).available_items))
            THEN ' SET plan_cache_mode = force_custom_plan' ELSE '' END;

CREATE OR REPLACE FUNCTION _pgrec.define_attribute_adapter(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  has_columns constant boolean := model.boost_column IS NOT NULL OR model.group_column IS NOT NULL;
  is_one_lookup constant boolean := has_columns AND model.available_items = model.item_table;
  item_lookup text;
  availability_lookup text;
BEGIN
  IF has_columns THEN
    item_lookup := _pgrec.format_item_lookup(
      model, model.item_table, model.item_id_column, _pgrec.format_boost(model), model.group_column,
      format('array_agg(coalesce(boost, %s)), array_agg(group_id) INTO pgrec_boosts, pgrec_group_ids',
             CASE WHEN is_one_lookup THEN 0 ELSE 1 END));
  END IF;
  IF is_one_lookup IS NOT TRUE THEN
    availability_lookup := _pgrec.format_item_lookup(
      model, model.available_items, model.available_id_column, '1::float8', NULL,
      'array_agg(coalesce(boost * coalesce(pgrec_boosts[key_index], 1), 0)) INTO pgrec_boosts');
  END IF;
  PERFORM _pgrec.define_function(
    model, 'read_item_attributes',
    '(text[], text, OUT pgrec_boosts float8[], OUT pgrec_group_ids int[]) STABLE'
      || _pgrec.format_item_plan_setting(model),
    concat('BEGIN', item_lookup, availability_lookup, ' END'));
END $$;

CREATE OR REPLACE FUNCTION _pgrec.define_boost_adapter(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.define_function(
    model, 'read_highest_boosts',
    '(int, text) RETURNS TABLE (item_key text, boost float8) STABLE SET enable_seqscan = on'
      || _pgrec.format_item_plan_setting(model),
    format('BEGIN RETURN QUERY SELECT %1$s, %2$s FROM %3$s pgrec_item WHERE %4$I > 1 AND %2$s > 1 AND %5$s
                               ORDER BY pgrec_item.%4$I DESC LIMIT $1; END',
           _pgrec.format_item_key(model), _pgrec.format_boost(model), model.item_table, model.boost_column,
           _pgrec.format_item_tenant_condition(model, model.item_table, '$2')));
END $$;

-- Returns the expression for the id of an item_table row as text. row_prefix qualifies the column.
CREATE OR REPLACE FUNCTION _pgrec.format_item_key(model _pgrec.model, row_prefix text DEFAULT '')
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN _pgrec.format_key(
    row_prefix || quote_ident(model.item_id_column),
    _pgrec.get_column_type(to_regclass(model.item_table), model.item_id_column));
END $$;

-- Returns the expression for the stored spelling of that id, in like_user_ids, whose argument is the row.
CREATE OR REPLACE FUNCTION _pgrec.format_item_row_key(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format(CASE WHEN _pgrec.has_equivalent_spellings(model, 'item')
                     THEN '(_pgrec.canonicalize_keys(model, ''item'', ARRAY[%s]))[1]' ELSE '%s' END,
                _pgrec.format_item_key(model, '(item_table).'))
  WHERE model.item_table IS NOT NULL
$$;

-- Returns the expression for a column's values as a text[].
CREATE OR REPLACE FUNCTION _pgrec.format_feature_values(model _pgrec.model, column_name text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  column_type constant text := _pgrec.get_column_type(to_regclass(model.item_table), column_name);
BEGIN
  RETURN format(CASE WHEN column_type = 'tsvector' THEN 'tsvector_to_array(%I)'
                     WHEN column_type LIKE '%[]' THEN '%I::text[]'
                     WHEN _pgrec.is_citext(column_type) THEN 'ARRAY[lower(%I::text)]'
                     ELSE 'ARRAY[%I::text]' END || ' COLLATE "C"', column_name);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.define_feature_adapters(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  -- The text of a value must not depend on the session.
  settings constant text :=
    'STABLE SET enable_seqscan = on SET DateStyle = ISO SET TimeZone = UTC' || _pgrec.format_item_plan_setting(model);
  tenant_type constant text := _pgrec.get_column_type(to_regclass(model.item_table), model.tenant_column);
  all_values text;
  features text;
BEGIN
  SELECT string_agg(values_expression, ', '),
         string_agg(format('ARRAY(SELECT %L || pgrec_value FROM unnest(%s) pgrec_values(pgrec_value) '
                           'WHERE pgrec_value <> '''')', column_name || '=', values_expression), ' || ')
  INTO all_values, features
  FROM unnest(model.feature_columns) column_name, _pgrec.format_feature_values(model, column_name) values_expression;
  PERFORM _pgrec.define_function(
    model, 'read_item_features', '(text) RETURNS TABLE (item_key text, features text[]) ' || settings,
    format('BEGIN RETURN QUERY SELECT %s, %s FROM %s WHERE %I IS NOT NULL AND %s; END',
           _pgrec.format_item_key(model), features, model.item_table, model.item_id_column,
           _pgrec.format_item_tenant_condition(model, model.item_table, '$1')));
  -- A record's hash is linear in its fields' hashes. Hashing it again detects values that move between rows.
  PERFORM _pgrec.define_function(
    model, 'read_feature_checksums', '() RETURNS TABLE (tenant_key text, checksum numeric) ' || settings,
    format('BEGIN RETURN QUERY
              SELECT %s, sum(hashint8extended(hash_record_extended(ROW(%I, %s), 0), %L)) FROM %s %s; END',
           CASE WHEN tenant_type IS NULL THEN 'NULL::text'
                ELSE _pgrec.format_key(quote_ident(model.tenant_column), tenant_type) END,
           model.item_id_column, all_values, hashtext(model.feature_columns::text), model.item_table,
           CASE WHEN tenant_type IS NOT NULL
                THEN format('WHERE %1$I IS NOT NULL GROUP BY %1$I', model.tenant_column) END));
END $$;

CREATE OR REPLACE FUNCTION _pgrec.define_item_adapters(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  -- A dropped table leaves its adapters as they are: status reports it, and configure can still replace it.
  IF to_regclass(model.available_items) IS NULL
     OR model.item_table IS NOT NULL AND to_regclass(model.item_table) IS NULL THEN
    RETURN;
  END IF;
  PERFORM _pgrec.define_attribute_adapter(model);
  IF model.boost_column IS NOT NULL THEN
    PERFORM _pgrec.define_boost_adapter(model);
  END IF;
  IF model.feature_columns IS NOT NULL THEN
    PERFORM _pgrec.define_feature_adapters(model);
  END IF;
END $$;
