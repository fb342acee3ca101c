-- Builds the queries on the application's table. Code outside this file sees text keys and numeric values only.

CREATE OR REPLACE FUNCTION _pgrec.get_max_key_bytes()
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 1000;  -- keys are indexed, and a b-tree entry must fit a third of a page

CREATE OR REPLACE FUNCTION _pgrec.has_user_index(model _pgrec.model)
RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN model.indexed_by_prefix THEN to_regclass(model.made_index) IS NOT NULL
              WHEN model.indexed_by_tenant
                THEN _pgrec.is_indexed(to_regclass(model.source), model.tenant_column, model.user_column)
              ELSE _pgrec.is_indexed(to_regclass(model.source), model.user_column) END
$$;

-- Returns SQL for a user column or value in the form that the source's index holds.
CREATE OR REPLACE FUNCTION _pgrec.format_index_expression(model _pgrec.model, expression text)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN NOT model.indexed_by_prefix
                THEN format('%s::%s', expression, _pgrec.get_search_type(model.user_type))
              WHEN _pgrec.is_citext(model.user_type) THEN format('"left"(lower(%s::text), 250)', expression)
              ELSE format('"left"(%s::text, 250)', expression) END
$$;

CREATE OR REPLACE FUNCTION _pgrec.format_indexed_user(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN model.indexed_by_prefix THEN _pgrec.format_index_expression(model, quote_ident(model.user_column))
              ELSE quote_ident(model.user_column) END
$$;

-- Returns SQL for the index's comparison operator.
CREATE OR REPLACE FUNCTION _pgrec.format_index_operator(model _pgrec.model, operator text)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN model.indexed_by_prefix OR NOT _pgrec.is_citext(model.user_type) THEN operator
    ELSE _pgrec.format_operator(model.user_type, operator) END
$$;

-- Returns an indexable condition that a row belongs to one of user_keys, which is SQL for a text[].
CREATE OR REPLACE FUNCTION _pgrec.format_user_condition(model _pgrec.model, user_keys text)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN model.indexed_by_prefix
    -- The index also returns other users with the same prefix.
    THEN format('%s = ANY (ARRAY(SELECT %s)) AND (%s IN (SELECT %s)) IS TRUE',
                _pgrec.format_indexed_user(model), _pgrec.format_index_expression(model, unnested_keys),
                _pgrec.format_comparable_key(model, 'user', quote_ident(model.user_column)),
                _pgrec.format_comparable_key(model, 'user', unnested_keys))
    ELSE format('%I %s ANY (%s[])', model.user_column, _pgrec.format_index_operator(model, '='),
                _pgrec.format_index_expression(model, user_keys)) END
  FROM format('unnest(%s)', user_keys) unnested_keys
$$;

-- Returns a condition that a row belongs to tenant_key, which is SQL for a text value.
CREATE OR REPLACE FUNCTION _pgrec.format_tenant_condition(model _pgrec.model, tenant_key text)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN model.tenant_column IS NULL THEN 'true'
              ELSE format('%I = %s::%s', model.tenant_column, tenant_key, _pgrec.get_search_type(model.tenant_type)) END
$$;

-- Returns SQL for a key column as text, or for NULL if the model has no such column.
CREATE OR REPLACE FUNCTION _pgrec.format_key_column(column_name text, column_type text)
RETURNS text LANGUAGE sql STABLE
RETURN format('(%s COLLATE "C")', CASE WHEN column_name IS NULL THEN 'NULL::text'
                                       ELSE _pgrec.format_key(quote_ident(column_name), column_type) END);

-- Returns SQL for a rating or weight column as numeric. A boolean is 1 or -1.
CREATE OR REPLACE FUNCTION _pgrec.format_number_column(column_name text, column_type text)
RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN column_name IS NOT NULL THEN format(
  CASE WHEN column_type = 'boolean' THEN '(2 * %I::boolean::int - 1)::numeric'
       -- A float stands for the decimal that it prints as; the direct cast would drop digits.
       WHEN column_type IN ('real', 'double precision') THEN '%I::text::numeric'
       ELSE '%I::numeric' END, column_name) END;

CREATE OR REPLACE FUNCTION _pgrec.format_time_column(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN model.time_column IS NOT NULL THEN format(
    CASE WHEN model.time_type IN ('timestamp with time zone', 'timestamp without time zone', 'date')
           THEN 'date_part(''epoch'', %I)'
         WHEN model.time_unit = 'milliseconds' THEN '(%I::float8 / 1000)'
         WHEN model.time_unit = 'days' THEN '(%I::float8 * 86400)'
         ELSE '%I::float8' END, model.time_column) END
$$;

-- Returns the condition for rows that count, apart from max_age. It is immutable, so triggers use it too.
CREATE OR REPLACE FUNCTION _pgrec.format_row_condition(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT concat_ws(' AND ',
    format('%I IS NOT NULL AND %I IS NOT NULL', model.user_column, model.item_column),
    CASE WHEN model.tenant_column IS NOT NULL
         THEN format('octet_length(%I::text) <= %s', model.tenant_column, _pgrec.get_max_key_bytes()) END,
    CASE WHEN model.event_column IS NOT NULL
         THEN format('%L::jsonb ? %I::text', model.event_weights, model.event_column) END,
    '(' || model.row_filter || ')')
$$;

-- Returns a query for (tenant_value, user_value, item_key, rating, source_time, weight, event_weight) of the rows of
-- relation that count and that meet condition.
CREATE OR REPLACE FUNCTION _pgrec.format_rows_query(model _pgrec.model, relation text, condition text)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format(
    'SELECT %s AS tenant_value, %I AS user_value, %s AS item_key, %s AS rating, %s AS source_time, %s AS weight,
            %s AS event_weight
     FROM %s source WHERE %s AND %s AND %s',
    coalesce(quote_ident(model.tenant_column), 'NULL::text'), model.user_column,
    _pgrec.format_key_column(model.item_column, model.item_type),
    coalesce(_pgrec.format_number_column(model.rating_column, model.rating_type), 'NULL::numeric'),
    coalesce(_pgrec.format_time_column(model), 'NULL::float8'),
    coalesce(_pgrec.format_number_column(model.weight_column, model.weight_type), 'NULL::numeric'),
    CASE WHEN model.event_column IS NULL THEN '1'
         ELSE format('(%L::jsonb -> %I::text)::numeric', model.event_weights, model.event_column) END,
    relation, condition, _pgrec.format_row_condition(model),
    CASE WHEN model.max_age IS NULL THEN 'true' ELSE format(
      '%s >= (SELECT _pgrec.get_expiry_cutoff(make_interval(months => %s, days => %s, secs => %s)))',
      _pgrec.format_time_column(model),
      12 * date_part('year', model.max_age) + date_part('month', model.max_age), date_part('day', model.max_age),
      date_part('epoch', model.max_age - date_trunc('day', model.max_age))) END)
$$;

-- Returns a condition that a key, which is SQL for a value of key_type, is short enough to store.
CREATE OR REPLACE FUNCTION _pgrec.format_key_length_condition(key text, key_type text)
RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN key_type IN ('smallint', 'integer', 'bigint', 'uuid') THEN 'true'
            ELSE format('octet_length(%s::text) <= %s', key, _pgrec.get_max_key_bytes()) END;

-- Returns a query for (tenant_key, user_rows): the same rows grouped by user, in the order of the tenants.
CREATE OR REPLACE FUNCTION _pgrec.format_user_rows_query(model _pgrec.model, relation text, condition text)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format(
    'SELECT %1$s AS tenant_key, ROW(
       %2$s, array_agg(item_key) FILTER (WHERE %3$s), %4$s, %5$s, %6$s,
       CASE WHEN NOT bool_and(%3$s) THEN ''long key''::pgrec.skip_reason END)::_pgrec.user_rows AS user_rows
     FROM (%7$s OFFSET 0) source_rows GROUP BY %8$s ORDER BY %8$s',
    _pgrec.format_key_column(tenant_value, model.tenant_type), _pgrec.format_key_column('user_value', model.user_type),
    is_valid,
    format(CASE WHEN model.rating_column IS NULL THEN 'NULL'
                ELSE 'array_agg(_pgrec.sanitize_number(rating)) FILTER (WHERE %s)' END, is_valid),
    format(CASE WHEN model.time_column IS NULL THEN 'NULL'
                ELSE 'array_agg(source_time) FILTER (WHERE %s)' END, is_valid),
    format(CASE WHEN coalesce(model.weight_column, model.event_column) IS NULL THEN 'NULL'
                ELSE 'array_agg(event_weight * coalesce(_pgrec.sanitize_number(weight), 1)) FILTER (WHERE %s)' END,
           is_valid),
    _pgrec.format_rows_query(model, relation, condition), concat_ws(', ', tenant_value, 'user_value'))
  FROM (SELECT CASE WHEN model.tenant_column IS NOT NULL THEN 'tenant_value' END,
               _pgrec.format_key_length_condition('user_value', model.user_type) || ' AND '
                 || _pgrec.format_key_length_condition('item_key', model.item_type)) parts(tenant_value, is_valid)
$$;
