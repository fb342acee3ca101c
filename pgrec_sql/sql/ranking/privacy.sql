-- The neighbours of an item with one user are that user's history. model.min_item_users hides them from some roles.
-- An item's users are those who like it or, with by_ratings, those who have rated it.

-- Returns one row: the number of the item's stored users, which is exact up to max_count.
CREATE OR REPLACE FUNCTION _pgrec.scan_stored_user_count(dataset_id int, by_ratings boolean, item_id int, max_count int)
RETURNS TABLE (user_count bigint) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT coalesce(CASE WHEN by_ratings
    THEN (SELECT sum(rating_count)
          FROM (SELECT c.rating_count FROM pgrec.item_posting_chunks c
                WHERE c.item_id = scan_stored_user_count.item_id AND c.dataset_id = scan_stored_user_count.dataset_id
                  AND c.rating_count > 0 LIMIT max_count) first_chunks)
    ELSE (SELECT p.counts[_pgrec.get_like_count_index(item_id)] FROM pgrec.like_counts p
          WHERE p.dataset_id = scan_stored_user_count.dataset_id AND p.entity = 'item'
            AND p.page = _pgrec.get_like_count_page(item_id)) END, 0)
  OFFSET 0
$$;

-- The same, corrected by a delta.
CREATE OR REPLACE FUNCTION _pgrec.scan_current_user_count(
  dataset_id int, by_ratings boolean, item_id int, max_count int, pending_ids int[], pending _pgrec.user_vector[])
RETURNS TABLE (user_count bigint) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT count(*) FROM (
    SELECT FROM _pgrec.scan_item_likers(dataset_id, ARRAY[item_id], pending_ids, pending) l, unnest(l.likers)
    WHERE NOT by_ratings
    UNION ALL
    SELECT FROM _pgrec.scan_item_ratings(dataset_id, ARRAY[item_id], pending_ids, pending) r, unnest(r.ratings) rating
    WHERE by_ratings AND rating IS NOT NULL
    LIMIT max_count) first_users
$$;

-- Returns the set of item_ids that have at least model.min_item_users users under model.metric. With keep_unused,
-- items that have no user are kept too: only features can make them neighbours.
CREATE OR REPLACE FUNCTION _pgrec.filter_shared_items(
  model _pgrec.model, item_ids int[], delta _pgrec.delta DEFAULT NULL, keep_unused boolean DEFAULT false)
RETURNS int[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  dataset_id constant int := model.dataset_id;
  min_count constant int := coalesce(model.min_item_users, 1);
  by_ratings boolean;
BEGIN
  IF min_count <= 1 THEN
    RETURN _pgrec.to_set(item_ids);
  END IF;
  by_ratings := _pgrec.uses_ratings(model.metric);
  IF delta.users IS NULL THEN
    RETURN _pgrec.to_set(ARRAY(
      SELECT id FROM unnest(item_ids) id, _pgrec.scan_stored_user_count(dataset_id, by_ratings, id, min_count)
      WHERE user_count >= min_count OR user_count = 0 AND keep_unused));
  END IF;
  RETURN _pgrec.to_set(ARRAY(
    SELECT id FROM unnest(item_ids) id,
                   _pgrec.scan_current_user_count(dataset_id, by_ratings, id, min_count, delta.user_ids, delta.users)
    WHERE user_count >= min_count OR user_count = 0 AND keep_unused));
END $$;

-- The same for one of the ranker's signals. The learned lists are computed from likes, whatever the model's metric.
CREATE OR REPLACE FUNCTION _pgrec.filter_shared_by_signal(model _pgrec.model, signal_name text, item_ids int[])
RETURNS int[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  IF model.min_item_users > 1 AND signal_name <> 'similarity' THEN
    model.metric := 'jaccard';
  END IF;
  RETURN _pgrec.filter_shared_items(model, item_ids);
END $$;
