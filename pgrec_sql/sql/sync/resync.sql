-- A full resync logs every user, a page at a time: first the stored users, who may have left the source, and then the
-- source's other users. Its cursor is in pgrec.sync_state. All of it needs the sync lock.

-- Starts a resync, or starts it again. While an exact one lasts, live reads reread the whole source; otherwise they
-- serve the stored likes. Commits do not advance a deferred one.
CREATE OR REPLACE FUNCTION _pgrec.start_resync(model _pgrec.model, is_exact boolean, is_deferred boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO pgrec.sync_state AS state (model_id, resync_phase, is_resync_exact, is_resync_deferred)
  VALUES (model.id, 'stored', is_exact, is_deferred)
  ON CONFLICT (model_id) DO UPDATE
  SET resync_phase = 'stored', resync_tenant_key = NULL, resync_user_id = 0, resync_user_key = NULL,
      resync_user_count = 0, is_resync_exact = state.is_resync_exact OR is_exact,
      is_resync_deferred = state.is_resync_deferred OR is_deferred;
END $$;

-- Creates a missing state row, as after a schema-only restore. Nothing stored can be trusted then.
CREATE OR REPLACE FUNCTION _pgrec.ensure_sync_state(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM pgrec.sync_state state WHERE state.model_id = model.id) THEN
    PERFORM _pgrec.start_resync(model, is_exact => true), _pgrec.record_source_state(model);
  END IF;
END $$;

-- Logs the next max_users stored users, and returns the advanced cursor.
CREATE OR REPLACE FUNCTION _pgrec.log_next_stored_users(
  model _pgrec.model, state pgrec.sync_state, max_users int, logged_at timestamptz)
RETURNS pgrec.sync_state LANGUAGE plpgsql AS $$
DECLARE
  last_id int;
  user_keys text[];
BEGIN
  model := _pgrec.scope_to_tenant(model, state.resync_tenant_key);
  last_id := least(state.resync_user_id + max_users, _pgrec.get_last_id(model.dataset_id, 'user'));
  user_keys := array_remove(
    _pgrec.decode_ids(model.dataset_id, 'user', ARRAY(SELECT generate_series(state.resync_user_id + 1, last_id)), NULL),
    NULL);
  IF state.resync_user_id = 0 THEN
    -- Users who are set aside may have neither a stored key nor any rows left.
    user_keys := user_keys || ARRAY(SELECT entry.user_key FROM pgrec.set_aside entry
                                    WHERE entry.dataset_id = model.dataset_id);
  END IF;
  PERFORM _pgrec.log_users(model, user_keys, logged_at);
  state.resync_user_count := state.resync_user_count + cardinality(user_keys);
  IF last_id = state.resync_user_id + max_users THEN
    state.resync_user_id := last_id;
    RETURN state;
  END IF;
  state.resync_user_id := 0;
  state.resync_tenant_key := (
    SELECT min(dataset.tenant_key) FROM pgrec.datasets dataset
    WHERE dataset.model_id = model.id AND (dataset.tenant_key > model.tenant_key OR model.tenant_key IS NULL));
  IF state.resync_tenant_key IS NULL THEN
    state.resync_phase := 'source';
  END IF;
  RETURN state;
END $$;

-- Logs the users in the source's next max_rows rows that have no stored key, and returns the advanced cursor.
CREATE OR REPLACE FUNCTION _pgrec.log_next_source_users(
  model _pgrec.model, state pgrec.sync_state, max_rows int, logged_at timestamptz)
RETURNS pgrec.sync_state LANGUAGE plpgsql AS $$
DECLARE
  page record;
BEGIN
  model.tenant_key := state.resync_tenant_key;
  page := _pgrec.list_next_source_users(model, state.resync_user_key, max_rows);
  PERFORM _pgrec.log_changes(model.id, array_agg(user_key), array_agg(tenant_key), logged_at)
  FROM unnest(page.user_keys, page.tenant_keys) listed(user_key, tenant_key)
  WHERE (model.tenant_column IS NULL OR octet_length(tenant_key) <= _pgrec.get_max_key_bytes())
    AND NOT EXISTS (
      -- A subquery in its argument would stop scan_dictionary from being inlined, and it would return every key.
      SELECT FROM (SELECT CASE WHEN tenant_key IS NULL THEN model.dataset_id ELSE (
                     SELECT dataset.dataset_id FROM pgrec.datasets dataset
                     WHERE dataset.model_id = model.id AND dataset.tenant_key = listed.tenant_key COLLATE "C") END AS id
                   OFFSET 0) dataset,
                  LATERAL (SELECT FROM _pgrec.scan_dictionary(dataset.id, 'user') stored
                           WHERE stored.key COLLATE "C" = user_key OFFSET 0) found OFFSET 0);
  IF NOT page.is_last_page THEN
    state.resync_user_key := page.last_user_key;
    RETURN state;
  END IF;
  state.resync_user_key := NULL;
  state.resync_tenant_key :=
    CASE WHEN model.indexed_by_tenant THEN _pgrec.find_next_source_tenant(model, state.resync_tenant_key) END;
  IF state.resync_tenant_key IS NULL THEN
    state.resync_phase := NULL;
  END IF;
  RETURN state;
END $$;

-- Logs about max_users more users. Returns false if there is no resync that this caller may advance.
CREATE OR REPLACE FUNCTION _pgrec.advance_resync(
  model _pgrec.model, max_users int, logged_at timestamptz, is_commit boolean)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  rows_per_user constant int := 32;
  state pgrec.sync_state;
BEGIN
  SELECT * INTO state FROM pgrec.sync_state stored WHERE stored.model_id = model.id;
  -- A page of a view's users may cost a scan of the whole view.
  IF state.resync_phase IS NULL OR is_commit AND (
       state.is_resync_deferred
       OR state.resync_phase = 'source' AND _pgrec.get_relation_kind(model.source::regclass) = 'v')
  THEN
    RETURN false;
  END IF;
  state := CASE state.resync_phase WHEN 'stored' THEN _pgrec.log_next_stored_users(model, state, max_users, logged_at)
                ELSE _pgrec.log_next_source_users(model, state, rows_per_user * max_users, logged_at) END;
  PERFORM _pgrec.save_resync_cursor(state);
  RETURN true;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.save_resync_cursor(state pgrec.sync_state)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE pgrec.sync_state stored
  SET resync_phase = state.resync_phase, resync_tenant_key = state.resync_tenant_key,
      resync_user_id = coalesce(state.resync_user_id, 0), resync_user_key = state.resync_user_key,
      resync_user_count = CASE WHEN state.resync_phase IS NULL THEN 0 ELSE state.resync_user_count END,
      is_resync_exact = stored.is_resync_exact AND state.resync_phase IS NOT NULL,
      is_resync_deferred = stored.is_resync_deferred AND state.resync_phase IS NOT NULL
  WHERE stored.model_id = state.model_id;
END $$;
