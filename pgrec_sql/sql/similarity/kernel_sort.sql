-- Jaccard by sorting the co-occurrences, for ids with many likes.

-- In the sorted co-occurrences, an id's intersection size is the length of its run. A run of at least `stride` elements
-- covers a multiple of stride, so only those indexes are read. The search assumes a score for the list's last entry,
-- which gives the stride, and repeats with a lower score if the list does not reach it.
CREATE FUNCTION _pgrec.find_jaccard_by_sort(
  query _pgrec.neighbour_query, own_id int, sets _pgrec.id_set[], like_counts int[], ranks int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  typical_last_score constant float8 := 0.08;
  like_count constant int := like_counts[own_id];
  -- A composite keeps the array flat, which width_bucket needs.
  occurrences constant _pgrec.id_set := ROW(_pgrec.sort_array(_pgrec.concatenate_sets(sets)));
  min_score float8 :=
    greatest(query.threshold, CASE WHEN query.max_results IS NULL THEN 0 ELSE typical_last_score END);
  stride int;
  required_share float8;
  candidates record;
  best _pgrec.scored_list;
BEGIN
  LOOP
    stride := _pgrec.compute_min_intersection(min_score, like_count, query.min_support);
    required_share := _pgrec.compute_required_share(min_score);
    SELECT array_agg(id) AS ids,
           array_agg(width_bucket(id, occurrences.ids) - width_bucket(id - 1, occurrences.ids)) AS sizes
    INTO candidates
    FROM (SELECT index, occurrences.ids[index] AS id
          FROM (SELECT generate_series(stride, cardinality(occurrences.ids), stride) AS index) indexes OFFSET 0) samples
    -- A run of `stride` elements extends at least half of that to one side. Only its first sample is kept, which is
    -- less than `stride` from its start, so one more element tells whether it can have the required length.
    WHERE CASE WHEN (id = occurrences.ids[index + stride / 2] OR id = occurrences.ids[index - stride / 2])
                    AND id IS DISTINCT FROM occurrences.ids[index - stride]
               THEN id = occurrences.ids[
                 index + greatest(ceil(required_share * (like_count + like_counts[id]))::int - stride, 0)] END;
    best := _pgrec.add_jaccard_candidates(
      query, ROW(own_id, NULL, NULL)::_pgrec.scored_list, candidates.ids, candidates.sizes, like_counts, ranks);

    EXIT WHEN best.scores[query.max_results] >= min_score OR min_score <= greatest(query.threshold, 0);
    min_score := greatest(query.threshold, coalesce(
      best.scores[query.max_results], CASE WHEN stride > query.min_support THEN min_score / 2 ELSE 0 END));
  END LOOP;
  RETURN best;
END $$;
