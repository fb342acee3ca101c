-- Attributes log-scores to signals and seeds.

-- Returns, by signal index and then by position in item_ids, what one unit of a signal's sum contributes to the item's
-- log-score. Multiplying it by a seed's term divides the contribution among the seeds in proportion to their terms.
CREATE FUNCTION _pgrec.compute_unit_contributions(profile _pgrec.ranking_profile, item_ids int[])
RETURNS float8[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  weights constant _pgrec.signal_weights := profile.weights;
  units float8[] := array_fill(0::float8, ARRAY[cardinality(profile.signal_sums), cardinality(item_ids)]);
  signal_index int := 0;
  sums _pgrec.scored_list;
  item_id int;
BEGIN
  FOREACH sums IN ARRAY profile.signal_sums LOOP
    signal_index := signal_index + 1;
    CONTINUE WHEN sums.scores IS NULL;
    FOREACH item_id IN ARRAY _pgrec.intersect_sets(sums.neighbour_ids, item_ids) LOOP
      units[signal_index][_pgrec.find_index(item_ids, item_id)] :=
        (_pgrec.get_item_weights(weights, profile.seen_ids, item_id))[signal_index]
        * _pgrec.compute_relative_value(sums.neighbour_ids, sums.scores, item_id)
        / sums.scores[_pgrec.find_index(sums.neighbour_ids, item_id)];
    END LOOP;
  END LOOP;
  RETURN units;
END $$;

-- Returns each seed's contribution to each of item_ids, a set. `units` is from compute_unit_contributions.
CREATE FUNCTION _pgrec.scan_seed_contributions(seed_lists _pgrec.seed_list[], item_ids int[], units float8[])
RETURNS TABLE (item_id int, signal_index int, seed_id int, contribution float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT pair.id, pair.signal_index, pair.seed_id,
         units[pair.signal_index][_pgrec.find_index(item_ids, pair.id)] * pair.weight
           * pair.scores[_pgrec.find_index(pair.neighbour_ids, pair.id)]
  FROM (SELECT l.*, unnest(_pgrec.intersect_sets(l.neighbour_ids, item_ids)) AS id FROM unnest(seed_lists) l) pair
$$;

-- Returns aligned arrays that pair each item with the seeds that added most to its score: several if they tie, none if
-- no seed added anything.
CREATE FUNCTION _pgrec.find_top_seeds(
  profile _pgrec.ranking_profile, seed_lists _pgrec.seed_list[], item_ids int[],
  OUT explained_ids int[], OUT seed_ids int[])
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  sorted_ids constant int[] := _pgrec.to_set(item_ids);
  units constant float8[] := _pgrec.compute_unit_contributions(profile, sorted_ids);
BEGIN
  SELECT array_agg(item_id), array_agg(seed_id) INTO explained_ids, seed_ids
  FROM (SELECT *, rank() OVER (PARTITION BY item_id ORDER BY total DESC)
        FROM (SELECT item_id, seed_id, _pgrec.round_to_40_bits(sum(contribution)) AS total
              FROM _pgrec.scan_seed_contributions(seed_lists, sorted_ids, units) GROUP BY item_id, seed_id) totals
       ) ranked
  WHERE rank = 1 AND total > 0;
END $$;

-- Returns the non-zero terms of the item's log-score. seed_id is NULL for a signal that has no seeds.
CREATE FUNCTION _pgrec.explain_score(model _pgrec.model, profile _pgrec.ranking_profile, item_id int)
RETURNS TABLE (signal text, seed_id int, contribution float8) LANGUAGE plpgsql STABLE AS $$
DECLARE
  weights constant float8[] := _pgrec.get_item_weights(profile.weights, profile.seen_ids, item_id);
  units constant float8[] := _pgrec.compute_unit_contributions(profile, ARRAY[item_id]);
  reference_time constant float8 := _pgrec.get_trend_time(model);
BEGIN
  RETURN QUERY
  SELECT term.*
  FROM (SELECT s.name, c.seed_id, sum(c.contribution)
        FROM _pgrec.scan_seed_contributions(profile.seed_lists, ARRAY[explain_score.item_id], units) c
        JOIN _pgrec.list_signals() s USING (signal_index)
        GROUP BY s.name, c.seed_id
        UNION ALL
        SELECT s.name, NULL, weights[s.signal_index] * v.signal_values[s.signal_index]
        FROM _pgrec.scan_signal_values(
               model.dataset_id, profile.signal_sums, reference_time, ARRAY[explain_score.item_id]) v,
             _pgrec.list_signals() s
        WHERE s.rank_exponent IS NULL) term(signal, seed_id, contribution)
  WHERE term.contribution <> 0;
END $$;
