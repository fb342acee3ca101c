-- Adding a watch to a view source.

-- Returns the columns of base_table that a watch's query reads from `changed`; only those are logged. PostgreSQL works
-- them out as the dependencies of a temporary view, which is rolled back.
CREATE OR REPLACE FUNCTION _pgrec.find_watched_columns(watch _pgrec.watch)
RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  column_names text[];
BEGIN
  EXECUTE format('CREATE TEMPORARY TABLE changed (LIKE %s)', watch.base_table);
  EXECUTE format(E'SET LOCAL search_path = pg_temp, %s; CREATE TEMPORARY VIEW pgrec_watch AS SELECT FROM (%s\n) users;
                   SET LOCAL search_path = pg_catalog, pg_temp', watch.search_path, watch.users);
  column_names := ARRAY(
    SELECT attname FROM pg_attribute, pg_rewrite rule
    WHERE attrelid = to_regclass('pg_temp.changed') AND attnum > 0
      AND rule.ev_class = to_regclass('pg_temp.pgrec_watch')
      -- A reference to a whole row, which has attribute number 0, records no dependency on its columns.
      AND (strpos(rule.ev_action::text, ':varattno 0 ') > 0 OR EXISTS (
        SELECT FROM pg_depend WHERE classid = rule.tableoid AND objid = rule.oid AND refobjid = attrelid
                                AND refobjsubid = attnum))
    ORDER BY attnum);
  RAISE SQLSTATE 'PR000';
EXCEPTION WHEN SQLSTATE 'PR000' THEN
  RETURN column_names;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.require_watchable(model _pgrec.model, base_table regclass)
RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF _pgrec.get_relation_kind(to_regclass(model.source)) <> 'v' THEN
    RAISE wrong_object_type USING
      MESSAGE = format('%s is not a view', model.source), HINT = 'Only the tables under a view need a watch.';
  ELSIF NOT _pgrec.supports_triggers(base_table) THEN
    RAISE wrong_object_type USING
      MESSAGE = format('%s does not support triggers', base_table),
      HINT = format('Watch the tables that the view reads: %s.', (
        SELECT string_agg(relation::text, ', ') FROM _pgrec.list_base_tables(to_regclass(model.source)) relation));
  END IF;
END $$;

-- Adds a watch on base_table, or replaces its query.
CREATE OR REPLACE FUNCTION _pgrec.add_watch(
  schema text, base_table regclass, users text, search_path text, fill boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  old_model constant _pgrec.model := _pgrec.find_and_lock_model(schema);
  model _pgrec.model := old_model;
  watch _pgrec.watch;
BEGIN
  PERFORM _pgrec.require_watchable(model, base_table);
  watch.base_table := _pgrec.get_qualified_name(base_table);
  watch.users := rtrim(users, E'; \n\t');
  watch.search_path := search_path;
  SELECT coalesce(max(other.id) FILTER (WHERE other.base_table = watch.base_table), max(other.id) + 1, 1) INTO watch.id
  FROM unnest(model.watches) other;
  BEGIN
    watch.columns := _pgrec.find_watched_columns(watch);
    PERFORM _pgrec.define_trace_adapter(model, watch);
    EXECUTE format('SELECT %s(''{}'', NULL)', _pgrec.get_generated_name(model.id, 'trace_' || watch.id));
  EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported OR data_exception THEN
    RAISE USING ERRCODE = SQLSTATE,
      MESSAGE = format('invalid users query %L: %s', users, SQLERRM),
      HINT = format('Select the users that the rows named changed affect, such as ''SELECT %s FROM changed''.',
                    concat_ws(', ', quote_ident(model.user_column), quote_ident(model.tenant_column)));
  END;
  model.watches := ARRAY(SELECT other FROM unnest(model.watches) other WHERE other.id <> watch.id) || watch;
  PERFORM _pgrec.require_compatible_source(old_model);
  PERFORM _pgrec.apply_definition(
    old_model, _pgrec.merge_settings(model, '{}'), fill, must_resync => model.freshness <> 'manual');
END $$;
