-- What the kernels share. Each kernel returns its best neighbours first, the queried id among them, and breaks ties by
-- `ranks` if that is not NULL. like_counts and ranks are indexed by id.

CREATE FUNCTION _pgrec.build_neighbour_query(
  model _pgrec.model, entity pgrec.entity_type, threshold float8, max_results int)
RETURNS _pgrec.neighbour_query LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ROW((model).dataset_id, entity, (model).metric, (model).min_support, (model).shrinkage, (model).alpha,
           (model).beta, threshold, max_results, NULL, NULL, false, NULL, NULL, NULL)::_pgrec.neighbour_query;

CREATE FUNCTION _pgrec.uses_ratings(metric text)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN metric IN ('cosine', 'pearson');

-- Tests set _pgrec.kernel to 'merge', 'sort', 'bitmaps' or 'packed_counters' to override the choice of Jaccard kernel,
-- wherever that kernel can answer the query. Returns is_preferred if the setting is absent.
CREATE FUNCTION _pgrec.should_use_kernel(kernel text, is_preferred boolean)
RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(nullif(current_setting('_pgrec.kernel', true), '') = kernel, is_preferred, false);

CREATE FUNCTION _pgrec.filter_candidates(ids int[], among int[])
RETURNS int[] LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT CASE WHEN among IS NULL THEN ids ELSE _pgrec.intersect_sets(ids, among) END
$$;

-- Returns the likers of an item, or the likes of a user.
CREATE FUNCTION _pgrec.get_linked_ids(dataset_id int, entity pgrec.entity_type, id int, delta _pgrec.delta)
RETURNS int[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  -- With constant arguments the planner drops three of the scan's four branches, and their startup cost.
  IF entity = 'item' AND delta.users IS NULL THEN
    RETURN _pgrec.to_set(ARRAY(
      SELECT unnest(l.likers) FROM _pgrec.scan_item_likers(dataset_id, ARRAY[id], NULL, NULL) l));
  END IF;
  RETURN _pgrec.to_set(ARRAY(
    SELECT unnest(l.others) FROM _pgrec.scan_likes(dataset_id, entity, ARRAY[id], delta.user_ids, delta.users) l));
END $$;

-- Returns the sets that linked_ids lead back to, restricted to query.among. An id occurs in as many of them as its
-- intersection with linked_ids has elements.
CREATE FUNCTION _pgrec.get_cooccurrence_sets(query _pgrec.neighbour_query, linked_ids int[], delta _pgrec.delta)
RETURNS _pgrec.id_set[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  IF query.entity = 'item' AND delta.users IS NULL THEN
    RETURN ARRAY(
      SELECT ROW(_pgrec.filter_candidates(u.liked_ids, query.among))::_pgrec.id_set
      FROM _pgrec.scan_user_vectors(query.dataset_id, linked_ids, NULL, NULL) u);
  END IF;
  RETURN ARRAY(
    SELECT ROW(_pgrec.filter_candidates(l.others, query.among))::_pgrec.id_set
    FROM _pgrec.scan_likes(
      query.dataset_id, _pgrec.get_opposite_entity(query.entity), linked_ids, delta.user_ids, delta.users) l);
END $$;

-- Adds candidate_ids, whose intersections with best.id have the aligned sizes, to the Jaccard list `best`.
CREATE FUNCTION _pgrec.add_jaccard_candidates(
  query _pgrec.neighbour_query, best _pgrec.scored_list, candidate_ids int[], intersection_sizes int[],
  like_counts int[], ranks int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  own_id constant int := best.id;
  like_count constant int := like_counts[own_id];
  min_score constant float8 := coalesce(best.scores[query.max_results], query.threshold);
BEGIN
  IF candidate_ids IS NULL THEN
    RETURN best;
  END IF;
  SELECT array_agg(id), array_agg(score) INTO best.neighbour_ids, best.scores
  FROM (SELECT * FROM (
          SELECT * FROM (
            SELECT id, _pgrec.compute_jaccard(size, like_count, like_counts[id]) AS score
            FROM (SELECT unnest(candidate_ids) AS id, unnest(intersection_sizes) AS size) candidates
            WHERE size >= query.min_support OFFSET 0) scored
          WHERE score >= min_score AND _pgrec.meets_score_cutoff(query.score_cutoffs, own_id, id, score)
          UNION ALL
          SELECT unnest(best.neighbour_ids), unnest(best.scores)) entries
        ORDER BY score DESC, ranks[id] LIMIT query.max_results) top
  WHERE score > query.threshold;
  RETURN best;
END $$;

-- Removes list.id from the list, and truncates the rest to max_length entries.
CREATE FUNCTION _pgrec.remove_own_id(list _pgrec.scored_list, max_length int)
RETURNS _pgrec.scored_list LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  own_index constant int := _pgrec.find_index(list.neighbour_ids, list.id);
BEGIN
  IF own_index > 0 THEN
    list.neighbour_ids := array_remove(list.neighbour_ids, list.id);
    list.scores := list.scores[:own_index - 1] || list.scores[own_index + 1:];
  END IF;
  max_length := least(max_length, cardinality(list.scores));
  RETURN ROW(list.id, coalesce(list.neighbour_ids[:max_length], '{}'),
             coalesce(list.scores[:max_length], '{}'))::_pgrec.scored_list;
END $$;
