-- predict_rating: biases for the user and the item, plus a weighted mean of the user's residuals on similar items.

CREATE OR REPLACE FUNCTION _pgrec.get_rating_range(
  model _pgrec.model, delta _pgrec.delta, OUT min_rating float8, OUT max_rating float8)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  SELECT least(min(pending.lowest_rating),
               (SELECT u.lowest_rating FROM pgrec.user_vectors u
                WHERE u.dataset_id = model.dataset_id AND u.lowest_rating IS NOT NULL
                  AND NOT _pgrec.sorted_set_contains(delta.user_ids, u.id)
                ORDER BY u.lowest_rating LIMIT 1)),
         greatest(max(pending.highest_rating),
                  (SELECT u.highest_rating FROM pgrec.user_vectors u
                   WHERE u.dataset_id = model.dataset_id AND u.highest_rating IS NOT NULL
                     AND NOT _pgrec.sorted_set_contains(delta.user_ids, u.id)
                   ORDER BY u.highest_rating DESC LIMIT 1))
  INTO min_rating, max_rating FROM unnest(delta.users) pending;
END $$;

-- Returns the mean of all ratings, corrected by `delta`; NULL if there is none.
CREATE OR REPLACE FUNCTION _pgrec.get_current_mean_rating(model _pgrec.model, delta _pgrec.delta)
RETURNS numeric LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT _pgrec.compute_mean(sum(rating_sum), sum(rating_count)::bigint)
          FROM (SELECT d.rating_sum, d.rating_count FROM pgrec.datasets d WHERE d.dataset_id = model.dataset_id
                UNION ALL
                SELECT u.rating_sum_change, u.rating_count_change FROM unnest(delta.users) u) totals
          HAVING sum(rating_count) > 0);
END $$;

-- Returns the mean of rating_count residuals, shrunk toward 0.
CREATE OR REPLACE FUNCTION _pgrec.compute_bias(residual_sum float8, rating_count bigint)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(residual_sum / (5 + rating_count), 0);

-- Returns the items' biases, aligned with item_ids.
CREATE OR REPLACE FUNCTION _pgrec.compute_item_biases(
  model _pgrec.model, item_ids int[], overall_mean float8, delta _pgrec.delta)
RETURNS float8[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  rerated_ids constant int[] := _pgrec.to_set(ARRAY(SELECT unnest(u.rerated_ids) FROM unnest(delta.users) u));
BEGIN
  RETURN ARRAY(
    SELECT CASE WHEN _pgrec.sorted_set_contains(rerated_ids, id)
      THEN (SELECT _pgrec.compute_bias(sum(rating - overall_mean), count(rating))
            FROM _pgrec.scan_item_ratings(model.dataset_id, ARRAY[id], delta.user_ids, delta.users) r,
                 unnest(r.ratings) rating)
      ELSE (SELECT _pgrec.compute_bias(sum(c.rating_sum - c.rating_count * overall_mean), sum(c.rating_count))
            FROM pgrec.item_posting_chunks c WHERE c.dataset_id = model.dataset_id AND c.item_id = id) END
    FROM unnest(item_ids) id);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.predict_rating(model _pgrec.model, user_key text, item_key text)
RETURNS float8 LANGUAGE plpgsql STABLE AS $$
DECLARE
  similarity_power constant float8 := 3;
  like_count_shrinkage constant float8 := 10;
  weight_shrinkage constant float8 := 0.004;
  query _pgrec.neighbour_query := _pgrec.build_neighbour_query(model, 'item', 0, NULL);
  delta _pgrec.delta;
  vector _pgrec.user_vector;
  item_id int;
  overall_mean float8;
  like_counts int[];
  similar_items _pgrec.scored_list;
  estimate float8;
BEGIN
  PERFORM _pgrec.require_ratings(model, 'predict_rating');
  delta := _pgrec.get_pending_delta(model);
  overall_mean := _pgrec.get_current_mean_rating(model, delta);
  IF overall_mean IS NULL THEN
    RETURN NULL;
  END IF;
  vector := _pgrec.get_rating_vector(model, user_key, delta);
  item_id := (_pgrec.encode_keys(model.dataset_id, 'item', ARRAY[item_key], delta))[1];
  IF item_id IS NOT NULL AND vector.ratings IS NOT NULL THEN
    query.metric := 'jaccard';
    query.min_support := 1;
    query.among := array_remove(vector.item_ids, item_id);
    like_counts := _pgrec.get_like_counts(model.dataset_id, 'item', delta);
    similar_items := _pgrec.find_neighbours(query, item_id, like_counts, NULL, delta);
  END IF;

  WITH rated AS MATERIALIZED (
    SELECT rating::float8 - overall_mean - bias AS residual,
           similar_items.scores[_pgrec.find_index(similar_items.neighbour_ids, id)] ^ similarity_power
             * (like_count / (like_count + like_count_shrinkage)) AS weight
    FROM unnest(vector.item_ids, vector.ratings,
                _pgrec.compute_item_biases(model, vector.item_ids, overall_mean, delta)) r(id, rating, bias),
         LATERAL (SELECT least(like_counts[item_id], like_counts[id])::float8 AS like_count) smaller
    WHERE rating IS NOT NULL
  )
  SELECT overall_mean + (_pgrec.compute_item_biases(model, ARRAY[item_id], overall_mean, delta))[1] + user_bias
       + (SELECT coalesce(sum(weight * (residual - user_bias)) / (weight_shrinkage + sum(weight)), 0) FROM rated)
  INTO estimate FROM (SELECT _pgrec.compute_bias(sum(residual), count(*)) AS user_bias FROM rated) biases;
  RETURN (SELECT least(greatest(estimate, r.min_rating), r.max_rating) FROM _pgrec.get_rating_range(model, delta) r);
END $$;

-- Returns the user's current rows, with the item ids of `delta`.
CREATE OR REPLACE FUNCTION _pgrec.get_rating_vector(model _pgrec.model, user_key text, delta _pgrec.delta)
RETURNS _pgrec.user_vector LANGUAGE plpgsql STABLE AS $$
DECLARE
  user_id int;
  vector _pgrec.user_vector;
BEGIN
  IF model.freshness <> 'immediate' THEN
    RETURN _pgrec.get_current_user_vector(model, user_key);
  END IF;
  user_id := (_pgrec.encode_keys(model.dataset_id, 'user', ARRAY[user_key], delta))[1];
  IF _pgrec.sorted_set_contains(delta.user_ids, user_id) THEN
    RETURN delta.users[_pgrec.find_index(delta.user_ids, user_id)];
  END IF;
  SELECT u.item_ids, u.ratings INTO vector.item_ids, vector.ratings
  FROM pgrec.user_vectors u WHERE u.dataset_id = model.dataset_id AND u.id = user_id;
  RETURN vector;
END $$;
