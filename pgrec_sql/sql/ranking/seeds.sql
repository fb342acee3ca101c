-- Chooses the items that a personal list starts from.

CREATE FUNCTION _pgrec.get_mean_rating(dataset_id int)
RETURNS numeric LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  RETURN (SELECT _pgrec.compute_mean(d.rating_sum, d.rating_count) FROM pgrec.datasets d
          WHERE d.dataset_id = get_mean_rating.dataset_id AND d.rating_count > 0);
END $$;

-- Returns the user's likes or, if there are none, the items that they rated at or above the dataset's mean rating.
CREATE FUNCTION _pgrec.find_positive_items(model _pgrec.model, vector _pgrec.user_vector)
RETURNS int[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  min_rating numeric;
BEGIN
  IF vector.liked_ids <> '{}' OR vector.ratings IS NULL THEN
    RETURN coalesce(vector.liked_ids, '{}');
  END IF;
  min_rating := _pgrec.get_mean_rating(model.dataset_id)
                - _pgrec.compute_rounding_tolerance(vector.lowest_rating, vector.highest_rating);
  RETURN ARRAY(SELECT r.item_id FROM unnest(vector.item_ids, vector.ratings) r(item_id, rating)
               WHERE r.rating >= min_rating AND NOT _pgrec.sorted_set_contains(vector.disliked_ids, r.item_id));
END $$;

-- Returns the latest max_seeds of item_ids, a subset of the vector's items. Among equal times the largest weights come
-- first, and all share the mean of their ranks. Without times every rank is 1.
CREATE FUNCTION _pgrec.select_seeds(vector _pgrec.user_vector, item_ids int[], max_seeds int)
RETURNS _pgrec.seed_set LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  -- A subscript scans the array if it has a NULL element.
  times constant float8[] := array_replace(vector.times, NULL, '-Infinity');
  weights constant float8[] := vector.weights;
  seeds _pgrec.seed_set;
BEGIN
  SELECT coalesce(array_agg(id), '{}'), array_agg(recency_rank), array_agg(ln(1 + weight) / ln(2::float8)) INTO seeds
  FROM (SELECT id, weight,
               CASE WHEN times IS NULL THEN 1 ELSE (rank() OVER recency + count(*) OVER recency)::float8 / 2 END
        FROM (SELECT id, times[width_bucket(id, vector.item_ids)] AS time,
                     coalesce(abs(weights[width_bucket(id, vector.item_ids)]), 1) AS weight
              FROM unnest(item_ids) id) pairs
        WINDOW recency AS (ORDER BY time DESC)
        ORDER BY time DESC, weight DESC, id DESC LIMIT max_seeds) latest(id, weight, recency_rank);
  RETURN seeds;
END $$;

-- Returns how often the user has had each of item_ids, largest first. Counts decay to the user's latest time: the
-- signal is relative to its maximum, so any other reference time would give the same values.
CREATE FUNCTION _pgrec.sum_repeats(model _pgrec.model, vector _pgrec.user_vector, item_ids int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  half_life_seconds constant float8 := _pgrec.get_half_life('repeat');
  max_half_lives constant float8 := 40;  -- also the age of a NULL time
  times constant float8[] := CASE WHEN _pgrec.has_clock_times(model) THEN vector.times END;
  latest_time constant float8 := (SELECT max(time) FROM unnest(times) time);
  repeatable constant _pgrec.id_set := ROW(item_ids);  -- an array variable would be copied at each search
  sums _pgrec.scored_list;
BEGIN
  SELECT array_agg(id), array_agg(total) INTO sums.neighbour_ids, sums.scores
  FROM (SELECT id, coalesce(repeat_count, 1) * 2 ^ -least((latest_time - time) / half_life_seconds, max_half_lives)
        FROM unnest(vector.item_ids, vector.repeat_counts, times) pair(id, repeat_count, time)
        WHERE _pgrec.sorted_set_contains(repeatable.ids, id)
        ORDER BY 2 DESC) decayed(id, total);
  RETURN sums;
END $$;
