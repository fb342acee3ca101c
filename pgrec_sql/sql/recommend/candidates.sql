-- The sources of candidates for the filter stage.

CREATE OR REPLACE FUNCTION _pgrec.build_list_source(list _pgrec.scored_list, uses_features boolean DEFAULT false)
RETURNS _pgrec.candidate_source LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ROW('list', list, NULL, NULL, uses_features)::_pgrec.candidate_source;

CREATE OR REPLACE FUNCTION _pgrec.build_kernel_source(query _pgrec.neighbour_query, id int)
RETURNS _pgrec.candidate_source LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ROW('kernel', NULL, query, id, false)::_pgrec.candidate_source;

CREATE OR REPLACE FUNCTION _pgrec.build_trending_source()
RETURNS _pgrec.candidate_source LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ROW('trending', NULL, NULL, NULL, false)::_pgrec.candidate_source;

-- Returns the best max_results items by like count. Reads only the pages whose max_count can qualify.
CREATE OR REPLACE FUNCTION _pgrec.find_most_liked(dataset_id int, among_ids int[], max_results int)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
#variable_conflict use_variable
DECLARE
  like_counts int[];
  min_count int;
  best _pgrec.scored_list;
BEGIN
  IF among_ids IS NOT NULL THEN
    like_counts := _pgrec.get_like_counts(dataset_id, 'item', NULL);
    SELECT array_agg(id), array_agg(like_counts[id]) INTO best.neighbour_ids, best.scores
    FROM (SELECT id FROM unnest(among_ids) id WHERE like_counts[id] > 0
          ORDER BY like_counts[id] DESC LIMIT max_results) top;
    RETURN best;
  END IF;
  min_count := greatest(1, (SELECT p.max_count FROM pgrec.like_counts p
                            WHERE p.dataset_id = dataset_id AND p.entity = 'item' AND max_results > 0
                            ORDER BY p.max_count DESC OFFSET max_results - 1 LIMIT 1));
  SELECT array_agg(id), array_agg(like_count) INTO best.neighbour_ids, best.scores
  FROM (SELECT * FROM _pgrec.scan_like_counts(dataset_id, 'item', min_count)
        ORDER BY like_count DESC LIMIT max_results) top;
  RETURN best;
END $$;

-- Returns the best max_results items by decayed like count, or by plain like count where there are no trends.
CREATE OR REPLACE FUNCTION _pgrec.find_trending(model _pgrec.model, among_ids int[], max_results int)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  half_life_seconds constant float8 := _pgrec.get_half_life('short');
  min_score constant float8 := 1e-200;  -- stays positive under any boost
  untimed_like_score constant float8 := 1e-220;
  -- Trends are accumulated in log space, which leaves an error near 1e-12. Rounding to 24 bits lets equal counts tie.
  rounding_factor constant float8 := 2 ^ 29 + 1;
  reference_time float8;
  best _pgrec.scored_list;
BEGIN
  IF NOT (_pgrec.has_clock_times(model)
          AND EXISTS (SELECT FROM pgrec.item_trends t WHERE t.dataset_id = model.dataset_id)) THEN
    RETURN _pgrec.find_most_liked(model.dataset_id, among_ids, max_results);
  END IF;
  reference_time := _pgrec.get_reference_time(model.dataset_id);
  SELECT array_agg(item_id), array_agg(score * rounding_factor - (score * rounding_factor - score))
  INTO best.neighbour_ids, best.scores
  FROM (SELECT item_id, greatest(_pgrec.decay_trend(short_trend, half_life_seconds, reference_time), min_score) AS score
        FROM ((SELECT t.item_id, t.short_trend FROM pgrec.item_trends t
               WHERE among_ids IS NULL AND t.dataset_id = model.dataset_id
               ORDER BY t.short_trend DESC LIMIT max_results)
              UNION ALL
              (SELECT t.item_id, t.short_trend
               FROM unnest(among_ids) id, LATERAL (
                 SELECT * FROM pgrec.item_trends t WHERE t.item_id = id AND t.dataset_id = model.dataset_id OFFSET 0) t
               ORDER BY t.short_trend DESC LIMIT max_results)) top
        OFFSET 0) decayed;
  IF cardinality(best.neighbour_ids) = least(max_results, cardinality(among_ids)) THEN
    RETURN best;
  END IF;
  -- An item whose likes all lack a time has no trend. It is older than any other, and ordered by like count.
  SELECT best.neighbour_ids || array_agg(item_id), best.scores || array_agg(like_count * untimed_like_score)
  INTO best.neighbour_ids, best.scores
  FROM _pgrec.find_most_liked(model.dataset_id, among_ids, max_results) liked,
       unnest(liked.neighbour_ids, liked.scores) item(item_id, like_count)
  WHERE item_id NOT IN (SELECT unnest(best.neighbour_ids));
  RETURN best;
END $$;

-- Returns the source's best max_results candidates that pass the filter's id sets, best first; fewer only if the
-- source has no more.
CREATE OR REPLACE FUNCTION _pgrec.fetch_candidates(
  model _pgrec.model, source _pgrec.candidate_source, filter _pgrec.list_filter, max_results int, delta _pgrec.delta)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  among_ids constant int[] := _pgrec.subtract_set(filter.among_ids, filter.excluded_ids);
  fetch_limit constant int := max_results + cardinality(filter.excluded_ids);
  query _pgrec.neighbour_query := source.query;
  like_counts int[];
  list _pgrec.scored_list;
BEGIN
  IF among_ids = '{}' THEN
    RETURN NULL;
  END IF;
  CASE source.kind
    WHEN 'list' THEN
      list := source.list;
    WHEN 'trending' THEN
      list := _pgrec.find_trending(model, among_ids, fetch_limit);
    WHEN 'kernel' THEN
      query.among := among_ids;
      query.max_results := fetch_limit;
      like_counts := _pgrec.get_like_counts(model.dataset_id, query.entity, delta);
      list := _pgrec.find_neighbours(query, source.id, like_counts, NULL, delta);
  END CASE;
  -- The sets are read from `filter`: an array variable is expanded, and each search would copy it.
  SELECT array_agg(id), array_agg(score) INTO list.neighbour_ids, list.scores
  FROM (SELECT * FROM (SELECT unnest(list.neighbour_ids) AS id, unnest(list.scores) AS score) candidates
        WHERE NOT _pgrec.sorted_set_contains(filter.excluded_ids, id)
          AND (among_ids IS NULL OR _pgrec.sorted_set_contains(filter.among_ids, id))
        LIMIT max_results) allowed;
  RETURN list;
END $$;
