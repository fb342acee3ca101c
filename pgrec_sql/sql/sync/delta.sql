-- The difference between some users' source rows and their stored vectors. Maintenance stores it, and a live read
-- applies it in memory, so that the two cannot disagree.

-- Returns these users' rows under their canonical keys. scopes maps a user key to the only item keys to read.
CREATE OR REPLACE FUNCTION _pgrec.read_source(model _pgrec.model, user_keys text[], scopes jsonb)
RETURNS _pgrec.user_rows[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN _pgrec.canonicalize_rows(model, _pgrec.fetch_user_rows(model, user_keys, scopes));
END $$;

-- Returns now in Unix seconds, or NULL for a model without clock times.
CREATE OR REPLACE FUNCTION _pgrec.get_clock_time(model _pgrec.model)
RETURNS float8 LANGUAGE sql AS $$
  SELECT CASE WHEN _pgrec.has_clock_times(model) THEN date_part('epoch', clock_timestamp()) END
$$;

-- Fills the fields of vector that describe its difference from stored. Entries outside scope_ids are known to be
-- equal. changed_ids is NULL if the two are the same.
CREATE OR REPLACE FUNCTION _pgrec.diff_user_vector(
  stored _pgrec.user_vector, vector _pgrec.user_vector, scope_ids int[])
RETURNS _pgrec.user_vector LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  candidate_ids int[];  -- in both vectors
BEGIN
  vector.previous_item_ids := stored.item_ids;
  vector.gained_ids := _pgrec.subtract_set(vector.liked_ids, stored.liked_ids);
  vector.lost_ids := _pgrec.subtract_set(stored.liked_ids, vector.liked_ids);
  vector.rating_count_change := vector.rating_count - stored.rating_count;
  vector.rating_sum_change := vector.rating_sum - stored.rating_sum;
  IF stored.item_ids = '{}' THEN
    vector.rerated_ids := vector.item_ids;
    vector.changed_ids := nullif(vector.item_ids, '{}');
    RETURN vector;
  END IF;
  vector.rerated_ids := _pgrec.subtract_set(_pgrec.union_sets(stored.item_ids, vector.item_ids),
                                            _pgrec.intersect_sets(stored.item_ids, vector.item_ids));
  vector.changed_ids := _pgrec.union_sets(vector.rerated_ids, vector.gained_ids || vector.lost_ids);
  IF vector.changed_ids = '{}'
     AND (vector.disliked_ids, vector.ratings, vector.times, vector.repeat_counts, vector.weights, vector.latest_time,
          vector.expiry_time)
         IS NOT DISTINCT FROM (stored.disliked_ids, stored.ratings, stored.times, stored.repeat_counts, stored.weights,
                               stored.latest_time, stored.expiry_time) THEN
    vector.changed_ids := NULL;
    RETURN vector;
  END IF;

  -- When times start or stop being clock times, every posting changes although the values do not.
  IF (vector.latest_time IS NULL) <> (stored.latest_time IS NULL) THEN
    vector.changed_ids := _pgrec.union_sets(vector.changed_ids, vector.item_ids);
  END IF;
  candidate_ids := _pgrec.subtract_set(
    coalesce(_pgrec.intersect_sets(scope_ids, vector.item_ids), vector.item_ids), vector.rerated_ids);
  IF candidate_ids <> '{}' THEN
    SELECT _pgrec.union_sets(vector.rerated_ids, coalesce(array_agg(item_id) FILTER (WHERE is_rerated), '{}')),
           _pgrec.union_sets(vector.changed_ids, coalesce(array_agg(item_id), '{}'))
    INTO vector.rerated_ids, vector.changed_ids
    FROM (SELECT item_id, vector.float_ratings[new] IS DISTINCT FROM stored.float_ratings[old] AS is_rerated,
                 (vector.times[new], vector.weights[new], coalesce(vector.repeat_counts[new], 1)) IS DISTINCT FROM
                 (stored.times[old], stored.weights[old], coalesce(stored.repeat_counts[old], 1)) AS is_changed
          FROM (SELECT item_id, width_bucket(item_id, vector.item_ids) AS new,
                       width_bucket(item_id, stored.item_ids) AS old
                FROM (SELECT unnest(candidate_ids) AS item_id) candidates OFFSET 0) indexes) compared
    WHERE is_rerated OR is_changed;
  END IF;
  RETURN vector;
END $$;

-- Returns the delta for user_keys. users holds all of a user's rows or, for a user in scopes, all rows of those items.
-- A user who is missing from it has no such rows.
CREATE OR REPLACE FUNCTION _pgrec.compute_delta(
  model _pgrec.model, user_keys text[], scopes jsonb, users _pgrec.user_rows[])
RETURNS _pgrec.delta LANGUAGE plpgsql STABLE AS $$
DECLARE
  clock_time constant float8 := _pgrec.get_clock_time(model);
  last_user_id constant int := _pgrec.get_last_id(model.dataset_id, 'user');
  last_item_id constant int := _pgrec.get_last_id(model.dataset_id, 'item');
  items constant record := _pgrec.assign_item_ids(model, users, last_item_id);
  row_item_ids constant int[] := items.row_item_ids;
  empty_vector constant _pgrec.user_vector := _pgrec.get_stored_user_vector(model.dataset_id, NULL);
  absent_users constant _pgrec.user_rows[] := CASE WHEN cardinality(user_keys) > 0 THEN ARRAY(
    SELECT _pgrec.build_skipped_user(absent.user_key, NULL)
    FROM (SELECT unnest(user_keys) EXCEPT SELECT given.user_key FROM unnest(users) given) absent(user_key)) END;
  dirty record;
  user_rows _pgrec.user_rows;
  stored _pgrec.user_vector;
  vector _pgrec.user_vector;
  scope_ids int[];
  -- Local arrays grow in place; appending to a field of delta would copy it each time.
  user_ids int[] := '{}';
  vectors _pgrec.user_vector[];
  new_user_keys text[];
  set_aside _pgrec.user_rows[];
BEGIN
  -- Stored users come first, by id, so that user_ids is ascending.
  FOR dirty IN
    SELECT given.user_rows,
           (SELECT _pgrec.flatten_array(row_item_ids))[row_offset + 1:row_offset + row_count] AS item_ids,
           (SELECT known.id FROM _pgrec.scan_dictionary(model.dataset_id, 'user') known
            WHERE known.key COLLATE "C" = user_key) AS user_id,
           CASE WHEN scopes ? user_key THEN ARRAY(
             SELECT known.id FROM _pgrec.scan_dictionary(model.dataset_id, 'item') known
             WHERE known.key COLLATE "C" = ANY (ARRAY(SELECT jsonb_array_elements_text(scopes -> user_key)))
           ) END AS known_scope_ids
    FROM (SELECT *, (entry.user_rows).user_key FROM _pgrec.scan_user_rows(users || absent_users) entry) given
    ORDER BY user_id
  LOOP
    stored := CASE WHEN dirty.user_id IS NULL THEN empty_vector
                   ELSE _pgrec.get_stored_user_vector(model.dataset_id, dirty.user_id) END;
    user_rows := dirty.user_rows;
    vector := _pgrec.build_user_vector(user_rows, coalesce(dirty.item_ids, '{}'), model.max_age, clock_time);
    scope_ids := _pgrec.union_sets(dirty.known_scope_ids, vector.item_ids);
    IF scope_ids IS NOT NULL THEN
      vector := _pgrec.splice_user_vector(stored, vector, scope_ids);
    END IF;
    IF cardinality(vector.item_ids) > model.max_user_items THEN
      user_rows.skip_reason := 'bot';
    END IF;
    IF user_rows.skip_reason IS NOT NULL THEN
      set_aside := array_append(set_aside, _pgrec.build_skipped_user(user_rows.user_key, user_rows.skip_reason));
    END IF;
    IF user_rows.skip_reason IN ('bot', 'unreadable') OR vector.item_ids = '{}' THEN
      vector := _pgrec.diff_user_vector(stored, empty_vector, NULL);
    ELSE
      vector := _pgrec.diff_user_vector(stored, _pgrec.classify_items(model, vector), scope_ids);
    END IF;
    CONTINUE WHEN vector.changed_ids IS NULL;
    IF dirty.user_id IS NULL THEN
      new_user_keys := array_append(new_user_keys, user_rows.user_key);
    END IF;
    vector.id := coalesce(dirty.user_id, last_user_id + cardinality(new_user_keys));
    user_ids := array_append(user_ids, vector.id);
    vectors := array_append(vectors, vector);
  END LOOP;
  RETURN ROW(user_ids, vectors, last_user_id, new_user_keys, last_item_id, items.new_item_keys, set_aside,
             _pgrec.format_equivalence(model, 'user'), _pgrec.format_equivalence(model, 'item'))::_pgrec.delta;
END $$;

-- Returns those of user_keys that are set aside as bots.
CREATE OR REPLACE FUNCTION _pgrec.find_known_bots(model _pgrec.model, user_keys text[])
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(SELECT entry.user_key FROM pgrec.set_aside entry
               WHERE entry.dataset_id = model.dataset_id AND entry.problem = 'bot'
                 AND entry.key_hash = ANY (ARRAY(SELECT _pgrec.hash_key(unnest(user_keys)))));
END $$;

-- Reads these users from the source and returns their delta. Of a user who is still a bot, only a sample is read.
CREATE OR REPLACE FUNCTION _pgrec.reread_users(model _pgrec.model, user_keys text[], scopes jsonb DEFAULT NULL)
RETURNS _pgrec.delta LANGUAGE plpgsql STABLE AS $$
DECLARE
  keys_to_read text[] := user_keys;
  bots _pgrec.user_rows[];
  bot_key text;
BEGIN
  IF EXISTS (SELECT FROM pgrec.set_aside entry WHERE entry.dataset_id = model.dataset_id) THEN
    FOREACH bot_key IN ARRAY _pgrec.find_known_bots(model, user_keys) LOOP
      IF _pgrec.is_still_bot(model, bot_key, NULL) THEN
        bots := array_append(bots, _pgrec.build_skipped_user(bot_key, 'bot'));
        keys_to_read := array_remove(keys_to_read, bot_key);
      END IF;
    END LOOP;
  END IF;
  RETURN _pgrec.compute_delta(model, user_keys, scopes, bots || _pgrec.read_source(model, keys_to_read, scopes));
END $$;
