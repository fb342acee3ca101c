-- The backlog as reads see it. Nothing here writes, so it works on a standby.

CREATE OR REPLACE FUNCTION _pgrec.list_all_users(model _pgrec.model)
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(
    SELECT key
    FROM unnest(_pgrec.decode_ids(model.dataset_id, 'user', _pgrec.list_ids(model.dataset_id, 'user'), NULL)) key
    WHERE key IS NOT NULL
    UNION SELECT entry.user_key FROM pgrec.set_aside entry WHERE entry.dataset_id = model.dataset_id
    UNION SELECT unnest(_pgrec.canonicalize_keys(model, 'user', _pgrec.list_source_users(model))));
END $$;

-- Returns the dirty users of the model's tenant, and their scopes. user_keys is NULL if every user is dirty.
CREATE OR REPLACE FUNCTION _pgrec.find_backlog_users(model _pgrec.model, OUT user_keys text[], OUT scopes jsonb)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  changes record;
  traced record;
  changed_user_keys text[];
  changed_item_keys text[];
BEGIN
  -- A missing state row is a resync that has not started.
  IF NOT EXISTS (SELECT FROM pgrec.sync_state state WHERE state.model_id = model.id AND NOT state.is_resync_exact) THEN
    RETURN;
  END IF;
  user_keys := '{}';
  -- Watched rows come last, so that the unequal lengths leave their users without item keys.
  FOR changes IN
    SELECT log.watch_id, array_agg(change.key) AS keys, array_agg(change.item_key) AS item_keys,
           bool_or(log.keys IS NULL) AS has_marker
    FROM pgrec.change_log log LEFT JOIN LATERAL unnest(log.keys, log.item_keys) change(key, item_key) ON true
    WHERE log.model_id = model.id AND (log.tenant_key IS NULL OR log.tenant_key = model.tenant_key)
    GROUP BY log.watch_id ORDER BY log.watch_id NULLS FIRST
  LOOP
    IF changes.has_marker THEN
      user_keys := NULL;
      RETURN;
    ELSIF changes.watch_id IS NULL THEN
      changed_user_keys := changes.keys;
      changed_item_keys := changes.item_keys;
    ELSE
      traced := _pgrec.trace_watched_rows(model, changes.watch_id, changes.keys, NULL);
      IF traced.user_keys IS NULL THEN
        user_keys := NULL;
        RETURN;
      END IF;
      changed_user_keys := changed_user_keys || ARRAY(
        SELECT user_key FROM unnest(traced.user_keys, traced.tenant_keys) affected(user_key, tenant_key)
        WHERE tenant_key IS NOT DISTINCT FROM model.tenant_key);
    END IF;
  END LOOP;
  IF cardinality(changed_user_keys) > 0 THEN
    SELECT * INTO user_keys, scopes FROM _pgrec.find_dirty_users(model, changed_user_keys, changed_item_keys);
  END IF;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.is_resyncing(model_id int)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN NOT EXISTS (SELECT FROM pgrec.sync_state state
                     WHERE state.model_id = is_resyncing.model_id AND state.resync_phase IS NULL);
END $$;

-- Returns a row if the model has no logged change and no resync. It is inlined into like_user_ids' fast path.
CREATE OR REPLACE FUNCTION _pgrec.scan_synced_state(model_id int)
RETURNS SETOF boolean LANGUAGE sql STABLE AS $$
  SELECT true FROM pgrec.sync_state state
  WHERE state.model_id = scan_synced_state.model_id AND state.resync_phase IS NULL
    AND NOT EXISTS (SELECT FROM pgrec.change_log log WHERE log.model_id = scan_synced_state.model_id)
$$;

-- Whether an immediate model's stored state may differ from the source. It is a cheap test before the costlier ones.
CREATE OR REPLACE FUNCTION _pgrec.has_backlog(model_id int)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN NOT EXISTS (SELECT FROM _pgrec.scan_synced_state(model_id));
END $$;

-- Returns the delta that makes a live read exact for its snapshot, or NULL if none is needed. With only_user_keys,
-- it covers those users alone.
CREATE OR REPLACE FUNCTION _pgrec.get_pending_delta(model _pgrec.model, only_user_keys text[] DEFAULT NULL)
RETURNS _pgrec.delta LANGUAGE plpgsql STABLE AS $$
DECLARE
  dirty record;
BEGIN
  IF model.freshness <> 'immediate' OR model.dataset_id < 0 OR NOT _pgrec.has_backlog(model.id) THEN
    RETURN NULL;
  END IF;
  dirty := _pgrec.find_backlog_users(model);
  IF only_user_keys IS NOT NULL THEN
    dirty.user_keys := ARRAY(SELECT unnest(array_remove(only_user_keys, NULL))
                             INTERSECT SELECT unnest(coalesce(dirty.user_keys, only_user_keys)));
  END IF;
  IF dirty.user_keys = '{}' THEN
    RETURN NULL;
  END IF;
  RETURN _pgrec.reread_users(model, coalesce(dirty.user_keys, _pgrec.list_all_users(model)), dirty.scopes);
END $$;

-- Returns the model scoped to each dataset for which get_pending_delta may return a delta, new tenants included.
CREATE OR REPLACE FUNCTION _pgrec.list_pending_datasets(model _pgrec.model)
RETURNS SETOF _pgrec.model LANGUAGE plpgsql STABLE AS $$
DECLARE
  tenant_keys text[];
  pending_tenant_key text;
BEGIN
  IF model.freshness <> 'immediate' OR NOT _pgrec.has_backlog(model.id) THEN
    RETURN;
  ELSIF model.tenant_column IS NULL THEN
    RETURN NEXT model;
    RETURN;
  END IF;
  tenant_keys := ARRAY(SELECT DISTINCT log.tenant_key FROM pgrec.change_log log WHERE log.model_id = model.id);
  -- A resync, a marker or a watched row may concern any tenant.
  IF array_position(tenant_keys, NULL) IS NOT NULL OR _pgrec.is_resyncing(model.id) THEN
    tenant_keys := ARRAY(SELECT dataset.tenant_key FROM _pgrec.list_datasets(model) dataset
                         UNION SELECT _pgrec.list_source_tenants(model));
  END IF;
  FOREACH pending_tenant_key IN ARRAY tenant_keys LOOP
    RETURN NEXT _pgrec.scope_to_tenant(model, pending_tenant_key);
  END LOOP;
END $$;

-- Whether the log proves that a user's stored vector is current. Only a short log is searched.
CREATE OR REPLACE FUNCTION _pgrec.is_user_synced(model _pgrec.model, user_key text)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  max_log_rows constant int := 64;
BEGIN
  RETURN model.freshness <> 'manual' AND NOT _pgrec.has_equivalent_spellings(model, 'user') AND (
    SELECT count(*) < max_log_rows
       AND bool_or(watch_id IS NOT NULL OR keys IS NULL OR user_key = ANY (keys)) IS NOT TRUE
       AND EXISTS (SELECT FROM pgrec.sync_state state WHERE state.model_id = model.id AND state.resync_phase IS NULL)
    FROM (SELECT log.watch_id, log.keys FROM pgrec.change_log log WHERE log.model_id = model.id
          LIMIT max_log_rows) logged);
END $$;

-- Returns one user's vector as the source has it now, whatever the freshness and other users' backlog. An item with no
-- stored key gets an id above last_item_id. A bot has item_ids only, and an unknown user has no items.
CREATE OR REPLACE FUNCTION _pgrec.get_current_user_vector(model _pgrec.model, user_key text)
RETURNS _pgrec.user_vector LANGUAGE plpgsql STABLE AS $$
DECLARE
  user_id constant int :=
    (SELECT stored.id FROM _pgrec.scan_dictionary(model.dataset_id, 'user') stored
     WHERE stored.key COLLATE "C" = user_key);
  users _pgrec.user_rows[];
  row_item_ids int[];
  vector _pgrec.user_vector;
  seen_ids int[];
BEGIN
  IF model.dataset_id < 0 OR user_key IS NULL OR _pgrec.is_user_synced(model, user_key) THEN
    vector := _pgrec.get_stored_user_vector(model.dataset_id, user_id);
    -- A user with no stored items may be a bot.
    IF model.dataset_id < 0 OR user_key IS NULL OR vector.item_ids <> '{}' THEN
      RETURN vector;
    END IF;
  END IF;
  users := _pgrec.read_source(model, ARRAY[user_key], NULL);
  row_item_ids := (_pgrec.assign_item_ids(model, users[:1], _pgrec.get_last_id(model.dataset_id, 'item'))).row_item_ids;
  vector := _pgrec.build_user_vector(users[1], row_item_ids, model.max_age, _pgrec.get_clock_time(model));
  seen_ids := vector.item_ids;
  vector := CASE WHEN cardinality(seen_ids) BETWEEN 1 AND model.max_user_items THEN _pgrec.classify_items(model, vector)
                 ELSE _pgrec.get_stored_user_vector(model.dataset_id, NULL) END;
  vector.item_ids := seen_ids;
  vector.id := user_id;
  RETURN vector;
END $$;

-- Returns about how many users have changes that are not stored. It reads none of the application's tables.
CREATE OR REPLACE FUNCTION _pgrec.count_backlog(model_id int)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
  logged record;
BEGIN
  SELECT count(*) FILTER (WHERE key IS NOT NULL) AS user_count, bool_or(key IS NULL) AS has_marker INTO logged
  FROM (SELECT DISTINCT log.tenant_key, change.key COLLATE "C" AS key
        FROM pgrec.change_log log LEFT JOIN LATERAL unnest(log.keys) change(key) ON true
        WHERE log.model_id = count_backlog.model_id) users;
  IF logged.has_marker OR _pgrec.is_resyncing(model_id) THEN
    RETURN logged.user_count + (
      SELECT greatest(sum(dataset.user_count) - max(state.resync_user_count), 1)
      FROM pgrec.datasets dataset LEFT JOIN pgrec.sync_state state ON state.model_id = dataset.model_id
      WHERE dataset.model_id = count_backlog.model_id);
  END IF;
  RETURN logged.user_count;
END $$;

-- Whether there is a backlog that later commits will not drain.
CREATE OR REPLACE FUNCTION _pgrec.needs_refresh(model _pgrec.model)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  -- Commits drain about this many users each.
  max_routine_backlog constant int := 100;
BEGIN
  RETURN _pgrec.is_resyncing(model.id)
    OR _pgrec.count_backlog(model.id) > CASE model.freshness WHEN 'immediate' THEN max_routine_backlog ELSE 0 END
    OR EXISTS (SELECT FROM pgrec.change_log log WHERE log.model_id = model.id
               AND (log.is_oversized OR log.keys IS NULL OR log.logged_at < now() - interval '1 minute'));
END $$;
