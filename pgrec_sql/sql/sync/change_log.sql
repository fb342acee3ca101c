-- The change log: what triggers append, and which users its rows make dirty. A row is one of:
--   user rows      keys are users of one tenant, and item_keys the item that changed for each; NULL is any item
--   watched rows   watch_id is set, and keys are changed rows of that watch's table, as JSON
--   resync marker  keys is NULL: any user may have changed

-- Returns the number of changed items above which it is quicker to read all of a user's rows.
CREATE OR REPLACE FUNCTION _pgrec.get_max_scope_size()
RETURNS int LANGUAGE sql IMMUTABLE
RETURN 32;

-- Appends keys in rows of bounded size, so that a batch can end between them. A user's entries are adjacent.
CREATE OR REPLACE FUNCTION _pgrec.log_changes(
  model_id int, keys text[], tenant_keys text[], logged_at timestamptz, item_keys text[] DEFAULT NULL,
  watch_id int DEFAULT NULL, applies_at_commit boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  keys_per_row constant int := 64;
BEGIN
  INSERT INTO pgrec.change_log (model_id, logged_at, watch_id, tenant_key, keys, item_keys, applies_at_commit)
  SELECT model_id, logged_at, watch_id, tenant_key, array_agg(key),
         CASE WHEN count(item_key) > 0 THEN array_agg(item_key) END, applies_at_commit
  FROM (SELECT *, (row_number() OVER (PARTITION BY tenant_key) - 1) / keys_per_row AS row_index
        FROM (SELECT tenant_key COLLATE "C", key COLLATE "C",
                     unnest(CASE WHEN count(*) <= _pgrec.get_max_scope_size() THEN array_agg(item_key)
                                 ELSE '{NULL}' END) AS item_key
              FROM unnest(keys, item_keys, tenant_keys) change(key, item_key, tenant_key)
              GROUP BY 1, 2 ORDER BY 1, 2) entries) numbered
  GROUP BY tenant_key, row_index;
END $$;

-- Appends users of the model's tenant, all of whose rows are to be read again.
CREATE OR REPLACE FUNCTION _pgrec.log_users(model _pgrec.model, user_keys text[], logged_at timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF cardinality(user_keys) > 0 THEN
    PERFORM _pgrec.log_changes(
      model.id, user_keys, array_fill(model.tenant_key, ARRAY[cardinality(user_keys)]), logged_at);
  END IF;
END $$;

-- Returns the users that some watched rows affect, at most max_users of them; NULL if the watch's query fails.
-- This is not done in the trigger, where it would read, lock and race with other tables.
CREATE OR REPLACE FUNCTION _pgrec.trace_watched_rows(
  model _pgrec.model, watch_id int, changed_rows text[], max_users int, OUT user_keys text[], OUT tenant_keys text[])
LANGUAGE plpgsql STABLE AS $$
BEGIN
  EXECUTE format('SELECT * FROM %s($1, $2)', _pgrec.get_generated_name(model.id, 'trace_' || watch_id))
  INTO user_keys, tenant_keys USING changed_rows, max_users;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR raise_exception OR cardinality_violation THEN
  user_keys := NULL;
END $$;

-- Returns the distinct users in aligned arrays of changes, and scopes for those of whom only a few items need reading.
-- A scope needs a complete stored vector to be spliced into.
CREATE OR REPLACE FUNCTION _pgrec.find_dirty_users(
  model _pgrec.model, changed_user_keys text[], changed_item_keys text[], OUT user_keys text[], OUT scopes jsonb)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF _pgrec.has_equivalent_spellings(model, 'user') OR _pgrec.has_equivalent_spellings(model, 'item') THEN
    -- Both spellings, so that a duplicate key from before the column's collation changed is emptied.
    changed_user_keys := changed_user_keys || _pgrec.canonicalize_keys(model, 'user', changed_user_keys);
    changed_item_keys := NULL;
  END IF;
  SELECT coalesce(array_agg(user_key), '{}'), jsonb_object_agg(user_key, item_keys) FILTER (
           WHERE is_scoped AND EXISTS (
             SELECT FROM pgrec.user_vectors vector
             WHERE vector.dataset_id = model.dataset_id AND vector.id = (
               SELECT stored.id FROM _pgrec.scan_dictionary(model.dataset_id, 'user') stored
               WHERE stored.key COLLATE "C" = dirty.user_key) OFFSET 0))
  INTO user_keys, scopes
  FROM (SELECT user_key, array_agg(item_key) AS item_keys,
               count(item_key) = count(*) AND count(*) <= _pgrec.get_max_scope_size() AS is_scoped
        FROM (SELECT unnest(changed_user_keys) COLLATE "C" AS user_key, unnest(changed_item_keys) AS item_key) changes
        GROUP BY user_key) dirty;
  IF scopes IS NOT NULL AND EXISTS (SELECT FROM pgrec.set_aside entry WHERE entry.dataset_id = model.dataset_id) THEN
    scopes := scopes - ARRAY(SELECT entry.user_key FROM pgrec.set_aside entry
                             WHERE entry.dataset_id = model.dataset_id
                               AND entry.key_hash = ANY (ARRAY(SELECT _pgrec.hash_key(unnest(user_keys)))));
  END IF;
END $$;

-- Whether pgrec's own tables arrive by logical replication. The publisher then maintains them, and a local write to
-- them would conflict with its.
CREATE OR REPLACE FUNCTION _pgrec.is_replicated()
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN EXISTS (SELECT FROM pg_catalog.pg_subscription_rel subscribed
                 JOIN pg_catalog.pg_subscription subscription ON subscription.oid = subscribed.srsubid
                 WHERE subscribed.srrelid = 'pgrec.change_log'::regclass AND subscription.subenabled);
END $$;
