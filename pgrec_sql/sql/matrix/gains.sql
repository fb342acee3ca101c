-- A fast path for the Jaccard scores of an item that only gained likers. Its intersections grow only with the items
-- that those users like, and its other scores all fall. So it can affect only those items, and the items that it is
-- listed with in either direction.

-- Returns a pair's score after the first item gained gain_count likers that the second does not have, or NULL if
-- old_score does not determine it. old_score is from a time when the first had gained from 0 to gain_count of them.
-- Two of those cannot give the same score if gain_count < 1 / old_score, so an exact match identifies the intersection.
CREATE FUNCTION _pgrec.derive_jaccard(old_score float8, like_count int, gain_count int, other_like_count int)
RETURNS float8 LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  old_like_count constant int := like_count - gain_count;
  intersection_size constant int := old_score / (1 + old_score) * (old_like_count + other_like_count);
BEGIN
  IF gain_count * old_score < 1 AND intersection_size BETWEEN 1 AND least(old_like_count, other_like_count) THEN
    RETURN CASE WHEN _pgrec.compute_jaccard(intersection_size, old_like_count, other_like_count) = old_score
                THEN _pgrec.compute_jaccard(intersection_size, like_count, other_like_count) END;
  END IF;
  RETURN NULL;
END $$;

-- Covers the items of changed_ids that only gained likers. holder_ids are the lists that contain any of changed_ids.
-- Returns each item with the scores that follow from the stored ones, and the candidates that a kernel must score.
CREATE FUNCTION _pgrec.find_affected_pairs(
  query _pgrec.neighbour_query, matrix pgrec.matrices, changed_ids int[], holder_ids int[])
RETURNS TABLE (derived _pgrec.scored_list, candidate_set _pgrec.id_set) LANGUAGE plpgsql STABLE AS $$
DECLARE
  new_liker_ids constant jsonb := matrix.new_liker_ids;
  item_ids constant int[] := ARRAY(SELECT id FROM unnest(changed_ids) id WHERE new_liker_ids ? id::text);
  like_counts constant int[] := _pgrec.get_like_counts(query.dataset_id, 'item', NULL);
  -- After a later batch, like_counts would include changes that the matrix does not know of.
  is_current constant boolean :=
    (SELECT d.batch_count = matrix.batch_number FROM pgrec.datasets d WHERE d.dataset_id = query.dataset_id);
BEGIN
  RETURN QUERY
  WITH listed AS (
    SELECT id, array_agg(other_id) AS other_ids, array_agg(score) AS scores
    FROM (SELECT id, list_id, scores[_pgrec.find_index(neighbour_ids, id)]
          FROM (SELECT l.id AS list_id, l.neighbour_ids, l.scores,
                       unnest(_pgrec.intersect_sets(l.neighbour_ids, item_ids)) AS id
                FROM generate_series(1, cardinality(holder_ids), _pgrec.get_list_chunk_size()) first_index,
                     unnest(_pgrec.get_stored_lists(
                       query.dataset_id, 'item',
                       holder_ids[first_index:first_index + _pgrec.get_list_chunk_size() - 1])) l) held
          UNION ALL
          SELECT l.id, unnest(l.neighbour_ids), unnest(l.scores)
          FROM unnest(_pgrec.get_stored_lists(query.dataset_id, 'item', item_ids)) l
          UNION ALL
          SELECT id, id, NULL FROM unnest(item_ids) id) pairs(id, other_id, score)
    GROUP BY id)
  SELECT ROW(listed.id, result.derived_ids, result.scores)::_pgrec.scored_list,
         ROW(_pgrec.to_set(result.other_ids || gains.liked_ids))::_pgrec.id_set
  FROM listed, LATERAL (
    SELECT cardinality(user_ids) AS gain_count,
           _pgrec.to_set(_pgrec.concatenate_sets(_pgrec.get_cooccurrence_sets(query, user_ids, NULL))) AS liked_ids
    FROM (SELECT ARRAY(SELECT jsonb_array_elements(new_liker_ids -> listed.id::text)::int) OFFSET 0) likers(user_ids)
    OFFSET 0
  ) gains, LATERAL (
    SELECT array_agg(id) FILTER (WHERE score > query.threshold) AS derived_ids,
           array_agg(score) FILTER (WHERE score > query.threshold) AS scores,
           array_agg(id) FILTER (WHERE score IS NULL) AS other_ids
    FROM (SELECT id, CASE
            WHEN is_current AND NOT _pgrec.sorted_set_contains(gains.liked_ids, id)
                 AND id NOT IN (SELECT unnest(matrix.unpropagated_ids))
            THEN _pgrec.derive_jaccard(score, like_counts[listed.id], gains.gain_count, like_counts[id]) END AS score
          FROM (SELECT unnest(listed.other_ids) AS id, unnest(listed.scores) AS score) old OFFSET 0) new
  ) result
  ORDER BY listed.id;
END $$;
