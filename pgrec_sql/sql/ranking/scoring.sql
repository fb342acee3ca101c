-- Scores items for a ranking_profile. Scores depend on nothing but the profile and the item.

-- Returns ln(1 + 20 * the item's sum / the largest sum), or 0 if the item has no sum.
CREATE FUNCTION _pgrec.compute_relative_value(summed_ids int[], sums float8[], item_id int)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(ln(1 + 20 * sums[_pgrec.find_index(summed_ids, item_id)] / sums[1]), 0);

CREATE FUNCTION _pgrec.compute_trend_value(trend float8, half_life_kind text, reference_time float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ln(0.1 + coalesce(_pgrec.decay_trend(trend, _pgrec.get_half_life(half_life_kind), reference_time), 0));

-- Returns the values of the signals that do not depend on the user. Callers disable nested loops, so that like counts
-- and trends take one index scan each.
CREATE FUNCTION _pgrec.scan_item_signals(dataset_id int, reference_time float8, item_ids int[])
RETURNS TABLE (item_id int, popularity float8, trend_short float8, trend_long float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT item.id, ln(1 + coalesce(c.counts[_pgrec.get_like_count_index(item.id)], 0)::float8),
         _pgrec.compute_trend_value(t.short_trend, 'short', reference_time),
         _pgrec.compute_trend_value(t.long_trend, 'long', reference_time)
  FROM (SELECT unnest(item_ids) AS id) item
  LEFT JOIN pgrec.like_counts c
    ON c.page = _pgrec.get_like_count_page(item.id) AND c.dataset_id = scan_item_signals.dataset_id
       AND c.entity = 'item' AND c.page = ANY (ARRAY(SELECT DISTINCT _pgrec.get_like_count_page(unnest(item_ids))))
  LEFT JOIN pgrec.item_trends t
    ON t.item_id = item.id AND t.dataset_id = scan_item_signals.dataset_id AND t.item_id = ANY (item_ids)
       AND reference_time IS NOT NULL
  OFFSET 0
$$;

CREATE FUNCTION _pgrec.compute_new_item_value(sums _pgrec.scored_list[], item_id int, popularity float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN popularity > 0 THEN 0
            ELSE _pgrec.compute_relative_value(sums[4].neighbour_ids, sums[4].scores, item_id) END;

-- Returns each item's signal values, in the order of list_signals().
CREATE FUNCTION _pgrec.scan_signal_values(
  dataset_id int, sums _pgrec.scored_list[], reference_time float8, item_ids int[])
RETURNS TABLE (item_id int, signal_values float8[]) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT item_id,
         ARRAY[_pgrec.compute_relative_value(sums[1].neighbour_ids, sums[1].scores, item_id),
               _pgrec.compute_relative_value(sums[2].neighbour_ids, sums[2].scores, item_id),
               _pgrec.compute_relative_value(sums[3].neighbour_ids, sums[3].scores, item_id),
               _pgrec.compute_relative_value(sums[4].neighbour_ids, sums[4].scores, item_id),
               _pgrec.compute_relative_value(sums[5].neighbour_ids, sums[5].scores, item_id),
               _pgrec.compute_relative_value(sums[6].neighbour_ids, sums[6].scores, item_id),
               popularity, trend_short, trend_long, _pgrec.compute_new_item_value(sums, item_id, popularity)]
  FROM _pgrec.scan_item_signals(dataset_id, reference_time, item_ids)
  OFFSET 0
$$;

CREATE FUNCTION _pgrec.compute_weighted_sum(w float8[], x float8[])
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN w[1] * x[1] + w[2] * x[2] + w[3] * x[3] + w[4] * x[4] + w[5] * x[5] + w[6] * x[6] + w[7] * x[7] + w[8] * x[8]
       + w[9] * x[9] + w[10] * x[10];

CREATE FUNCTION _pgrec.get_item_weights(weights _pgrec.signal_weights, seen_ids int[], item_id int)
RETURNS float8[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN _pgrec.sorted_set_contains(seen_ids, item_id) THEN (weights).seen ELSE (weights).unseen END;

-- Returns NULL for a model without trends.
CREATE FUNCTION _pgrec.get_trend_time(model _pgrec.model)
RETURNS float8 LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN _pgrec.has_clock_times(model) THEN _pgrec.get_reference_time((model).dataset_id) END;

-- Returns the scores of item_ids, best first: exp() of the weighted sum of scan_signal_values. It adds a term for each
-- signal in use, because initializing one expression for all signals costs as much as scoring a hundred items.
CREATE FUNCTION _pgrec.score_items(model _pgrec.model, profile _pgrec.ranking_profile, item_ids int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE
SET enable_nestloop = off SET enable_mergejoin = off SET enable_sort = off AS $$
DECLARE
  dataset_id constant int := model.dataset_id;
  reference_time constant float8 := _pgrec.get_trend_time(model);
  weights constant _pgrec.signal_weights := profile.weights;
  ranked _pgrec.scored_list;
BEGIN
  SELECT coalesce(array_agg(item_id), '{}'), coalesce(array_agg(exp(_pgrec.round_to_40_bits(total))), '{}')
  INTO ranked.neighbour_ids, ranked.scores
  FROM (SELECT item_id, sum(term) AS total
        FROM (SELECT item_id, w[7] * popularity + w[8] * trend_short + w[9] * trend_long
                              + w[10] * _pgrec.compute_new_item_value(profile.signal_sums, item_id, popularity)
              FROM (SELECT *, _pgrec.get_item_weights(weights, profile.seen_ids, item_id) AS w
                    FROM _pgrec.scan_item_signals(dataset_id, reference_time, item_ids) OFFSET 0) items
              UNION ALL
              SELECT item_id, (_pgrec.get_item_weights(weights, profile.seen_ids, item_id))[ordinality]
                              * _pgrec.compute_relative_value(neighbour_ids, scores, item_id)
              FROM (SELECT unnest(_pgrec.intersect_sets(s.neighbour_ids, item_ids)) AS item_id, s.*
                    FROM unnest(profile.signal_sums) WITH ORDINALITY s) summed
             ) terms(item_id, term)
        GROUP BY item_id ORDER BY total DESC) ordered;
  RETURN ranked;
END $$;

-- Returns the set of items worth scoring, none of them in skip_ids, a set. The signals with lists divide
-- candidate_limit (NULL: no limit) equally; 'repeat' and each trend add their own best.
CREATE FUNCTION _pgrec.select_candidates(
  model _pgrec.model, profile _pgrec.ranking_profile, skip_ids int[], candidate_limit int)
RETURNS int[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  trend_limit constant int := 50;
  weights constant _pgrec.signal_weights := profile.weights;
  sums constant _pgrec.scored_list[] := profile.signal_sums;
  skipped constant _pgrec.id_set := ROW(skip_ids);  -- an array variable would be copied at each search
  signal_limit int;
  signal_names text[];
  signal_indexes int[];
BEGIN
  SELECT array_agg(s.name), array_agg(s.signal_index), ceil(candidate_limit::float8 / greatest(count(s.max_seeds), 1))
  INTO signal_names, signal_indexes, signal_limit
  FROM _pgrec.list_signals() s WHERE _pgrec.is_signal_used(weights, s.signal_index);
  RETURN _pgrec.to_set(ARRAY(
    SELECT best.id
    FROM unnest(signal_indexes) signal_index, LATERAL (
      SELECT id FROM (SELECT unnest((sums[signal_index]).neighbour_ids) AS id) summed
      WHERE NOT _pgrec.sorted_set_contains(skipped.ids, id) LIMIT signal_limit) best
    UNION ALL
    (SELECT t.item_id FROM pgrec.item_trends t
     WHERE 'trend_short' = ANY (signal_names) AND t.dataset_id = model.dataset_id
       AND NOT _pgrec.sorted_set_contains(skipped.ids, t.item_id)
     ORDER BY t.short_trend DESC LIMIT trend_limit)
    UNION ALL
    (SELECT t.item_id FROM pgrec.item_trends t
     WHERE 'trend_long' = ANY (signal_names) AND t.dataset_id = model.dataset_id
       AND NOT _pgrec.sorted_set_contains(skipped.ids, t.item_id)
     ORDER BY t.long_trend DESC LIMIT trend_limit)));
END $$;
