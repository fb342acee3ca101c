-- Writes a delta to every stored form of the interactions. All of it needs the sync lock.

-- Returns the stored vector, or one with no items.
CREATE OR REPLACE FUNCTION _pgrec.get_stored_user_vector(dataset_id int, user_id int)
RETURNS _pgrec.user_vector LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  vector _pgrec.user_vector;
BEGIN
  IF user_id IS NOT NULL THEN
    -- The slices detoast each array once, not at every use.
    SELECT stored.item_ids[:], stored.liked_ids[:], stored.disliked_ids, stored.ratings[:], stored.float_ratings[:],
           stored.times[:], stored.repeat_counts[:], stored.weights[:], stored.lowest_rating, stored.highest_rating,
           stored.rating_count, stored.rating_sum, stored.latest_time, stored.expiry_time
    INTO vector.item_ids, vector.liked_ids, vector.disliked_ids, vector.ratings, vector.float_ratings,
         vector.times, vector.repeat_counts, vector.weights, vector.lowest_rating, vector.highest_rating,
         vector.rating_count, vector.rating_sum, vector.latest_time, vector.expiry_time
    FROM pgrec.user_vectors stored
    WHERE stored.id = user_id AND stored.dataset_id = get_stored_user_vector.dataset_id;
  END IF;
  vector.id := user_id;
  IF vector.item_ids IS NULL THEN
    vector.item_ids := '{}';
    vector.liked_ids := '{}';
    vector.disliked_ids := '{}';
    vector.rating_count := 0;
    vector.rating_sum := 0;
  END IF;
  RETURN vector;
END $$;

-- Replaces the entries of user_keys in pgrec.set_aside by those in skipped.
CREATE OR REPLACE FUNCTION _pgrec.store_set_aside(model _pgrec.model, user_keys text[], skipped _pgrec.user_rows[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM pgrec.set_aside entry WHERE entry.dataset_id = model.dataset_id) THEN
    DELETE FROM pgrec.set_aside entry
    WHERE entry.dataset_id = model.dataset_id
      AND entry.key_hash = ANY (ARRAY(SELECT _pgrec.hash_key(unnest(user_keys))));
  END IF;
  IF cardinality(skipped) > 0 THEN
    INSERT INTO pgrec.set_aside (dataset_id, key_hash, user_key, problem)
    SELECT model.dataset_id, _pgrec.hash_key(user_rows.user_key), user_rows.user_key, user_rows.skip_reason
    FROM unnest(skipped) user_rows ON CONFLICT DO NOTHING;
  END IF;
END $$;

-- Stores a delta's keys, user vectors and totals. Returns the batch's number.
CREATE OR REPLACE FUNCTION _pgrec.store_users(model _pgrec.model, delta _pgrec.delta)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  change record;
  batch_number bigint;
BEGIN
  PERFORM _pgrec.store_keys(model, 'user', delta.new_user_keys), _pgrec.store_keys(model, 'item', delta.new_item_keys);
  SELECT count(*) FILTER (WHERE previous_item_ids = '{}') - count(*) FILTER (WHERE item_ids = '{}') AS user_count,
         array_agg(cardinality(gained_ids) - cardinality(lost_ids)) AS like_counts,
         sum(cardinality(gained_ids) - cardinality(lost_ids)) AS like_count,
         sum(rating_count_change) AS rating_count, sum(rating_sum_change) AS rating_sum,
         array_agg(id) FILTER (WHERE item_ids = '{}') AS deleted_user_ids
  INTO change FROM unnest(delta.users);

  INSERT INTO pgrec.user_vectors (
    dataset_id, id, item_ids, liked_ids, disliked_ids, ratings, float_ratings, times, repeat_counts, weights,
    lowest_rating, highest_rating, rating_count, rating_sum, latest_time, expiry_time)
  SELECT model.dataset_id, id, item_ids, liked_ids, disliked_ids, ratings, float_ratings, times, repeat_counts, weights,
         lowest_rating, highest_rating, rating_count, rating_sum, latest_time, expiry_time
  FROM unnest(delta.users) WHERE item_ids <> '{}'
  ON CONFLICT (id, dataset_id) DO UPDATE
  SET (item_ids, liked_ids, disliked_ids, ratings, float_ratings, times, repeat_counts, weights,
       lowest_rating, highest_rating, rating_count, rating_sum, latest_time, expiry_time)
    = (excluded.item_ids, excluded.liked_ids, excluded.disliked_ids, excluded.ratings, excluded.float_ratings,
       excluded.times, excluded.repeat_counts, excluded.weights, excluded.lowest_rating, excluded.highest_rating,
       excluded.rating_count, excluded.rating_sum, excluded.latest_time, excluded.expiry_time);
  PERFORM _pgrec.update_like_counts(model, 'user', delta.user_ids, change.like_counts);

  UPDATE pgrec.datasets dataset
  SET batch_count = dataset.batch_count + 1, user_count = dataset.user_count + change.user_count,
      like_count = dataset.like_count + change.like_count, rating_count = dataset.rating_count + change.rating_count,
      rating_sum = dataset.rating_sum + change.rating_sum,
      deleted_user_ids = CASE WHEN change.deleted_user_ids IS NULL THEN dataset.deleted_user_ids
                              ELSE dataset.deleted_user_ids || change.deleted_user_ids END
  WHERE dataset.dataset_id = model.dataset_id RETURNING dataset.batch_count INTO batch_number;

  IF change.deleted_user_ids IS NOT NULL THEN
    DELETE FROM pgrec.user_vectors vector
    WHERE vector.id = ANY (change.deleted_user_ids) AND vector.dataset_id = model.dataset_id;
    -- A user matrix names a deleted user until its next refresh, which then purges the key.
    IF NOT EXISTS (SELECT FROM pgrec.matrices matrix
                   WHERE matrix.dataset_id = model.dataset_id AND matrix.entity = 'user') THEN
      PERFORM _pgrec.purge_deleted_users(model);
    END IF;
  END IF;
  RETURN batch_number;
END $$;

-- Stores the added postings of these items, and updates their like counts and trends.
CREATE OR REPLACE FUNCTION _pgrec.store_items(model _pgrec.model, items _pgrec.item_delta[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  item_ids int[];
  increments int[];
BEGIN
  SELECT array_agg(item_id), array_agg(like_count_change) INTO item_ids, increments FROM unnest(items);
  PERFORM _pgrec.insert_posting_chunks(model, items), _pgrec.update_like_counts(model, 'item', item_ids, increments);
  -- Trends outlive clock times until the resync after configure has removed them.
  IF _pgrec.has_clock_times(model)
     OR EXISTS (SELECT FROM pgrec.item_trends trend WHERE trend.dataset_id = model.dataset_id) THEN
    PERFORM _pgrec.update_trends(model, item_ids);
  END IF;
END $$;

-- Records what a batch changed, for the next refresh of the matrices and the learned lists.
CREATE OR REPLACE FUNCTION _pgrec.record_applied_batch(
  model _pgrec.model, new_batch_number bigint, users _pgrec.user_vector[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  max_batch_count constant int := 10000;  -- a matrix that falls further behind is rebuilt
BEGIN
  INSERT INTO pgrec.applied_batches (
    dataset_id, batch_number, liked_item_ids, new_liker_ids, rated_item_ids, liking_user_ids, rating_user_ids, user_ids)
  SELECT model.dataset_id, new_batch_number, like_changes.*,
         _pgrec.to_set(ARRAY(SELECT unnest((unnest(users)).rerated_ids))), changed_users.*
  -- One element for each changed like; the user is NULL for a removed one.
  FROM (SELECT coalesce(array_agg(item_id), '{}'), coalesce(array_agg(CASE step WHEN 1 THEN user_id END), '{}')
        FROM _pgrec.list_like_changes(users)) like_changes,
       (SELECT coalesce(array_agg(id) FILTER (WHERE gained_ids <> '{}' OR lost_ids <> '{}'), '{}'),
               coalesce(array_agg(id) FILTER (WHERE rerated_ids <> '{}'), '{}'), array_agg(id)
        FROM unnest(users)) changed_users;
  IF new_batch_number > max_batch_count THEN
    DELETE FROM pgrec.applied_batches batch
    WHERE batch.dataset_id = model.dataset_id AND batch.batch_number = new_batch_number - max_batch_count;
  END IF;
END $$;

-- Stores a delta that was computed for user_keys.
CREATE OR REPLACE FUNCTION _pgrec.store_delta(model _pgrec.model, user_keys text[], delta _pgrec.delta)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF delta.last_user_id = 0 AND (delta.users IS NOT NULL OR delta.set_aside IS NOT NULL) THEN
    model := _pgrec.ensure_dataset(model);
  END IF;
  PERFORM _pgrec.store_set_aside(model, user_keys, delta.set_aside);
  IF delta.users IS NOT NULL THEN
    PERFORM _pgrec.record_applied_batch(model, _pgrec.store_users(model, delta), delta.users);
    PERFORM _pgrec.store_items(
      model, _pgrec.absorb_posting_chunks(model, _pgrec.group_changes_by_item(model, delta.users)));
    PERFORM _pgrec.update_dense_index(model, delta);
  END IF;
END $$;

-- Builds the item side of a dataset that has user vectors only. Each item is written once and, since they come in
-- order of id, so is each page of like counts.
CREATE OR REPLACE FUNCTION _pgrec.build_item_side(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  max_batch_postings constant int := 200000;
  user_ids constant int[] := _pgrec.list_ids(model.dataset_id, 'user');
  has_ratings constant boolean := model.rating_column IS NOT NULL;
  has_times constant boolean := _pgrec.has_clock_times(model);
  has_numbers constant boolean := _pgrec.stores_liker_numbers(model);
  items _pgrec.item_delta[];
  posting_count bigint := 0;
  item record;
BEGIN
  FOR item IN
    SELECT * FROM _pgrec.scan_vectors_by_item(model.dataset_id, user_ids, has_ratings, has_times, has_numbers)
    ORDER BY (item_delta).item_id
  LOOP
    items := array_append(items, item.item_delta);
    posting_count := posting_count + item.posting_count;
    IF posting_count >= max_batch_postings THEN
      PERFORM _pgrec.store_items(model, items);
      items := NULL;
      posting_count := 0;
    END IF;
  END LOOP;
  PERFORM _pgrec.store_items(model, items);
END $$;

-- Deletes a dataset's interactions. The keys stay, because the matrices use them.
CREATE OR REPLACE FUNCTION _pgrec.clear_likes(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  user_ids constant int[] := _pgrec.list_ids(model.dataset_id, 'user');
  item_ids constant int[] := _pgrec.list_ids(model.dataset_id, 'item');
BEGIN
  DELETE FROM pgrec.user_vectors WHERE id = ANY (user_ids) AND dataset_id = model.dataset_id;
  DELETE FROM pgrec.item_posting_chunks WHERE item_id = ANY (item_ids) AND dataset_id = model.dataset_id;
  DELETE FROM pgrec.item_trends WHERE dataset_id = model.dataset_id;
  DELETE FROM pgrec.set_aside WHERE dataset_id = model.dataset_id;
  PERFORM _pgrec.clear_dense_index(model);
  UPDATE pgrec.like_counts SET max_count = 0, counts = array_fill(0, ARRAY[_pgrec.get_like_count_page_size()])
  WHERE dataset_id = model.dataset_id;
  -- The new batch number has no row in pgrec.applied_batches, so that its readers start again.
  UPDATE pgrec.datasets
  SET batch_count = batch_count + 1, user_count = 0, like_count = 0, rating_count = 0, rating_sum = 0,
      deleted_user_ids = user_ids
  WHERE dataset_id = model.dataset_id;
END $$;
