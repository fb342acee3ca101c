-- Scores lists and predictions on a training copy against the hold-out.

-- hit_positions are those of the relevant items in a list, from 1.
CREATE FUNCTION _pgrec.compute_ndcg(hit_positions bigint[], relevant_count int, k int)
RETURNS float8 LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  RETURN coalesce((SELECT sum(1 / ln(position + 1)) FROM unnest(hit_positions) position WHERE position <= k), 0)
         / (SELECT sum(1 / ln(position + 1)) FROM generate_series(1, least(k, relevant_count)) position);
END $$;

-- Returns the list that the user gets from `recommender`: 'model', 'trending' or 'most_liked'.
CREATE FUNCTION _pgrec.recommend_from_copy(
  model _pgrec.model, recommender text, user_key text, k int, matrix _pgrec.scored_list[])
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  vector constant _pgrec.user_vector := _pgrec.get_training_vector(model, user_key);
  filter constant _pgrec.list_filter := _pgrec.exclude_ids(_pgrec.build_list_filter(model, 'item', k), vector.item_ids);
BEGIN
  IF recommender = 'model' THEN
    RETURN _pgrec.recommend_for_profile(model, _pgrec.build_user_profile(model, vector, matrix, false), filter);
  ELSIF recommender = 'most_liked' THEN
    model.time_column := NULL;
  END IF;
  RETURN _pgrec.pad_entries(model, '{}', filter);
END $$;

-- Returns the lists of every task_count-th held-out user, starting at offset task_index.
CREATE FUNCTION _pgrec.list_task_recommendations(
  model _pgrec.model, recommender text, held_out _pgrec.user_rows[], k int, matrix _pgrec.scored_list[],
  task_index int, task_count int)
RETURNS TABLE (user_index int, entries _pgrec.entry[]) LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000000
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN QUERY SELECT i, _pgrec.recommend_from_copy(model, recommender, held_out[i].user_key, k, matrix)
               FROM generate_series(task_index + 1, cardinality(held_out), task_count) i;
END $$;

CREATE FUNCTION _pgrec.list_recommendations(
  model _pgrec.model, recommender text, held_out _pgrec.user_rows[], k int, matrix _pgrec.scored_list[])
RETURNS TABLE (user_index int, entries _pgrec.entry[]) LANGUAGE plpgsql STABLE
SET enable_parallel_append = on SET parallel_setup_cost = 0 SET parallel_tuple_cost = 0 AS $$
DECLARE
  task_count constant int := _pgrec.count_user_tasks(held_out);
BEGIN
  IF task_count = 1 THEN
    RETURN QUERY SELECT * FROM _pgrec.list_task_recommendations(model, recommender, held_out, k, matrix, 0, 1);
  ELSE
    RETURN QUERY
    SELECT l.*
    FROM _pgrec.scan_parallel_tasks(task_count) t,
         _pgrec.list_task_recommendations(model, recommender, held_out, k, matrix, t.task_index, task_count) l;
  END IF;
END $$;

CREATE FUNCTION _pgrec.measure_lists(
  model _pgrec.model, recommender text, held_out _pgrec.user_rows[], k int, matrix _pgrec.scored_list[])
RETURNS _pgrec.list_accuracy LANGUAGE plpgsql STABLE AS $$
DECLARE
  accuracy _pgrec.list_accuracy;
BEGIN
  WITH lists AS MATERIALIZED (
    SELECT held_out[l.user_index].item_keys AS relevant_keys, l.entries
    FROM _pgrec.list_recommendations(model, recommender, held_out, k, matrix) l
    ORDER BY l.user_index  -- the means then round the same way in every run
  ), hits AS MATERIALIZED (
    SELECT cardinality(relevant_keys) AS relevant_count,
           ARRAY(SELECT e.ordinality FROM unnest(entries) WITH ORDINALITY e
                 WHERE e.key = ANY (relevant_keys)) AS positions
    FROM lists
  )
  SELECT avg(cardinality(positions)::float8 / k), avg(cardinality(positions)::float8 / relevant_count),
         avg(_pgrec.compute_ndcg(positions, relevant_count, k)),
         (SELECT count(DISTINCT e.id) FROM lists, unnest(lists.entries) e)::float8
           / _pgrec.get_last_id(model.dataset_id, 'item')
  INTO accuracy FROM hits;
  RETURN accuracy;
END $$;

-- Returns the RMSE of predict_rating, and that of the mean rating, over the `sample` held-out ratings with the smallest
-- draws. Both are NULL without ratings.
CREATE FUNCTION _pgrec.measure_predictions(
  model _pgrec.model, held_out _pgrec.user_rows[], seed int, sample int, OUT model_rmse float8, OUT mean_rmse float8)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  mean_rating constant float8 := _pgrec.get_mean_rating(model.dataset_id);
BEGIN
  SELECT sqrt(avg((_pgrec.predict_rating(model, user_key, item_key) - rating) ^ 2)),
         sqrt(avg((mean_rating - rating) ^ 2))
  INTO model_rmse, mean_rmse
  FROM (SELECT h.user_key, r.item_key, r.rating::float8
        FROM unnest(held_out) h, unnest(h.item_keys, h.ratings) r(item_key, rating) WHERE r.rating IS NOT NULL
        ORDER BY _pgrec.compute_draw(seed, h.user_key || ':' || r.item_key) LIMIT sample) ratings;
END $$;
