-- The fields of a model that follow from the catalog.

-- The column that holds item ids in relation, which is item_table or available_items.
CREATE OR REPLACE FUNCTION _pgrec.find_item_id_column(model _pgrec.model, relation regclass)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT coalesce(_pgrec.find_referenced_column(to_regclass(model.source), model.item_column, relation),
                  _pgrec.find_key_column(relation, model.tenant_column))
$$;

CREATE OR REPLACE FUNCTION _pgrec.derive_fields(model _pgrec.model)
RETURNS _pgrec.model LANGUAGE plpgsql STABLE AS $$
DECLARE
  source constant regclass := to_regclass(model.source);
  types jsonb;
  collations jsonb;
BEGIN
  SELECT jsonb_object_agg(name, type), jsonb_object_agg(name, collation_name) INTO types, collations
  FROM _pgrec.list_columns(source);
  model.user_type := types ->> model.user_column;
  model.item_type := types ->> model.item_column;
  model.tenant_type := types ->> model.tenant_column;
  model.rating_type := types ->> model.rating_column;
  model.time_type := types ->> model.time_column;
  model.weight_type := types ->> model.weight_column;
  model.event_type := types ->> model.event_column;
  model.user_collation := collations ->> model.user_column;
  model.item_collation := collations ->> model.item_column;
  model.item_id_column := _pgrec.find_item_id_column(model, to_regclass(model.item_table));
  model.available_id_column := _pgrec.find_item_id_column(model, to_regclass(model.available_items));
  model.indexed_by_tenant := _pgrec.is_indexed(source, model.tenant_column, model.user_column);
  model.indexed_by_prefix := model.indexed_by_prefix AND to_regclass(model.made_index) IS NOT NULL
    AND NOT model.indexed_by_tenant;
  RETURN model;
END $$;

-- The tables that prevent any freshness but manual: a source that takes no triggers, or a view's unwatched tables.
-- A source that gains a foreign partition after attach keeps its triggers, and refresh rereads it.
CREATE OR REPLACE FUNCTION _pgrec.list_unwatched_tables(model _pgrec.model)
RETURNS SETOF regclass LANGUAGE sql STABLE AS $$
  SELECT relation FROM _pgrec.list_base_tables(to_regclass(model.source)) relation
  WHERE CASE WHEN relation = to_regclass(model.source) THEN NOT _pgrec.supports_triggers(relation) AND NOT EXISTS (
               SELECT FROM pg_catalog.pg_trigger
               WHERE tgrelid = relation AND tgfoid = to_regproc(_pgrec.get_generated_name(model.id, 'capture')))
             ELSE NOT EXISTS (SELECT FROM _pgrec.list_watches(model) watch
                              WHERE to_regclass(watch.base_table) = relation) END
$$;

CREATE OR REPLACE FUNCTION _pgrec.resolve_freshness(model _pgrec.model)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  unwatched_table constant regclass := (SELECT min(relation::oid) FROM _pgrec.list_unwatched_tables(model) relation);
  table_name constant text := coalesce(_pgrec.get_qualified_name(unwatched_table), model.source);
  can_capture constant boolean := unwatched_table IS NULL
    AND (_pgrec.get_relation_kind(model.source::regclass) <> 'v' OR model.watches IS NOT NULL);
BEGIN
  IF NOT model.freshness_chosen THEN
    RETURN CASE WHEN can_capture THEN 'immediate' ELSE 'manual' END;
  ELSIF model.freshness <> 'manual' AND NOT can_capture THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = format('freshness cannot be %s: no trigger captures the writes to %s', model.freshness, table_name),
      HINT = CASE WHEN _pgrec.supports_triggers(unwatched_table)
        THEN format('Omit freshness, and call pgrec.watch(%L, ''SELECT <user> FROM changed'', schema => %L) first.',
                    table_name, model.schema)
        ELSE 'It does not support triggers. Give freshness => ''manual''.' END;
  END IF;
  RETURN model.freshness;
END $$;
