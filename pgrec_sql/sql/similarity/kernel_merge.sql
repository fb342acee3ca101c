-- Jaccard by merging the co-occurrence sets, for ids with few likes.

-- Aggregating a row costs many times what merging an element in intarray does, and in sparse data most ids occur once.
-- So the sets are merged in pairs, and only the intersections of the pairs are aggregated: an id that occurs in n sets
-- is in n - 1 of those. The ids that occur once are scanned only if an intersection of 1 can enter the list.
CREATE FUNCTION _pgrec.find_jaccard_by_merge(
  query _pgrec.neighbour_query, own_id int, sets _pgrec.id_set[], like_counts int[], ranks int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET enable_sort = off AS $$
DECLARE
  -- Many short sets, of under about 30 ids on average, are aggregated unmerged.
  min_unmerged_count constant int := 8;
  min_set_bytes constant int := 168;
  like_count constant int := like_counts[own_id];
  set_count constant int := cardinality(sets);
  min_intersection constant int := _pgrec.compute_min_intersection(query.threshold, like_count, query.min_support);
  is_merged constant boolean := set_count < min_unmerged_count OR pg_column_size(sets) > min_set_bytes * set_count;
  uncounted constant int := is_merged::int;  -- an id's occurrences that counted_sets lacks
  counted_sets _pgrec.id_set[] := CASE WHEN is_merged THEN '{}' ELSE sets END;
  max_like_count int;
  best _pgrec.scored_list;
BEGIN
  FOR pair IN 1 .. uncounted * (set_count - 1) LOOP
    counted_sets[pair] := ROW(_pgrec.intersect_sets(sets[2 * pair - 1].ids, sets[2 * pair].ids))::_pgrec.id_set;
    sets[set_count + pair] := ROW(_pgrec.union_sets(sets[2 * pair - 1].ids, sets[2 * pair].ids))::_pgrec.id_set;
  END LOOP;

  SELECT own_id, array_agg(id), array_agg(score) INTO best
  FROM (SELECT id, _pgrec.compute_jaccard(count(*)::int + uncounted, like_count, like_counts[id]) AS score
        FROM (SELECT unnest(s.ids) AS id FROM unnest(counted_sets) s) occurrences
        GROUP BY id
        HAVING count(*) >= min_intersection - uncounted AND _pgrec.meets_score_cutoff(
          query.score_cutoffs, own_id, id,
          _pgrec.compute_jaccard(count(*)::int + uncounted, like_count, like_counts[id]))
        ORDER BY score DESC, ranks[id] LIMIT query.max_results) top
  WHERE score > query.threshold;

  -- The largest like count with which an intersection of 1 reaches the list's last score.
  max_like_count := least(
    1 / greatest(query.threshold, best.scores[query.max_results], 1e-9) - like_count + 1.001, 1e9);
  IF is_merged AND min_intersection = 1 AND max_like_count >= 1 THEN
    SELECT own_id, array_agg(id), array_agg(score) INTO best
    FROM (SELECT * FROM (
            SELECT unnest(best.neighbour_ids) AS id, unnest(best.scores) AS score
            UNION ALL
            SELECT id, _pgrec.compute_jaccard(1, like_count, like_counts[id])
            FROM (SELECT unnest(_pgrec.subtract_set(sets[2 * set_count - 1].ids, coalesce(best.neighbour_ids, '{}')))
                  ) remaining(id)
            WHERE like_counts[id] <= max_like_count AND _pgrec.meets_score_cutoff(
              query.score_cutoffs, own_id, id, _pgrec.compute_jaccard(1, like_count, like_counts[id]))) entries
          ORDER BY score DESC, ranks[id] LIMIT query.max_results) top
    WHERE score > query.threshold;
  END IF;
  RETURN best;
END $$;
