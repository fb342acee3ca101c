-- Keeps an immediate model current with no scheduler: a commit that logged changes applies some of the backlog.
-- It never waits for the sync lock, and no error but a cancel reaches the application.

-- Returns the time that this commit may spend: the ordinary budget, or for a bulk write as long as its statements took.
-- It is 0 near a timeout, since transaction_timeout ends the connection and a first call also has to plan its queries.
CREATE OR REPLACE FUNCTION _pgrec.compute_commit_budget(model_id int)
RETURNS interval LANGUAGE plpgsql AS $$
DECLARE
  max_budget constant interval := '1 s';
  timeout_safety_factor constant int := 8;
  min_bulk_keys constant int := 64;
  max_scanned_rows constant int := 2000;
  time_to_timeout constant interval := least(
    now() + nullif(current_setting('transaction_timeout', true), '0')::interval,
    statement_timestamp() + nullif(current_setting('statement_timeout'), '0')::interval) - clock_timestamp();
  bulk_duration interval;
BEGIN
  IF time_to_timeout / timeout_safety_factor < _pgrec.get_commit_budget() THEN
    RETURN '0';
  END IF;
  SELECT CASE WHEN sum(key_count) > min_bulk_keys THEN sum(duration) END INTO bulk_duration
  FROM (SELECT max(logged_at) - statement_started_at AS duration,
               -- A user is logged without items only if many of their rows changed.
               sum(CASE WHEN item_keys IS NULL AND watch_id IS NULL THEN min_bulk_keys + 1 ELSE cardinality(keys) END)
                 AS key_count
        FROM (SELECT * FROM pgrec.change_log log
              WHERE log.model_id = compute_commit_budget.model_id AND log.logged_at >= now()
              ORDER BY log.logged_at LIMIT max_scanned_rows) recent
        WHERE transaction_id = pg_current_xact_id() GROUP BY statement_started_at) statements;
  RETURN least(greatest(_pgrec.get_commit_budget(), bulk_duration), max_budget,
               time_to_timeout / timeout_safety_factor);
END $$;

-- Returns the end of the pause after a round that took duration: pause_factor times as long, less the credit that
-- earlier idle time has earned. So every write of a short burst is applied at once, and only a stream is throttled.
CREATE OR REPLACE FUNCTION _pgrec.compute_pause_end(previous_end timestamptz, duration interval, pause_factor float8)
RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
  max_burst_duration constant interval := '125 ms';
  started_at constant timestamptz := clock_timestamp() - duration;
BEGIN
  RETURN least(started_at, greatest(previous_end, started_at - (1 + pause_factor) * max_burst_duration))
       + (1 + pause_factor) * duration;
END $$;

-- Pauses commits' maintenance for shared_pause_factor times the duration of a round. The connection that paid for the
-- round pauses for longer, and so loses at most a fifth of its time to a stream of writes.
CREATE OR REPLACE FUNCTION _pgrec.pause_commits(
  model_id int, duration interval, shared_pause_factor float8, error_message text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  own_pause_factor constant float8 := 4 + shared_pause_factor;
BEGIN
  UPDATE pgrec.sync_state state
  SET last_error = error_message, last_backend_pid = pg_backend_pid(),
      next_own_apply_at = _pgrec.compute_pause_end(state.next_own_apply_at, duration, own_pause_factor),
      next_apply_at = _pgrec.compute_pause_end(state.next_apply_at, duration, shared_pause_factor)
  WHERE state.model_id = pause_commits.model_id;
END $$;

-- Whether the backlog is growing by over 1,200 log rows a second, which commits cannot keep up with. Only recent rows
-- count, so that commits resume as soon as the writes slow down.
CREATE OR REPLACE FUNCTION _pgrec.is_overloaded(model_id int)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  max_recent_rows constant int := 300;
  window_start constant timestamptz := clock_timestamp() - interval '250 ms';
BEGIN
  RETURN EXISTS (SELECT FROM pgrec.change_log log
                 WHERE log.model_id = is_overloaded.model_id AND log.logged_at > window_start OFFSET max_recent_rows);
END $$;

-- Applies batches until the budget is spent. Needs the sync lock. A full GIN pending list is left to autovacuum and
-- refresh.
CREATE OR REPLACE FUNCTION _pgrec.apply_within_budget(model_id int)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET gin_pending_list_limit = '1GB' AS $$
DECLARE
  typical_user_work constant int := 300;
  overload_pause_factor constant float8 := 7;
  -- A slow core overruns the budget. A still longer round belongs to a bulk write, or has planned its queries.
  max_charged_duration constant interval := 2 * _pgrec.get_commit_budget();
  started_at constant timestamptz := clock_timestamp();
  deadline constant timestamptz := started_at + _pgrec.compute_commit_budget(model_id);
  high_water_mark constant timestamptz := _pgrec.get_high_water_mark(model_id);
  model _pgrec.model;
  max_work int := _pgrec.convert_to_work(deadline - started_at);
BEGIN
  IF max_work = 0 OR _pgrec.is_replicated() THEN
    RETURN;
  END IF;
  model := _pgrec.get_model(model_id);
  PERFORM _pgrec.ensure_sync_state(model);
  -- A partition must be on record before its rows are stored, in case it is dropped before the next refresh.
  IF EXISTS (SELECT FROM pgrec.source_state state WHERE state.model_id = model.id AND state.kind = 'p') THEN
    PERFORM _pgrec.reconcile_source_state(model);
  END IF;
  -- Reading a foreign table would make the commit wait for another server.
  IF NOT _pgrec.has_foreign_partition(model) THEN
    WHILE max_work >= typical_user_work
      AND _pgrec.apply_change_batch(model, max_work / typical_user_work, high_water_mark, max_work)
    LOOP
      max_work := _pgrec.convert_to_work(deadline - clock_timestamp());
    END LOOP;
  END IF;
  PERFORM _pgrec.pause_commits(model.id, least(clock_timestamp() - started_at, max_charged_duration),
                               CASE WHEN _pgrec.is_overloaded(model.id) THEN overload_pause_factor ELSE 0 END, NULL);
END $$;

-- Pauses commits' maintenance as after a round of this duration, and keeps the error for pgrec.status.
CREATE OR REPLACE FUNCTION _pgrec.record_commit_error(model_id int, message text, duration interval)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF _pgrec.lock_model(model_id, 'sync', '-infinity') THEN
    PERFORM _pgrec.pause_commits(model_id, duration, 1, message);
  END IF;
EXCEPTION WHEN OTHERS THEN
  NULL;  -- this must not fail the commit either
END $$;

-- Whether the commit trigger is running at the commit. SET CONSTRAINTS ALL IMMEDIATE fires it early, when an idle
-- transaction could go on to hold the sync lock. Only then does a probe row, which is rolled back, fire it at once.
CREATE OR REPLACE FUNCTION _pgrec.is_committing()
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO pgrec.change_log (model_id, applies_at_commit) VALUES (0, true);
  RAISE SQLSTATE 'PR000';
EXCEPTION WHEN SQLSTATE 'PR000' OR SQLSTATE 'PR001' THEN
  RETURN SQLSTATE = 'PR000';
END $$;

-- Queues the trigger's event again, for the commit, by logging its row a second time.
CREATE OR REPLACE FUNCTION _pgrec.defer_to_commit(log_row pgrec.change_log)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  SET CONSTRAINTS pgrec.apply_at_commit DEFERRED;
  INSERT INTO pgrec.change_log SELECT log_row.*;
EXCEPTION WHEN lock_not_available THEN
  NULL;  -- the first row keeps the work for a later commit
END $$;

CREATE OR REPLACE FUNCTION _pgrec.apply_changes_at_commit()
RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '10ms' SET enable_seqscan = off AS $$
DECLARE
  -- A transaction has an event for each log row, and only one of them may spend the budget.
  done_flag constant text := 'pgrec.applied_' || NEW.model_id;
  is_deferred constant boolean := TG_NAME = 'apply_at_commit';
  paused_until timestamptz;
BEGIN
  IF NEW.model_id = 0 THEN
    RAISE SQLSTATE 'PR001';  -- the probe of is_committing
  ELSIF current_setting(done_flag, true) = 'on' OR NOT _pgrec.is_read_committed() THEN
    RETURN NULL;
  END IF;
  BEGIN
    SELECT CASE state.last_backend_pid WHEN pg_backend_pid() THEN state.next_own_apply_at ELSE state.next_apply_at END
    INTO paused_until FROM pgrec.sync_state state WHERE state.model_id = NEW.model_id;
    -- A long statement counts toward the pause, so that a bulk write is not skipped.
    IF is_deferred AND cardinality(NEW.keys) > 1 THEN
      paused_until := paused_until - (NEW.logged_at - NEW.statement_started_at);
    END IF;
    IF clock_timestamp() < paused_until THEN
      RETURN NULL;
    END IF;
    IF is_deferred THEN
      PERFORM set_config(done_flag, 'on', true);
    END IF;
    -- A prepared transaction would keep the lock until it is committed.
    IF right(current_query(), 1000) ~* '\mprepare\s+transaction\M'
       OR NOT _pgrec.lock_model(NEW.model_id, 'sync', '-infinity') THEN
      RETURN NULL;
    ELSIF is_deferred AND NOT _pgrec.is_committing() THEN
      RAISE SQLSTATE 'PR002';  -- rolling back this block releases the lock
    END IF;
    PERFORM _pgrec.apply_within_budget(NEW.model_id);
  EXCEPTION WHEN SQLSTATE 'PR002' THEN
    PERFORM _pgrec.defer_to_commit(NEW);
  WHEN OTHERS THEN
    PERFORM set_config(done_flag, 'on', true);
    IF SQLSTATE IN ('55P03', '40P01') THEN  -- lock_not_available, deadlock_detected
      PERFORM _pgrec.record_commit_error(NEW.model_id, NULL, _pgrec.get_commit_budget());
    ELSE
      PERFORM _pgrec.record_commit_error(NEW.model_id, SQLERRM, '500 ms');
    END IF;
  END;
  RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER apply_at_commit AFTER INSERT ON pgrec.change_log DEFERRABLE INITIALLY DEFERRED FOR EACH ROW
WHEN (NEW.applies_at_commit AND pg_catalog.current_query() IS NOT NULL)
EXECUTE FUNCTION _pgrec.apply_changes_at_commit();

-- A subscription's worker has no query, and from PostgreSQL 16 a deferred trigger makes it fail.
CREATE TRIGGER apply_in_subscription AFTER INSERT ON pgrec.change_log FOR EACH ROW
WHEN (NEW.applies_at_commit AND pg_catalog.current_query() IS NULL)
EXECUTE FUNCTION _pgrec.apply_changes_at_commit();

ALTER TABLE pgrec.change_log ENABLE ALWAYS TRIGGER apply_at_commit, ENABLE REPLICA TRIGGER apply_in_subscription;
