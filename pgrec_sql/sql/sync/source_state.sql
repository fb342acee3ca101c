-- Notices changes to the source that fire no trigger, by comparing the catalog with a record of it: a partition that
-- comes or goes, a table rewrite, a redefined view, and triggers that were disabled for a while.

-- Returns the tables whose writes the model captures. watch_id is NULL for a source that is itself a table.
CREATE OR REPLACE FUNCTION _pgrec.list_captured_tables(model _pgrec.model)
RETURNS TABLE (watch_id int, name text) LANGUAGE sql STABLE AS $$
  SELECT NULL, model.source WHERE model.freshness <> 'manual' AND coalesce(cardinality(model.watches), 0) = 0
  UNION ALL
  SELECT watch.id, watch.base_table FROM unnest(model.watches) watch WHERE model.freshness <> 'manual'
$$;

CREATE OR REPLACE FUNCTION _pgrec.get_trigger_name(model_id int, watch_id int, event text)
RETURNS text LANGUAGE sql STABLE
RETURN concat_ws('_', 'pgrec', model_id, watch_id, event);

-- Returns the rules of a view and of the views that it reads.
CREATE OR REPLACE FUNCTION _pgrec.list_view_rules(relation regclass)
RETURNS TABLE (view_oid oid, rule_version xid, query_tree text) LANGUAGE sql STABLE AS $$
  WITH RECURSIVE used AS (
    SELECT relation::oid AS id
    UNION
    SELECT dependency.refobjid FROM used
    JOIN pg_catalog.pg_rewrite rule ON rule.ev_class = used.id AND _pgrec.get_relation_kind(used.id) = 'v'
    JOIN pg_catalog.pg_depend dependency
      ON dependency.classid = 'pg_catalog.pg_rewrite'::regclass AND dependency.objid = rule.oid
     AND dependency.refclassid = 'pg_catalog.pg_class'::regclass
  )
  SELECT rule.ev_class, rule.xmin, rule.ev_action::text
  FROM used JOIN pg_catalog.pg_rewrite rule ON rule.ev_class = used.id AND rule.ev_type = '1'
  WHERE _pgrec.get_relation_kind(used.id) = 'v'
$$;

-- Whether a view's rows can change with no write to its tables: it reads the clock or a setting, or calls a function
-- that may read anything. pg_depend omits built-in functions, so they are found in the parsed query.
CREATE OR REPLACE FUNCTION _pgrec.is_view_volatile(relation regclass)
RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (
  SELECT FROM _pgrec.list_view_rules(relation) rule
  WHERE strpos(rule.query_tree, '{SQLVALUEFUNCTION') > 0 OR EXISTS (
    SELECT FROM regexp_matches(rule.query_tree, 'funcid (\d+)', 'g') called(ids)
    JOIN pg_catalog.pg_proc function ON function.oid = called.ids[1]::oid
    WHERE function.provolatile <> 'i'
      AND (function.provolatile = 'v' OR function.pronargs = 0 OR function.proname IN ('age', 'current_setting')
           OR function.pronamespace <> 'pg_catalog'::regnamespace)));

-- Returns the current state of the captured tables and of the views over them. A version is the xmin of a catalog
-- row, which any DDL on that object changes.
CREATE OR REPLACE FUNCTION _pgrec.read_source_state(model _pgrec.model)
RETURNS SETOF pgrec.source_state LANGUAGE sql STABLE AS $$
  SELECT model.id, class.oid, _pgrec.get_qualified_name(class.oid), 'pgrec.source_state'::regclass::oid, class.relkind,
         class.relfilenode, coalesce(triggers.has_truncate_trigger, false), coalesce(triggers.version, ''),
         (SELECT jsonb_object_agg(attribute.attnum, attribute.xmin::text) FROM pg_catalog.pg_attribute attribute
          WHERE attribute.attrelid = class.oid AND attribute.attnum > 0 AND NOT attribute.attisdropped)
  FROM (SELECT DISTINCT member FROM _pgrec.list_captured_tables(model) captured,
                                    _pgrec.list_inheritance_tree(to_regclass(captured.name)) member) members,
       LATERAL (SELECT * FROM pg_catalog.pg_class WHERE oid = member OFFSET 0) class,
       LATERAL (SELECT bool_or(tgname LIKE '%truncate') AS has_truncate_trigger,
                       string_agg(xmin::text, ' ' ORDER BY tgname) AS version
                FROM pg_catalog.pg_trigger
                WHERE tgrelid = member AND starts_with(tgname, _pgrec.get_trigger_name(model.id, NULL, ''))) triggers
  UNION ALL
  SELECT model.id, rule.view_oid, _pgrec.get_qualified_name(rule.view_oid), 'pgrec.source_state'::regclass::oid, 'v',
         0, false, rule.rule_version::text, NULL
  FROM _pgrec.list_view_rules(to_regclass(model.source)) rule WHERE model.freshness <> 'manual'
$$;

-- Whether a table was created as a partition, so that it started empty and has had the row trigger ever since.
-- ATTACH PARTITION updates the table's pg_attribute rows, which are otherwise written in one command with its type.
CREATE OR REPLACE FUNCTION _pgrec.was_created_as_partition(relation oid)
RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (
  SELECT FROM pg_catalog.pg_class class
  JOIN pg_catalog.pg_type row_type ON row_type.oid = class.reltype
  JOIN pg_catalog.pg_attribute attribute ON attribute.attrelid = class.oid AND attribute.attnum = 1
  WHERE class.oid = relation AND class.relispartition AND class.relkind <> 'f' AND NOT attribute.attisdropped
    AND attribute.xmin = row_type.xmin AND attribute.cmin = row_type.cmin);

-- Compares the catalog with its record. Returns 'same', 'equivalent' if only the record needs updating, 'changed' if
-- rows may have changed unseen, or 'unknown' if there is no record.
CREATE OR REPLACE FUNCTION _pgrec.compare_source_state(model _pgrec.model)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  old_states constant pgrec.source_state[] :=
    ARRAY(SELECT state FROM pgrec.source_state state WHERE state.model_id = model.id ORDER BY state.relation_oid);
  new_states constant pgrec.source_state[] :=
    ARRAY(SELECT state FROM _pgrec.read_source_state(model) state ORDER BY state.relation_oid);
BEGIN
  IF old_states = new_states THEN
    RETURN 'same';
  ELSIF old_states = '{}' THEN
    RETURN 'unknown';
  ELSIF old_states[1].installation_oid <> new_states[1].installation_oid THEN
    -- A restored copy has new oids and versions, so only the names can be compared.
    RETURN CASE WHEN ARRAY(SELECT name FROM unnest(old_states) ORDER BY 1)
                   = ARRAY(SELECT name FROM unnest(new_states) ORDER BY 1) THEN 'equivalent' ELSE 'changed' END;
  END IF;
  RETURN (
    SELECT CASE WHEN bool_or(old.relation_oid IS NOT NULL AND (
                       new.relation_oid IS NULL OR new.definition_version <> old.definition_version
                       -- CLUSTER and VACUUM FULL also replace the file, but change no column.
                       OR new.file_node <> old.file_node AND (NOT new.has_truncate_trigger OR EXISTS (
                         SELECT FROM jsonb_each(old.column_versions) WHERE new.column_versions -> key <> value))))
                  THEN 'changed'
                WHEN bool_and(old.relation_oid IS NOT NULL OR _pgrec.was_created_as_partition(new.relation_oid))
                  THEN 'equivalent'
                WHEN (SELECT bool_and(added.kind IN ('r', 'p') AND pg_relation_size(added.relation_oid) = 0)
                      FROM unnest(new_states) added
                      WHERE added.relation_oid NOT IN (SELECT relation_oid FROM unnest(old_states)))
                  THEN 'equivalent'
                ELSE 'changed' END
    FROM unnest(old_states) old FULL JOIN unnest(new_states) new USING (relation_oid));
END $$;

CREATE OR REPLACE FUNCTION _pgrec.has_source_changed(model _pgrec.model)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN NOT _pgrec.is_replicated() AND _pgrec.compare_source_state(model) = 'changed';
END $$;

-- Needs the sync lock, and a resync unless the stored interactions are known to be current.
CREATE OR REPLACE FUNCTION _pgrec.record_source_state(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM pgrec.source_state state WHERE state.model_id = model.id;
  INSERT INTO pgrec.source_state SELECT * FROM _pgrec.read_source_state(model);
END $$;

-- Updates the record, and starts a resync if rows may have changed. Needs the sync lock.
CREATE OR REPLACE FUNCTION _pgrec.reconcile_source_state(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  comparison constant text := _pgrec.compare_source_state(model);
BEGIN
  IF comparison <> 'same' THEN
    PERFORM _pgrec.record_source_state(model);
  END IF;
  IF comparison IN ('changed', 'unknown') THEN
    PERFORM _pgrec.start_resync(model, is_exact => false);
  END IF;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.has_foreign_partition(model _pgrec.model)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN EXISTS (SELECT FROM pgrec.source_state state WHERE state.model_id = model.id AND state.kind = 'f');
END $$;

CREATE OR REPLACE FUNCTION _pgrec.has_disabled_trigger(model _pgrec.model)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN EXISTS (SELECT FROM _pgrec.list_captured_tables(model) captured,
                             _pgrec.list_inheritance_tree(to_regclass(captured.name)) member, pg_catalog.pg_trigger
                 WHERE tgrelid = member AND tgenabled = 'D'
                   AND starts_with(tgname, _pgrec.get_trigger_name(model.id, NULL, '')));
END $$;

-- Whether the source's rows can change unseen at any time, so that every round of refreshes must read them all.
CREATE OR REPLACE FUNCTION _pgrec.needs_periodic_resync(model _pgrec.model)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN model.freshness = 'manual' OR _pgrec.has_foreign_partition(model)
      OR cardinality(model.watches) > 0 AND _pgrec.is_view_volatile(to_regclass(model.source))
      OR _pgrec.has_disabled_trigger(model);
END $$;
