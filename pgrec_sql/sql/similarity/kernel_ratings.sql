-- Cosine and Pearson: pairs each rating x of the queried id with the other ratings y of the same user (or item).

-- own_ratings is aligned with linked_ids. Only ids in `among`, or up to max_id, are returned; NULL is no restriction.
CREATE FUNCTION _pgrec.scan_rating_pairs(
  dataset_id int, linked_entity pgrec.entity_type, linked_ids int[], own_ratings float8[], among int[], max_id int,
  pending_ids int[], pending_users _pgrec.user_vector[])
RETURNS TABLE (id int, x float8, y float8) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT unnest(ids), x, unnest(ratings)
  FROM (SELECT own_ratings[width_bucket(r.id, (SELECT _pgrec.flatten_array(linked_ids)))] AS x,
               CASE WHEN max_id IS NOT NULL THEN _pgrec.take_prefix(r.others, width_bucket(max_id, r.others))
                    ELSE _pgrec.filter_candidates(r.others, among) END AS ids,
               CASE WHEN max_id IS NOT NULL THEN r.ratings[:width_bucket(max_id, r.others)]
                    WHEN among IS NULL THEN r.ratings
                    ELSE ARRAY(SELECT r.ratings[_pgrec.find_index(
                           r.others, unnest(_pgrec.intersect_sets(r.others, among)))]) END AS ratings
        FROM _pgrec.scan_ratings(dataset_id, linked_entity, linked_ids, pending_ids, pending_users) r OFFSET 0) vectors
$$;

-- Returns every neighbour that scores above the threshold, unordered, or NULL if own_id has no ratings.
CREATE FUNCTION _pgrec.compute_correlations(query _pgrec.neighbour_query, own_id int, delta _pgrec.delta)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_sort = off AS $$
DECLARE
  linked_entity constant pgrec.entity_type := _pgrec.get_opposite_entity(query.entity);
  max_id constant int := CASE WHEN query.is_triangular THEN own_id END;
  linked_ids int[];
  own_ratings float8[];
  list _pgrec.scored_list;
BEGIN
  SELECT array_agg(id), array_agg(rating) INTO linked_ids, own_ratings
  FROM (SELECT unnest(r.others) AS id, unnest(r.ratings) AS rating
        FROM _pgrec.scan_ratings(query.dataset_id, query.entity, ARRAY[own_id], delta.user_ids, delta.users) r
        ORDER BY id) sorted
  WHERE rating IS NOT NULL;
  IF linked_ids IS NULL THEN
    RETURN NULL;
  ELSIF query.metric = 'cosine' THEN
    SELECT own_id, array_agg(id), array_agg(score) INTO list
    FROM (SELECT id, _pgrec.apply_shrinkage(
                   _pgrec.compute_cosine(sum(x * x) FILTER (WHERE y IS NOT NULL), sum(y * y), sum(x * y)),
                   count(y), query.shrinkage) AS score
          FROM _pgrec.scan_rating_pairs(query.dataset_id, linked_entity, linked_ids, own_ratings, query.among,
                                        max_id, delta.user_ids, delta.users)
          GROUP BY id HAVING count(y) >= query.min_support OFFSET 0) scored
    WHERE score > query.threshold;
  ELSE
    -- The regr_ aggregates share one transition state, which does not lose precision to cancellation.
    SELECT own_id, array_agg(id), array_agg(score) INTO list
    FROM (SELECT id, _pgrec.apply_shrinkage(
                   _pgrec.compute_pearson(n, mean_x, mean_y, sxx, syy, sxy), n, query.shrinkage) AS score
          FROM (SELECT id, count(y)::float8 AS n, regr_avgx(y, x) AS mean_x, regr_avgy(y, x) AS mean_y,
                       regr_sxx(y, x) AS sxx, regr_syy(y, x) AS syy, regr_sxy(y, x) AS sxy
                FROM _pgrec.scan_rating_pairs(query.dataset_id, linked_entity, linked_ids, own_ratings, query.among,
                                              max_id, delta.user_ids, delta.users)
                GROUP BY id HAVING count(y) >= query.min_support OFFSET 0) moments OFFSET 0) scored
    WHERE score > query.threshold;
  END IF;
  RETURN list;
END $$;

-- Returns the best query.max_results entries of an unordered list, of those that meet query.score_cutoffs.
CREATE FUNCTION _pgrec.select_best_entries(query _pgrec.neighbour_query, list _pgrec.scored_list, ranks int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  best _pgrec.scored_list;
BEGIN
  SELECT list.id, array_agg(id), array_agg(score) INTO best
  FROM (SELECT * FROM (SELECT unnest(list.neighbour_ids) AS id, unnest(list.scores) AS score) entries
        WHERE _pgrec.meets_score_cutoff(query.score_cutoffs, list.id, id, score)
        ORDER BY score DESC, ranks[id] LIMIT query.max_results) top;
  RETURN best;
END $$;

CREATE FUNCTION _pgrec.find_correlated_neighbours(
  query _pgrec.neighbour_query, own_id int, ranks int[], delta _pgrec.delta)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  RETURN _pgrec.select_best_entries(query, _pgrec.compute_correlations(query, own_id, delta), ranks);
END $$;

-- Scores each of `ids` against the lower ids, and gives each score to both lists. Returns partial lists, any number for
-- an id, whose union has its best entries among those pairs.
CREATE FUNCTION _pgrec.compute_partial_lists(query _pgrec.neighbour_query, ids int[], ranks int[])
RETURNS SETOF _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_sort = off AS $$
DECLARE
  max_pair_count constant int := 2000000;  -- held in memory
  pair_count int := 0;
  list _pgrec.scored_list;
  lists _pgrec.scored_list[];
BEGIN
  FOR index IN 1 .. cardinality(ids) LOOP
    list := _pgrec.compute_correlations(query, ids[index], NULL);
    IF list.id IS NOT NULL THEN
      RETURN NEXT _pgrec.remove_own_id(_pgrec.select_best_entries(query, list, ranks), NULL);
      lists := array_append(lists, list);
      pair_count := pair_count + coalesce(cardinality(list.scores), 0);
    END IF;
    IF pair_count >= max_pair_count OR index = cardinality(ids) THEN
      RETURN QUERY
      SELECT best.* FROM (
        SELECT ROW(other_id, array_agg(id), array_agg(score))::_pgrec.scored_list AS transposed
        FROM (SELECT l.id, unnest(l.neighbour_ids) AS other_id, unnest(l.scores) AS score FROM unnest(lists) l) pairs
        WHERE other_id <> id GROUP BY other_id) others, _pgrec.select_best_entries(query, transposed, ranks) best;
      lists := NULL;
      pair_count := 0;
    END IF;
  END LOOP;
END $$;
