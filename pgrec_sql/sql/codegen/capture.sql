-- Generates the trigger functions for the application's tables. They read only the changed rows, which under
-- SERIALIZABLE adds no conflicts, and write only the change log.

-- Returns a query for the (key, item_key, tenant_key) to log for an event. old_rows and new_rows are SQL for its
-- before and after images, or NULL where it has none.
CREATE OR REPLACE FUNCTION _pgrec.format_changed_rows_query(
  model _pgrec.model, watch _pgrec.watch, old_rows text, new_rows text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  images constant text[] := array_remove(ARRAY[old_rows, new_rows], NULL);
  key_columns constant text := format(
    '%s AS key, %s AS item_key, %s AS tenant_key', _pgrec.format_key_column(model.user_column, model.user_type),
    _pgrec.format_key_column(model.item_column, model.item_type),
    _pgrec.format_key_column(model.tenant_column, model.tenant_type));
  value_columns constant text := (
    SELECT string_agg(quote_ident(name), ', ')
    FROM unnest(ARRAY[model.rating_column, model.time_column, model.weight_column, model.event_column]) name);
BEGIN
  IF watch.id IS NOT NULL THEN
    RETURN (SELECT string_agg(format(
      'SELECT to_jsonb(logged_row)::text COLLATE "C" AS key, NULL::text AS item_key, NULL::text AS tenant_key
       FROM (SELECT %s FROM %s source) logged_row',
      (SELECT string_agg(quote_ident(name), ', ') FROM unnest(watch.columns) name), image), ' UNION ALL ')
      FROM unnest(images) image);
  ELSIF cardinality(images) = 1 THEN
    RETURN format('SELECT %s FROM %s source WHERE %s', key_columns, images[1], _pgrec.format_row_condition(model));
  END IF;
  -- An update that changes none of the model's columns logs nothing.
  RETURN format(
    'SELECT key, item_key, tenant_key
     FROM (SELECT %1$s, ROW(%2$s)::text COLLATE "C" AS row_values, -1 AS step FROM %3$s source WHERE %5$s
           UNION ALL SELECT %1$s, ROW(%2$s)::text, 1 FROM %4$s source WHERE %5$s) images
     GROUP BY key, item_key, tenant_key, row_values HAVING sum(step) <> 0',
    key_columns, value_columns, old_rows, new_rows, _pgrec.format_row_condition(model));
END $$;

CREATE OR REPLACE FUNCTION _pgrec.define_capture_function(model _pgrec.model, watch _pgrec.watch)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  max_scoped_rows constant int := 32768;  -- a larger statement logs its users without their items
  single_row_branches text;
  branches text;
BEGIN
  -- Most statements change one row, and reading it without an aggregate saves a third of the trigger's time.
  -- For any other row count, STRICT raises an error and leaves pgrec_key NULL, so that `branches` handle the statement.
  SELECT string_agg(format('WHEN %s THEN SELECT * INTO STRICT pgrec_key, pgrec_item, pgrec_tenant FROM (%s) changes;',
                           condition, query), E'\n') FILTER (WHERE operation <> 'UPDATE' AND watch.id IS NULL),
         string_agg(format(
    'WHEN %1$s THEN
       SELECT array_agg(key), array_agg(item_key), array_agg(tenant_key) INTO pgrec_keys, pgrec_items, pgrec_tenants
       FROM (%2$s LIMIT %3$s + 1) changes;
       IF cardinality(pgrec_keys) > %3$s THEN
         SELECT array_agg(key), NULL, array_agg(tenant_key) INTO pgrec_keys, pgrec_items, pgrec_tenants
         FROM (SELECT DISTINCT key, tenant_key FROM (%2$s) changes) users;
       END IF;', condition, query, max_scoped_rows), E'\n')
  INTO single_row_branches, branches
  FROM (VALUES ('STATEMENT', 'INSERT', NULL, 'pgrec_new'), ('ROW', 'INSERT', NULL, '(SELECT NEW.*)'),
               ('STATEMENT', 'UPDATE', 'pgrec_old', 'pgrec_new'), ('ROW', 'UPDATE', '(SELECT OLD.*)', '(SELECT NEW.*)'),
               ('STATEMENT', 'DELETE', 'pgrec_old', NULL), ('ROW', 'DELETE', '(SELECT OLD.*)', NULL)
       ) events(level, operation, old_rows, new_rows),
       format('TG_LEVEL = %L AND TG_OP = %L', level, operation) condition,
       _pgrec.format_changed_rows_query(model, watch, old_rows, new_rows) query;

  -- Only reading is inside the EXCEPTION blocks, where a write would use a subtransaction id for every statement. An
  -- error, such as a renamed column, logs a resync marker and lets the write go on. TRUNCATE queues no commit trigger,
  -- which would stop a test cleaner from truncating the log in the same transaction.
  PERFORM _pgrec.define_function(
    model, concat_ws('_', 'capture', watch.id), '() RETURNS trigger SET jit = off SET extra_float_digits = 3', format(
    'DECLARE pgrec_key text; pgrec_item text; pgrec_tenant text;
             pgrec_keys text[]; pgrec_items text[]; pgrec_tenants text[]; pgrec_needs_resync boolean;
     BEGIN
       IF current_query() IS NULL THEN
         IF _pgrec.is_replicated() THEN
           RETURN NULL;
         ELSIF TG_NARGS > 0 THEN
           PERFORM _pgrec.sync_after_initial_copy(%1$s) WHERE %3$L;
           RETURN NULL;
         END IF;
       END IF;
       %5$s
       IF pgrec_key IS NOT NULL THEN
         INSERT INTO pgrec.change_log (model_id, tenant_key, keys, item_keys, applies_at_commit)
         VALUES (%1$s, pgrec_tenant, ARRAY[pgrec_key], ARRAY[pgrec_item], %3$L);
         RETURN NULL;
       END IF;
       BEGIN
         CASE %4$s
         ELSE pgrec_needs_resync := true;
         END CASE;
       EXCEPTION WHEN OTHERS THEN
         pgrec_needs_resync := true;
       END;
       IF pgrec_needs_resync THEN
         INSERT INTO pgrec.change_log (model_id, applies_at_commit) VALUES (%1$s, %3$L AND TG_OP <> ''TRUNCATE'');
       ELSIF pgrec_keys IS NOT NULL THEN
         PERFORM _pgrec.log_changes(%1$s, pgrec_keys, pgrec_tenants, clock_timestamp(), pgrec_items, %2$L, %3$L);
       END IF;
       RETURN NULL;
     END', model.id, watch.id, model.freshness = 'immediate', branches,
    'BEGIN CASE ' || single_row_branches || ' ELSE END CASE; EXCEPTION WHEN OTHERS THEN END;'));
END $$;

CREATE OR REPLACE FUNCTION _pgrec.define_capture_functions(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.define_capture_function(model, watch)
  FROM _pgrec.list_captured_tables(model) captured
  LEFT JOIN unnest(model.watches) watch ON watch.id = captured.watch_id;
END $$;
