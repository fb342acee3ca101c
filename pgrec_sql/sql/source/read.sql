-- Reads the source, through the adapters of codegen/adapters.sql or through dynamic SQL.

CREATE OR REPLACE FUNCTION _pgrec.build_skipped_user(user_key text, skip_reason pgrec.skip_reason)
RETURNS _pgrec.user_rows LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  user_rows _pgrec.user_rows;
BEGIN
  user_rows.user_key := user_key;
  user_rows.skip_reason := skip_reason;
  RETURN user_rows;
END $$;

-- Returns the plain rows of a Citus table that meet condition, in which $1 is user_keys. Citus sends a single-shard
-- query whole to its worker, which lacks pgrec's functions, so the adapter applies those to this function's result.
CREATE OR REPLACE FUNCTION _pgrec.fetch_distributed_rows(source anyelement, condition text, user_keys text[])
RETURNS SETOF anyelement LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY EXECUTE format('SELECT * FROM %s WHERE %s', pg_typeof(source), condition) USING user_keys;
END $$;

-- Returns the rows of these users in the model's tenant. For a user in scopes, only rows of the listed items are read.
-- A user whose rows raise an error is isolated by bisection and marked 'unreadable'.
CREATE OR REPLACE FUNCTION _pgrec.fetch_user_rows(model _pgrec.model, user_keys text[], scopes jsonb)
RETURNS _pgrec.user_rows[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  statement constant text := format('SELECT %s($1, $2, $3)', _pgrec.get_generated_name(model.id, 'read'));
  half constant int := cardinality(user_keys) / 2;
  users _pgrec.user_rows[];
BEGIN
  EXECUTE statement INTO users USING user_keys, model.tenant_key, scopes;
  RETURN users;
EXCEPTION
  WHEN undefined_table OR undefined_column OR undefined_function OR invalid_schema_name THEN
    RAISE USING ERRCODE = SQLSTATE,
      MESSAGE = format('cannot read %s: %s', model.source, SQLERRM),
      HINT = format('If the source has changed, see SELECT advice FROM pgrec.status WHERE schema = %L; A function that '
                    'it calls must name tables with their schema, or set its own search_path.', model.schema);
  WHEN data_exception OR raise_exception THEN
    IF half > 0 THEN
      RETURN _pgrec.fetch_user_rows(model, user_keys[:half], scopes)
          || _pgrec.fetch_user_rows(model, user_keys[half + 1:], scopes);
    END IF;
    -- If the query also fails for an empty set of users, the error is not this user's, and propagates.
    EXECUTE statement USING '{}'::text[], model.tenant_key, NULL::jsonb;
    RETURN ARRAY[_pgrec.build_skipped_user(user_keys[1], 'unreadable')];
END $$;

-- Opens a cursor on (tenant_key, user_rows) for the whole source. A sort costs less than an index scan's random reads.
CREATE OR REPLACE FUNCTION _pgrec.open_source_cursor(model _pgrec.model)
RETURNS refcursor LANGUAGE plpgsql
SET enable_seqscan = on SET enable_indexscan = off SET enable_hashagg = off SET cursor_tuple_fraction = 1 AS $$
DECLARE
  source_cursor refcursor;
BEGIN
  OPEN source_cursor NO SCROLL FOR EXECUTE _pgrec.format_user_rows_query(model, model.source, 'true');
  RETURN source_cursor;
END $$;

-- Returns each user's number of source rows, capped just above max_rows. The result ends once the total exceeds that,
-- or after timeout, since a view may have no index on its users.
CREATE OR REPLACE FUNCTION _pgrec.count_source_rows(
  model _pgrec.model, user_keys text[], max_rows int, timeout interval)
RETURNS int[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  row_counts int[];
BEGIN
  EXECUTE format('SELECT %s($1, $2, $3, $4)', _pgrec.get_generated_name(model.id, 'count'))
  INTO row_counts USING user_keys, model.tenant_key, max_rows, timeout;
  RETURN row_counts;
EXCEPTION WHEN data_exception OR raise_exception THEN
  RETURN array_fill(0, ARRAY[cardinality(user_keys)]);  -- fetch_user_rows isolates the failing user
END $$;

-- Whether a sample of a known bot's rows still has more than max_user_items items. A bot may have millions of rows.
CREATE OR REPLACE FUNCTION _pgrec.is_still_bot(model _pgrec.model, user_key text, max_rows bigint)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  condition constant text :=
    format('%s AND %s', _pgrec.format_user_condition(model, '$1'), _pgrec.format_tenant_condition(model, '$2'));
  item_count bigint;
BEGIN
  EXECUTE format('SELECT count(*) FROM (SELECT DISTINCT %s FROM (%s LIMIT $3) sampled_rows) items',
                 _pgrec.format_comparable_key(model, 'item', 'item_key'),
                 _pgrec.format_rows_query(model, model.source, condition))
  INTO item_count USING ARRAY[user_key], model.tenant_key, least(max_rows, 3 * model.max_user_items::bigint);
  RETURN item_count > model.max_user_items;
EXCEPTION WHEN data_exception OR raise_exception THEN
  RETURN false;  -- fetch_user_rows isolates the failing user
END $$;

-- Returns the keys of all users in the model's tenant.
CREATE OR REPLACE FUNCTION _pgrec.list_source_users(model _pgrec.model)
RETURNS text[] LANGUAGE plpgsql STABLE SET enable_seqscan = on SET enable_bitmapscan = on AS $$
DECLARE
  user_keys text[];
BEGIN
  EXECUTE format('SELECT ARRAY(SELECT %s FROM (SELECT DISTINCT %2$I FROM %3$s WHERE %2$I IS NOT NULL AND %4$s) users)',
                 _pgrec.format_key_column(model.user_column, model.user_type), model.user_column, model.source,
                 _pgrec.format_tenant_condition(model, '$1'))
  INTO user_keys USING model.tenant_key;
  RETURN user_keys;
END $$;

-- Returns the users in the next max_rows rows after after_user_key, in the order of the source's index, and the last
-- of them. If that index leads with the tenant, only the model's tenant is read. Rows that tie in the index may belong
-- to different users or tenants, so a page includes them all.
CREATE OR REPLACE FUNCTION _pgrec.list_next_source_users(
  model _pgrec.model, after_user_key text, max_rows int,
  OUT user_keys text[], OUT tenant_keys text[], OUT last_user_key text, OUT is_last_page boolean)
LANGUAGE plpgsql STABLE SET enable_seqscan = on SET enable_bitmapscan = on AS $$
DECLARE
  has_ties constant boolean := model.indexed_by_prefix
    OR model.tenant_column IS NOT NULL AND model.indexed_by_tenant IS NOT TRUE;
BEGIN
  EXECUTE format(
    'SELECT array_agg(user_key ORDER BY index_value), array_agg(tenant_key ORDER BY index_value),
            coalesce(sum(row_count), 0) < $3
     FROM (SELECT index_value, user_key, tenant_key, count(*) AS row_count
           FROM (SELECT %1$s AS index_value, %2$s AS user_key, %3$s AS tenant_key FROM %4$s
                 WHERE %1$s IS NOT NULL AND ($1 IS NULL OR %1$s %5$s %6$s) AND %7$s
                 ORDER BY 1 FETCH FIRST ($3) ROWS %8$s) page
           GROUP BY 1, 2, 3) users',
    _pgrec.format_indexed_user(model), _pgrec.format_key_column(model.user_column, model.user_type),
    _pgrec.format_key_column(model.tenant_column, model.tenant_type), model.source,
    _pgrec.format_index_operator(model, '>'), _pgrec.format_index_expression(model, '$1'),
    CASE WHEN model.indexed_by_tenant THEN _pgrec.format_tenant_condition(model, '$2') ELSE 'true' END,
    CASE WHEN has_ties THEN 'WITH TIES' ELSE 'ONLY' END)
  INTO user_keys, tenant_keys, is_last_page USING after_user_key, model.tenant_key, max_rows;
  last_user_key := user_keys[cardinality(user_keys)];
END $$;

-- Returns the source's first tenant after after_tenant_key, or the very first for NULL.
CREATE OR REPLACE FUNCTION _pgrec.find_next_source_tenant(model _pgrec.model, after_tenant_key text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  tenant_key text;
BEGIN
  EXECUTE format('SELECT %s FROM %s source WHERE %3$I IS NOT NULL AND ($1 IS NULL OR %3$I > $1::%4$s)
                  ORDER BY source.%3$I LIMIT 1',
                 _pgrec.format_key_column(model.tenant_column, model.tenant_type), model.source, model.tenant_column,
                 _pgrec.get_search_type(model.tenant_type))
  INTO tenant_key USING after_tenant_key;
  RETURN tenant_key;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.list_source_tenants(model _pgrec.model)
RETURNS SETOF text LANGUAGE plpgsql STABLE SET enable_seqscan = on AS $$
BEGIN
  IF model.tenant_column IS NOT NULL THEN
    RETURN QUERY EXECUTE format('SELECT %s FROM (SELECT DISTINCT %I FROM %s source WHERE %s) tenants',
                                _pgrec.format_key_column(model.tenant_column, model.tenant_type), model.tenant_column,
                                model.source, _pgrec.format_row_condition(model));
  END IF;
END $$;
