-- Brings a model's stored interactions up to date, outside the application's commits.

-- Returns the users whose vectors the clock has outdated: see compute_expiry_time.
CREATE OR REPLACE FUNCTION _pgrec.list_expired_users(model _pgrec.model)
RETURNS TABLE (tenant_key text, user_key text) LANGUAGE sql STABLE AS $$
  SELECT dataset.tenant_key, (SELECT stored.key FROM pgrec.keys stored
                              WHERE stored.id = expired.id AND stored.dataset_id = dataset.dataset_id
                                AND stored.entity = 'user')
  FROM pgrec.datasets dataset, LATERAL (
    SELECT vector.id FROM pgrec.user_vectors vector
    WHERE vector.dataset_id = dataset.dataset_id AND vector.expiry_time < _pgrec.get_expiry_cutoff(model.max_age)
    OFFSET 0) expired
  WHERE dataset.model_id = model.id AND _pgrec.has_clock_times(model)
$$;

-- Whether so little is stored, against the backlog, that loading the whole source is quicker than applying it.
CREATE OR REPLACE FUNCTION _pgrec.should_load_source(model _pgrec.model)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  -- Loading a stored user again, or this many stored rows, must be outweighed by the backlog's users.
  backlog_per_stored_user constant int := 4;
  stored_rows_per_backlog_user constant int := 8;
BEGIN
  RETURN _pgrec.has_backlog(model.id) AND NOT _pgrec.reads_distributed_table(to_regclass(model.source))
    AND _pgrec.count_backlog(model.id) >= (
      SELECT coalesce(backlog_per_stored_user * sum(dataset.user_count)
                      + sum(greatest(dataset.like_count, dataset.rating_count)) / stored_rows_per_backlog_user, 0)
      FROM pgrec.datasets dataset WHERE dataset.model_id = model.id);
END $$;

-- Applies the backlog and any resync. Needs the sync lock.
CREATE OR REPLACE FUNCTION _pgrec.apply_backlog(model _pgrec.model, deadline timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  is_finished boolean;
BEGIN
  IF EXISTS (SELECT FROM pgrec.sync_state state WHERE state.model_id = model.id AND state.resync_phase = 'stored'
             AND state.resync_user_count = 0) THEN
    PERFORM _pgrec.rehash_keys(dataset, entity)
    FROM _pgrec.list_datasets(model) dataset, unnest('{item,user}'::pgrec.entity_type[]) entity
    WHERE _pgrec.has_equivalent_spellings(model, entity);
  END IF;
  IF deadline = 'infinity' AND _pgrec.should_load_source(model) THEN
    PERFORM _pgrec.load_source(model);
  END IF;
  UPDATE pgrec.sync_state state SET last_error = NULL WHERE state.model_id = model.id AND state.last_error IS NOT NULL;
  is_finished := _pgrec.apply_changes(model, deadline);
  PERFORM _pgrec.flush_posting_index();
  RETURN is_finished;
END $$;

-- Syncs all of the model's datasets, and returns true if it finished by the deadline. With may_start_resync, a source
-- that needs it is read again in full. The sync lock lasts until the transaction ends and stops commits from applying
-- changes, so it is taken only if there is work, and commits first get commit_wait in which to do that work.
CREATE OR REPLACE FUNCTION _pgrec.sync_model(
  model _pgrec.model, deadline timestamptz, may_start_resync boolean, commit_wait interval DEFAULT '0')
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  poll_seconds constant float8 := 0.005;
  high_water_mark constant timestamptz := _pgrec.get_high_water_mark(model.id);
  wait_until constant timestamptz :=
    least(deadline, clock_timestamp() + CASE model.freshness WHEN 'immediate' THEN commit_wait ELSE '0' END);
  must_resync constant boolean := may_start_resync AND _pgrec.needs_periodic_resync(model);
BEGIN
  IF _pgrec.is_replicated() THEN
    RETURN true;
  END IF;
  IF NOT must_resync AND _pgrec.compare_source_state(model) = 'same'
     AND NOT EXISTS (SELECT FROM _pgrec.list_expired_users(model)) THEN
    LOOP
      IF NOT _pgrec.has_unapplied_changes(model.id, high_water_mark) THEN
        RETURN true;
      END IF;
      EXIT WHEN clock_timestamp() >= wait_until;
      PERFORM pg_sleep(poll_seconds);
    END LOOP;
  END IF;
  IF NOT _pgrec.lock_model(model.id, 'sync', deadline) THEN
    RETURN false;
  END IF;
  model := _pgrec.get_model(model.id);
  PERFORM _pgrec.ensure_sync_state(model), _pgrec.reconcile_source_state(model);
  IF must_resync THEN
    PERFORM _pgrec.start_resync(model, is_exact => false);
  END IF;
  PERFORM _pgrec.log_changes(model.id, array_agg(user_key), array_agg(tenant_key), high_water_mark)
  FROM (SELECT * FROM _pgrec.list_expired_users(model)
        -- An earlier call may have logged them and run out of time.
        EXCEPT SELECT log.tenant_key, unnest(log.keys) FROM pgrec.change_log log
               WHERE log.model_id = model.id AND log.item_keys IS NULL AND log.watch_id IS NULL) expired;
  RETURN _pgrec.apply_backlog(model, deadline);
END $$;

-- Reads the whole source again: now, or without fill in later refreshes.
CREATE OR REPLACE FUNCTION _pgrec.resync_model(model _pgrec.model, fill boolean)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.lock_model(model.id, 'sync');
  -- A caller who chose fill => false must not get the whole read from a later call that did not repeat it.
  fill := fill AND NOT EXISTS (SELECT FROM pgrec.sync_state state
                               WHERE state.model_id = model.id AND state.is_resync_deferred AND state.is_resync_exact);
  PERFORM _pgrec.record_source_state(model), _pgrec.start_resync(model, is_exact => true, is_deferred => NOT fill);
  IF fill THEN
    PERFORM _pgrec.apply_backlog(model, 'infinity');
  END IF;
END $$;

-- Drains the log after a subscription's initial copy, which no later commit might follow. No application waits for it.
CREATE OR REPLACE FUNCTION _pgrec.sync_after_initial_copy(model_id int)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM _pgrec.sync_model(_pgrec.get_model(model_id), 'infinity', may_start_resync => false);
EXCEPTION WHEN OTHERS THEN
  PERFORM _pgrec.record_commit_error(model_id, SQLERRM, '0');
END $$;
