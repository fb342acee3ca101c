-- Limits and samples that bound the cost of a learned list, however popular the item is.

-- The tail of a rare item's list is noise, and rare items are most of a catalog.
CREATE FUNCTION _pgrec.compute_max_list_length(like_count int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 10 + 10 * least(like_count, 9);

CREATE FUNCTION _pgrec.get_max_sampled_likers()
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 1024;

-- Returns the set of the item's likers or, if like_count is above get_max_sampled_likers(), of those in a few posting
-- chunks with high user ids. Samples of different items then cover a common range of ids, and can be intersected.
CREATE FUNCTION _pgrec.sample_likers(dataset_id int, item_id int, like_count int)
RETURNS int[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  sampled_chunks constant int := 8;
  liker_ids int[] := '{}';
  chunk_ids int[];
BEGIN
  FOR chunk_ids IN
    SELECT c.like_user_ids FROM pgrec.item_posting_chunks c
    WHERE c.item_id = sample_likers.item_id AND c.dataset_id = sample_likers.dataset_id AND c.like_user_ids <> '{}'
    ORDER BY c.member_count DESC, c.first_user_id DESC
    LIMIT CASE WHEN like_count > _pgrec.get_max_sampled_likers() THEN sampled_chunks END
  LOOP
    liker_ids := chunk_ids || liker_ids;
  END LOOP;
  RETURN _pgrec.to_set(liker_ids);
END $$;

-- Returns the vectors of user_ids in id order, until they hold max_pairs items in all.
CREATE FUNCTION _pgrec.scan_sampled_vectors(dataset_id int, user_ids int[], max_pairs int)
RETURNS TABLE (liked_ids int[], item_ids int[], times float8[]) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT v.liked_ids, v.item_ids, v.times
  FROM (SELECT u.liked_ids, u.item_ids, u.times,
               sum(cardinality(u.item_ids)) OVER (ORDER BY u.id ROWS UNBOUNDED PRECEDING) - cardinality(u.item_ids)
                 AS preceding_pairs
        FROM pgrec.user_vectors u WHERE u.id = ANY (user_ids) AND u.dataset_id = scan_sampled_vectors.dataset_id) v
  WHERE v.preceding_pairs < max_pairs
$$;
