-- Generates the functions through which the static engine reads one model's source. Each has its own cached plans.

-- Returns the SET clauses for a query that may have no index to rely on.
CREATE OR REPLACE FUNCTION _pgrec.format_custom_plan_settings()
RETURNS text LANGUAGE sql IMMUTABLE
RETURN ' SET enable_seqscan = on SET enable_bitmapscan = on SET plan_cache_mode = force_custom_plan';

-- Defines read(user_keys, tenant_key, scopes), for fetch_user_rows, and count(user_keys, tenant_key, max_rows,
-- timeout), for count_source_rows.
CREATE OR REPLACE FUNCTION _pgrec.define_read_adapters(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  settings constant text := CASE WHEN NOT _pgrec.has_user_index(model) THEN _pgrec.format_custom_plan_settings() END;
  tenant_condition constant text := _pgrec.format_tenant_condition(model, '$2');
  relation text := model.source;
BEGIN
  IF _pgrec.reads_distributed_table(to_regclass(model.source)) THEN
    relation := format('_pgrec.fetch_distributed_rows(NULL::%s, %L, $1)',
                       model.source, _pgrec.format_user_condition(model, '$1'));
  END IF;
  PERFORM _pgrec.define_function(
    model, 'read', concat('(text[], text, jsonb) RETURNS _pgrec.user_rows[] STABLE', settings),
    format('BEGIN RETURN ARRAY(SELECT user_rows FROM (%s) users); END', _pgrec.format_user_rows_query(
      model, relation, format('%s AND %s AND ($3 IS NULL OR ($3 -> %s ? %s) IS NOT FALSE)',
                              _pgrec.format_user_condition(model, '(SELECT $1)'), tenant_condition,
                              _pgrec.format_key_column(model.user_column, model.user_type),
                              _pgrec.format_key_column(model.item_column, model.item_type)))));
  PERFORM _pgrec.define_function(
    model, 'count', concat('(text[], text, int, interval) RETURNS int[] STABLE', settings),
    format('DECLARE pgrec_user text[]; pgrec_counts int[]; pgrec_total int := 0;
                    pgrec_deadline timestamptz := clock_timestamp() + $4;
            BEGIN
              FOR pgrec_index IN 1 .. cardinality($1) LOOP
                pgrec_user := $1[pgrec_index:pgrec_index];
                pgrec_counts[pgrec_index] :=
                  (SELECT count(*) FROM (SELECT FROM %s WHERE %s AND %s LIMIT $3 + 1) sampled);
                pgrec_total := pgrec_total + pgrec_counts[pgrec_index];
                EXIT WHEN pgrec_total > $3 OR clock_timestamp() > pgrec_deadline;
              END LOOP;
              RETURN pgrec_counts;
            END', model.source, _pgrec.format_user_condition(model, 'pgrec_user'), tenant_condition));
END $$;

-- Defines trace_<watch>(changed_rows, max_users), for trace_watched_rows. It runs the owner's query under the
-- search_path with which that was written.
CREATE OR REPLACE FUNCTION _pgrec.define_trace_adapter(model _pgrec.model, watch _pgrec.watch)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  has_tenants constant boolean := model.tenant_column IS NOT NULL;
BEGIN
  PERFORM _pgrec.define_function(
    model, 'trace_' || watch.id,
    format('(text[], int, OUT pgrec_users text[], OUT pgrec_tenants text[]) STABLE SET search_path = %s, pg_temp%s',
           watch.search_path, _pgrec.format_custom_plan_settings()),
    format(E'BEGIN
               WITH changed AS (SELECT changed_row.* FROM pg_catalog.unnest($1) logged_row,
                                                          pg_catalog.jsonb_to_record(logged_row::jsonb) changed_row(%s))
               SELECT coalesce(pg_catalog.array_agg(user_key), ''{}''), pg_catalog.array_agg(tenant_key)
               INTO pgrec_users, pgrec_tenants
               FROM (SELECT DISTINCT %s COLLATE "C" AS user_key, %s AS tenant_key FROM (%s\n) users(%s)
                     WHERE (%5$s) IS NOT NULL LIMIT $2) affected;
             END',
           (SELECT coalesce(string_agg(format('%I %s', name, declared_type), ', ' ORDER BY number), 'pgrec_none int')
            FROM _pgrec.list_columns(watch.base_table::regclass) WHERE name = ANY (watch.columns)),
           _pgrec.format_key('pgrec_user::' || _pgrec.get_search_type(model.user_type), model.user_type),
           CASE WHEN has_tenants
                THEN _pgrec.format_key('pgrec_tenant::' || _pgrec.get_search_type(model.tenant_type), model.tenant_type)
                ELSE 'NULL::text' END,
           watch.users, CASE WHEN has_tenants THEN 'pgrec_user, pgrec_tenant' ELSE 'pgrec_user' END));
END $$;

CREATE OR REPLACE FUNCTION _pgrec.define_source_adapters(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.define_read_adapters(model);
  PERFORM _pgrec.define_trace_adapter(model, watch) FROM unnest(model.watches) watch
  WHERE to_regclass(watch.base_table) IS NOT NULL;
END $$;
