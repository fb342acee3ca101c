-- rp3beta: sums the weights of the two-step paths from own_id, through linked_ids.
CREATE FUNCTION _pgrec.find_rp3beta_neighbours(
  query _pgrec.neighbour_query, own_id int, like_counts int[], ranks int[], delta _pgrec.delta)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_sort = off AS $$
DECLARE
  linked_ids constant int[] := _pgrec.get_linked_ids(query.dataset_id, query.entity, own_id, delta);
  like_count constant int := cardinality(linked_ids);
  own_exponent constant float8 := CASE WHEN query.inward THEN query.beta ELSE query.alpha END;
  other_exponent constant float8 := CASE WHEN query.inward THEN query.alpha ELSE query.beta END;
  best _pgrec.scored_list;
BEGIN
  SELECT own_id, array_agg(id), array_agg(score) INTO best
  FROM (SELECT id, _pgrec.round_to_40_bits(unrounded) AS score
        FROM (SELECT id, _pgrec.compute_rp3beta(sum(weight), like_count, like_counts[id], own_exponent, other_exponent)
              FROM (SELECT unnest(ids) AS id, weight
                    FROM (SELECT _pgrec.filter_candidates(l.others, query.among) AS ids,
                                 greatest(l.size, 1)::float8 ^ -query.alpha AS weight
                          FROM _pgrec.scan_likes(query.dataset_id, _pgrec.get_opposite_entity(query.entity),
                                                 linked_ids, delta.user_ids, delta.users) l
                          OFFSET 0) weighted_sets) paths
              GROUP BY id HAVING count(*) >= query.min_support OFFSET 0) scored(id, unrounded)
        WHERE _pgrec.meets_score_cutoff(query.score_cutoffs, own_id, id, _pgrec.round_to_40_bits(unrounded))
        ORDER BY score DESC, ranks[id] LIMIT query.max_results) top
  WHERE score > query.threshold;
  RETURN best;
END $$;
