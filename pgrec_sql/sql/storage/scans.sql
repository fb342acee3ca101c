-- Inlined scans of the stored interactions. pending_ids and pending are a delta's user_ids and users: those users'
-- vectors replace their stored ones. With NULL for both, the scans return the stored state.

-- Returns the likes that these vectors add (step 1) and remove (step -1).
CREATE OR REPLACE FUNCTION _pgrec.list_like_changes(users _pgrec.user_vector[])
RETURNS TABLE (user_id int, item_id int, step int) LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  -- In FROM, unnest would copy each whole vector into a tuplestore.
  SELECT (vector).id, unnest(change.item_ids), change.step
  FROM (SELECT unnest(users) AS vector) vectors,
       LATERAL (VALUES ((vector).gained_ids, 1), ((vector).lost_ids, -1)) change(item_ids, step)
$$;

CREATE OR REPLACE FUNCTION _pgrec.scan_user_vectors(
  dataset_id int, ids int[], pending_ids int[], pending _pgrec.user_vector[])
RETURNS TABLE (id int, liked_ids int[], item_ids int[], ratings float8[]) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT vector.id, vector.liked_ids, vector.item_ids, vector.float_ratings FROM pgrec.user_vectors vector
  WHERE vector.dataset_id = scan_user_vectors.dataset_id
    AND vector.id = ANY (CASE WHEN pending_ids IS NULL THEN ids ELSE _pgrec.subtract_set(ids, pending_ids) END)
  UNION ALL
  SELECT vector.id, vector.liked_ids, vector.item_ids, vector.float_ratings FROM unnest(pending) vector
  WHERE pending_ids IS NOT NULL AND _pgrec.sorted_set_contains(ids, vector.id)
$$;

-- An item may have several rows.
CREATE OR REPLACE FUNCTION _pgrec.scan_item_likers(
  dataset_id int, ids int[], pending_ids int[], pending _pgrec.user_vector[])
RETURNS TABLE (item_id int, likers int[]) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT chunk.item_id,
         CASE WHEN pending_ids IS NULL THEN chunk.like_user_ids
              -- subtract_set reads all of pending_ids for each chunk, which is quicker only while they are few.
              WHEN cardinality(pending_ids) < 1024 THEN _pgrec.subtract_set(chunk.like_user_ids, pending_ids)
              ELSE ARRAY(SELECT user_id FROM unnest(chunk.like_user_ids) user_id
                         WHERE NOT _pgrec.sorted_set_contains(pending_ids, user_id)) END
  FROM pgrec.item_posting_chunks chunk
  WHERE chunk.dataset_id = scan_item_likers.dataset_id AND chunk.item_id = ANY (ids)
  UNION ALL
  SELECT unnest(_pgrec.intersect_sets(vector.liked_ids, ids)), ARRAY[vector.id] FROM unnest(pending) vector
  WHERE pending_ids IS NOT NULL
$$;

-- An item may have several rows, and a rating may be NULL.
CREATE OR REPLACE FUNCTION _pgrec.scan_item_ratings(
  dataset_id int, ids int[], pending_ids int[], pending _pgrec.user_vector[])
RETURNS TABLE (item_id int, users int[], ratings float8[]) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT chunk.item_id, chunk.like_user_ids || chunk.other_user_ids,
         CASE WHEN pending_ids IS NULL THEN chunk.ratings ELSE ARRAY(
           SELECT CASE WHEN NOT _pgrec.sorted_set_contains(pending_ids, user_id) THEN rating END
           FROM unnest(chunk.like_user_ids || chunk.other_user_ids, chunk.ratings) member(user_id, rating)) END
  FROM pgrec.item_posting_chunks chunk
  WHERE chunk.dataset_id = scan_item_ratings.dataset_id AND chunk.item_id = ANY (ids)
  UNION ALL
  SELECT item_id, ARRAY[vector.id], ARRAY[vector.float_ratings[width_bucket(item_id, vector.item_ids)]]
  FROM unnest(pending) vector, unnest(_pgrec.intersect_sets(vector.item_ids, ids)) item_id
  WHERE pending_ids IS NOT NULL
$$;

-- Returns the stored likes of these users from the item side, through the GIN index on like_user_ids.
CREATE OR REPLACE FUNCTION _pgrec.scan_items_liked_by(dataset_id int, users int[])
RETURNS TABLE (item_id int, user_id int) LANGUAGE sql STABLE AS $$
  SELECT matched.item_id, unnest(_pgrec.intersect_sets(matched.like_user_ids, users))
  FROM (SELECT chunk.dataset_id, chunk.item_id, chunk.like_user_ids FROM pgrec.item_posting_chunks chunk
        WHERE _pgrec.sets_overlap(chunk.like_user_ids, users) OFFSET 0) matched
  WHERE matched.dataset_id = scan_items_liked_by.dataset_id
$$;

-- The next two take an entity type, so that one kernel compares items or users.

-- Returns the ids that share a like with each of ids. size is the like count, over all rows of that id.
CREATE OR REPLACE FUNCTION _pgrec.scan_likes(
  dataset_id int, entity pgrec.entity_type, ids int[], pending_ids int[], pending _pgrec.user_vector[])
RETURNS TABLE (size int, others int[]) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT cardinality(vector.liked_ids), vector.liked_ids
  FROM _pgrec.scan_user_vectors(dataset_id, ids, pending_ids, pending) vector WHERE entity = 'user'
  UNION ALL
  SELECT (sum(cardinality(chunk.likers)) OVER (PARTITION BY chunk.item_id))::int, chunk.likers
  FROM _pgrec.scan_item_likers(dataset_id, ids, pending_ids, pending) chunk WHERE entity = 'item'
$$;

CREATE OR REPLACE FUNCTION _pgrec.scan_ratings(
  dataset_id int, entity pgrec.entity_type, ids int[], pending_ids int[], pending _pgrec.user_vector[])
RETURNS TABLE (id int, others int[], ratings float8[]) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT vector.id, vector.item_ids, vector.ratings
  FROM _pgrec.scan_user_vectors(dataset_id, ids, pending_ids, pending) vector WHERE entity = 'user'
  UNION ALL
  SELECT * FROM _pgrec.scan_item_ratings(dataset_id, ids, pending_ids, pending) WHERE entity = 'item'
$$;
