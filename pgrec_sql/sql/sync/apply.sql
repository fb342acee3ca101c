-- Applying changes rereads logged users from the source and stores the difference. It is idempotent, so a user may be
-- logged any number of times. It needs the sync lock and READ COMMITTED: log rows are deleted before the source is
-- read, under a later snapshot, so that a write that commits in between keeps its log row.
-- max_work is a commit's budget (see budget.sql), or NULL in a refresh.

-- Deletes and returns the oldest log rows, for about max_keys keys, that share the first one's watch and tenant.
CREATE OR REPLACE FUNCTION _pgrec.take_log_rows(
  model_id int, max_keys int, high_water_mark timestamptz, include_oversized boolean)
RETURNS pgrec.change_log[] LANGUAGE plpgsql AS $$
DECLARE
  oldest record;
  log_rows pgrec.change_log[];
BEGIN
  SELECT log.watch_id, log.tenant_key, log.logged_at INTO oldest FROM pgrec.change_log log
  WHERE log.model_id = take_log_rows.model_id AND log.logged_at <= high_water_mark
    AND (include_oversized OR NOT log.is_oversized)
  ORDER BY log.logged_at LIMIT 1;
  IF NOT FOUND THEN
    RETURN NULL;
  END IF;
  WITH candidates AS (
    -- Each branch has its own index.
    (SELECT log.ctid AS row_id, log.watch_id, log.keys FROM pgrec.change_log log
     WHERE oldest.tenant_key IS NULL AND log.model_id = take_log_rows.model_id AND log.tenant_key IS NULL
       AND log.logged_at BETWEEN oldest.logged_at AND high_water_mark AND (include_oversized OR NOT log.is_oversized)
     ORDER BY log.logged_at LIMIT max_keys)
    UNION ALL
    (SELECT log.ctid, log.watch_id, log.keys FROM pgrec.change_log log
     WHERE log.model_id = take_log_rows.model_id AND log.tenant_key = oldest.tenant_key
       AND (include_oversized OR NOT log.is_oversized)
     LIMIT max_keys)
  ), deleted AS (
    DELETE FROM pgrec.change_log log WHERE log.ctid = ANY (ARRAY(
      SELECT row_id
      FROM (SELECT row_id, sum(cardinality(keys)) OVER (ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS preceding_count
            FROM candidates WHERE watch_id IS NOT DISTINCT FROM oldest.watch_id) counted
      WHERE coalesce(preceding_count, 0) < max_keys))
    RETURNING log
  )
  SELECT array_agg(deleted.log) INTO log_rows FROM deleted;
  RETURN log_rows;
END $$;

-- Puts back the entries of log_rows whose keys are not in applied_keys, in their old position. Commits skip those in
-- oversized_keys from then on.
CREATE OR REPLACE FUNCTION _pgrec.requeue_log_rows(
  log_rows pgrec.change_log[], applied_keys text[], oversized_keys text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO pgrec.change_log (model_id, logged_at, watch_id, tenant_key, keys, item_keys, is_oversized)
  SELECT log.model_id, log.logged_at, log.watch_id, log.tenant_key, remaining.*
  FROM unnest(log_rows) log, LATERAL (
    SELECT array_agg(key), CASE WHEN count(item_key) > 0 THEN array_agg(item_key) END,
           coalesce(key = ANY (oversized_keys), false)
    FROM unnest(log.keys, log.item_keys) change(key, item_key) WHERE key <> ALL (applied_keys) GROUP BY 3) remaining;
END $$;

-- Replaces watched rows in the log by the users that they affect.
CREATE OR REPLACE FUNCTION _pgrec.resolve_watched_rows(
  model _pgrec.model, log_rows pgrec.change_log[], changed_rows text[], max_work int)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  max_users constant int := CASE WHEN max_work IS NOT NULL THEN greatest(max_work, _pgrec.get_max_user_work()) END;
  traced constant record := _pgrec.trace_watched_rows(model, log_rows[1].watch_id, changed_rows, max_users);
BEGIN
  IF traced.user_keys IS NULL THEN
    PERFORM _pgrec.start_resync(model, is_exact => true);
  ELSIF cardinality(traced.user_keys) = max_users THEN
    PERFORM _pgrec.requeue_log_rows(log_rows, '{}', changed_rows);
  ELSE
    PERFORM _pgrec.log_changes(model.id, traced.user_keys, traced.tenant_keys, log_rows[1].logged_at);
  END IF;
END $$;

-- Processes the oldest log rows, for about max_users users. Returns false if it could do nothing.
CREATE OR REPLACE FUNCTION _pgrec.apply_change_batch(
  model _pgrec.model, max_users int, high_water_mark timestamptz, max_work int)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  log_rows constant pgrec.change_log[] :=
    _pgrec.take_log_rows(model.id, max_users, high_water_mark, include_oversized => max_work IS NULL);
  changes record;
  dirty record;
  outcome record;
BEGIN
  IF log_rows IS NULL THEN
    RETURN _pgrec.advance_resync(model, max_users, high_water_mark, is_commit => max_work IS NOT NULL);
  END IF;
  SELECT array_agg(key) AS keys, array_agg(item_key) AS item_keys, bool_or(key IS NULL) AS has_marker INTO changes
  FROM unnest(log_rows) log LEFT JOIN LATERAL unnest(log.keys, log.item_keys) change(key, item_key) ON true;
  IF changes.has_marker THEN
    PERFORM _pgrec.start_resync(model, is_exact => true);  -- it covers the other rows taken
    RETURN true;
  ELSIF log_rows[1].watch_id IS NOT NULL THEN
    PERFORM _pgrec.resolve_watched_rows(model, log_rows, changes.keys, max_work);
    RETURN true;
  END IF;

  model := _pgrec.scope_to_tenant(model, log_rows[1].tenant_key);
  dirty := _pgrec.find_dirty_users(model, changes.keys, changes.item_keys);
  IF max_work IS NULL THEN
    PERFORM _pgrec.store_delta(model, dirty.user_keys, _pgrec.reread_users(model, dirty.user_keys, dirty.scopes));
    RETURN true;
  END IF;
  outcome := _pgrec.apply_users_within_budget(model, dirty.user_keys[:max_users], dirty.scopes, max_work);
  IF cardinality(outcome.applied_keys) < cardinality(dirty.user_keys) THEN
    PERFORM _pgrec.requeue_log_rows(
      log_rows, _pgrec.list_settled_keys(model, dirty.user_keys, outcome.applied_keys), outcome.oversized_keys);
  END IF;
  RETURN outcome.applied_keys <> '{}' OR outcome.oversized_keys IS NOT NULL;
END $$;

-- Returns those of applied_keys whose log entries may go: a key's canonical spelling must have been applied too.
CREATE OR REPLACE FUNCTION _pgrec.list_settled_keys(model _pgrec.model, user_keys text[], applied_keys text[])
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(
    SELECT key
    FROM unnest(applied_keys, _pgrec.canonicalize_keys(model, 'user', applied_keys)) applied(key, canonical_key)
    WHERE canonical_key = ANY (applied_keys) OR canonical_key <> ALL (user_keys));
END $$;

-- Returns the position of the latest log row. Maintenance stops there, or continuous writes would keep it running.
CREATE OR REPLACE FUNCTION _pgrec.get_high_water_mark(model_id int)
RETURNS timestamptz LANGUAGE plpgsql AS $$
BEGIN
  RETURN coalesce((SELECT max(log.logged_at) FROM pgrec.change_log log
                   WHERE log.model_id = get_high_water_mark.model_id),
                  clock_timestamp());
END $$;

-- Applies the backlog in batches that grow to fit the time left, and at least one. Returns true if it finished.
CREATE OR REPLACE FUNCTION _pgrec.apply_changes(model _pgrec.model, deadline timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  max_batch_size constant int := 8192;
  notice_interval constant interval := '5 seconds';
  high_water_mark constant timestamptz := _pgrec.get_high_water_mark(model.id);
  batch_size int := CASE WHEN deadline = 'infinity' THEN 1024 ELSE 128 END;
  next_notice_at timestamptz := clock_timestamp() + notice_interval;
  started_at timestamptz;
  has_log_rows boolean;
BEGIN
  LOOP
    started_at := clock_timestamp();
    has_log_rows := EXISTS (SELECT FROM pgrec.change_log log
                            WHERE log.model_id = model.id AND log.logged_at <= high_water_mark);
    IF NOT _pgrec.apply_change_batch(model, batch_size, high_water_mark, NULL) THEN
      RETURN true;
    END IF;
    -- A step of a resync only logs users, so it says nothing about the cost of a batch.
    CONTINUE WHEN NOT has_log_rows AND clock_timestamp() < deadline;
    IF clock_timestamp() >= deadline THEN
      RETURN NOT _pgrec.has_unapplied_changes(model.id, high_water_mark);
    END IF;
    batch_size := _pgrec.compute_next_batch_size(batch_size, started_at, deadline, max_batch_size);
    IF clock_timestamp() > next_notice_at THEN
      RAISE NOTICE 'reading %: about % users left', model.source, _pgrec.count_backlog(model.id);
      next_notice_at := clock_timestamp() + notice_interval;
    END IF;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.has_unapplied_changes(model_id int, high_water_mark timestamptz)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN NOT EXISTS (SELECT FROM pgrec.sync_state state WHERE state.model_id = has_unapplied_changes.model_id
                     AND state.resync_phase IS NULL AND state.last_error IS NULL)
      OR EXISTS (SELECT FROM pgrec.change_log log
                 WHERE log.model_id = has_unapplied_changes.model_id AND log.logged_at <= high_water_mark);
END $$;
