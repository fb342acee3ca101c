-- Puts the capture triggers on the application's tables.

-- Returns the triggers that a model needs, each with its pg_trigger.tgenabled. A table that stands alone gets statement
-- triggers, which are quick for many rows, and a row trigger for logical replication, which skips those. Tables in an
-- inheritance tree get the row trigger only: transition tables miss writes through other members, and are refused for
-- foreign partitions and TimescaleDB's chunks.
CREATE OR REPLACE FUNCTION _pgrec.list_required_triggers(model _pgrec.model)
RETURNS TABLE (relation regclass, name text, watch_id int, event text, definition text, mode "char")
LANGUAGE sql STABLE AS $$
  SELECT member, _pgrec.get_trigger_name(model.id, captured.watch_id, spec.event), captured.watch_id, spec.event,
         spec.definition, CASE WHEN tree.is_alone THEN spec.mode_alone ELSE spec.mode_in_tree END::"char"
  FROM _pgrec.list_captured_tables(model) captured,
       LATERAL (SELECT _pgrec.get_relation_kind(to_regclass(captured.name)) = 'r' AND NOT EXISTS (
                  SELECT FROM pg_catalog.pg_inherits WHERE to_regclass(captured.name) IN (inhrelid, inhparent))
                AS is_alone OFFSET 0) tree,
       _pgrec.list_inheritance_tree(to_regclass(captured.name)) member,
       (VALUES ('insert', 'O', NULL, 'INSERT ON %s REFERENCING NEW TABLE AS pgrec_new'),
               ('update', 'O', NULL, 'UPDATE ON %s REFERENCING OLD TABLE AS pgrec_old NEW TABLE AS pgrec_new'),
               ('delete', 'O', NULL, 'DELETE ON %s REFERENCING OLD TABLE AS pgrec_old'),
               ('row', 'R', 'A', 'INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW'),
               ('truncate', 'A', 'A', 'TRUNCATE ON %s'),
               ('initial_copy', 'R', 'R', 'INSERT ON %s WHEN (pg_catalog.current_query() IS NULL)')
       ) spec(event, mode_alone, mode_in_tree, definition)
  WHERE (tree.is_alone OR spec.mode_in_tree IS NOT NULL)
    AND (spec.event = 'row' OR _pgrec.get_relation_kind(member) <> 'f')
$$;

-- Returns the model's triggers that it no longer needs. A partition's clones go with their parent's trigger.
CREATE OR REPLACE FUNCTION _pgrec.list_surplus_triggers(model _pgrec.model)
RETURNS TABLE (relation regclass, name text) LANGUAGE sql STABLE AS $$
  SELECT tgrelid::regclass, tgname::text FROM pg_catalog.pg_trigger
  WHERE starts_with(tgname, _pgrec.get_trigger_name(model.id, NULL, '')) AND tgparentid = 0
    AND (SELECT pronamespace FROM pg_catalog.pg_proc WHERE oid = tgfoid) = '_pgrec'::regnamespace
    AND (tgrelid, tgname::text) NOT IN (SELECT required.relation::oid, required.name
                                        FROM _pgrec.list_required_triggers(model) required)
$$;

-- Returns the tables whose triggers are missing or in the wrong mode. A partition made later needs only its clone of
-- the row trigger, because compare_source_state notices when it is truncated.
CREATE OR REPLACE FUNCTION _pgrec.list_uncaptured_tables(model _pgrec.model)
RETURNS SETOF regclass LANGUAGE sql STABLE AS $$
  SELECT required.relation FROM _pgrec.list_required_triggers(model) required
  LEFT JOIN pg_catalog.pg_trigger existing ON existing.tgrelid = required.relation AND existing.tgname = required.name
  GROUP BY required.relation, required.watch_id
  HAVING NOT bool_and(coalesce(existing.tgenabled IN (required.mode, 'A'), false))
     AND NOT bool_or(coalesce(existing.tgenabled = 'A' AND existing.tgparentid <> 0, false))
$$;

CREATE OR REPLACE FUNCTION _pgrec.require_ownership(relation regclass)
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  owner constant regrole := (SELECT relowner FROM pg_class WHERE oid = relation);
BEGIN
  IF NOT pg_has_role(owner, 'USAGE') THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('must be owner of %s to put triggers on it', relation),
      HINT = format('Call this as a member of %s, or give freshness => ''manual''.', owner);
  END IF;
END $$;

-- Locks those of these tables that LOCK TABLE accepts.
CREATE OR REPLACE FUNCTION _pgrec.lock_trigger_tables(tables regclass[], mode text, timeout interval)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.lock_tables(
    ARRAY(SELECT DISTINCT relation FROM unnest(tables) relation WHERE _pgrec.get_relation_kind(relation) <> 'f'),
    mode, timeout);
END $$;

-- Makes the triggers match the model. Tables are locked only if something has to change, for at most lock_wait or else
-- the caller's lock_timeout.
CREATE OR REPLACE FUNCTION _pgrec.sync_triggers(model _pgrec.model, lock_wait interval DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  tables regclass[] := ARRAY(SELECT relation FROM _pgrec.list_surplus_triggers(model));
  trigger record;
BEGIN
  PERFORM _pgrec.lock_trigger_tables(tables, 'ACCESS EXCLUSIVE', lock_wait);
  FOR trigger IN SELECT * FROM _pgrec.list_surplus_triggers(model) LOOP
    EXECUTE format('DROP TRIGGER %I ON %s', trigger.name, trigger.relation);
  END LOOP;

  IF NOT EXISTS (SELECT FROM _pgrec.list_uncaptured_tables(model)) THEN
    RETURN;
  END IF;
  tables := ARRAY(SELECT DISTINCT relation FROM _pgrec.list_required_triggers(model));
  PERFORM _pgrec.require_ownership(unnest(tables));
  PERFORM _pgrec.lock_trigger_tables(tables, 'SHARE ROW EXCLUSIVE', lock_wait);
  -- Parents first, because their row trigger and its mode are cloned to their partitions.
  FOR trigger IN SELECT * FROM _pgrec.list_required_triggers(model) required
                 ORDER BY (SELECT count(*) FROM _pgrec.list_inheritance_tree(required.relation)) DESC
  LOOP
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = trigger.relation AND tgname = trigger.name) THEN
      EXECUTE format('CREATE TRIGGER %I AFTER %s EXECUTE FUNCTION %s(%s)',
                     trigger.name, format(trigger.definition, trigger.relation),
                     _pgrec.get_generated_name(model.id, concat_ws('_', 'capture', trigger.watch_id)),
                     CASE trigger.event WHEN 'initial_copy' THEN quote_literal(trigger.event) END);
    END IF;
    EXECUTE format('ALTER TABLE %s ENABLE %s TRIGGER %I', trigger.relation,
                   CASE trigger.mode WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, trigger.name);
  END LOOP;
END $$;
