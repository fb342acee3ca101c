-- Fits the ranker's weights on a hold-out. docs/ranking.md has the method.

CREATE FUNCTION _pgrec.get_min_fitted_users()
RETURNS int LANGUAGE sql IMMUTABLE
RETURN 30;

-- Returns an example for each item that the user's lists would consider, with or without include_seen.
CREATE FUNCTION _pgrec.list_user_examples(
  model _pgrec.model, relevant _pgrec.user_rows, user_index int, matrix _pgrec.scored_list[])
RETURNS SETOF _pgrec.example LANGUAGE plpgsql STABLE PARALLEL SAFE
SET enable_nestloop = off SET enable_mergejoin = off AS $$
DECLARE
  candidate_limit constant int := 200;
  vector constant _pgrec.user_vector := _pgrec.get_training_vector(model, relevant.user_key);
  profile constant _pgrec.ranking_profile := _pgrec.build_user_profile(model, vector, matrix);
  relevant_ids constant int[] := _pgrec.encode_keys(model.dataset_id, 'item', relevant.item_keys, NULL);
  reference_time constant float8 := _pgrec.get_trend_time(model);
  candidate_ids int[] := _pgrec.select_candidates(model, profile, vector.item_ids, candidate_limit);
BEGIN
  IF _pgrec.sets_overlap(relevant_ids, vector.item_ids) THEN
    candidate_ids := _pgrec.union_sets(
      candidate_ids, _pgrec.select_candidates(model, profile, vector.disliked_ids, candidate_limit));
  END IF;
  RETURN QUERY
  SELECT user_index, _pgrec.sorted_set_contains(vector.item_ids, v.item_id),
         _pgrec.sorted_set_contains(relevant_ids, v.item_id)::int, 0::float8, v.signal_values
  FROM _pgrec.scan_signal_values(model.dataset_id, profile.signal_sums, reference_time, candidate_ids) v
  WHERE _pgrec.sets_overlap(candidate_ids, relevant_ids);
END $$;

-- Returns the examples of every task_count-th held-out user, starting at offset task_index.
CREATE FUNCTION _pgrec.list_task_examples(
  model _pgrec.model, held_out _pgrec.user_rows[], matrix _pgrec.scored_list[], task_index int, task_count int)
RETURNS SETOF _pgrec.example LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000000
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  FOR user_index IN task_index + 1 .. cardinality(held_out) BY task_count LOOP
    RETURN QUERY SELECT * FROM _pgrec.list_user_examples(model, held_out[user_index], user_index, matrix);
  END LOOP;
END $$;

CREATE FUNCTION _pgrec.list_examples(model _pgrec.model, held_out _pgrec.user_rows[], matrix _pgrec.scored_list[])
RETURNS SETOF _pgrec.example LANGUAGE plpgsql STABLE
SET enable_parallel_append = on SET parallel_setup_cost = 0 SET parallel_tuple_cost = 0 AS $$
DECLARE
  task_count constant int := _pgrec.count_user_tasks(held_out);
BEGIN
  IF task_count = 1 THEN
    RETURN QUERY SELECT * FROM _pgrec.list_task_examples(model, held_out, matrix, 0, 1);
  ELSE
    RETURN QUERY SELECT e.* FROM _pgrec.scan_parallel_tasks(task_count) t,
                                 _pgrec.list_task_examples(model, held_out, matrix, t.task_index, task_count) e;
  END IF;
END $$;

-- Returns the examples of the held-out users who have a relevant candidate, with every available signal computed.
CREATE FUNCTION _pgrec.build_examples(model _pgrec.model, split _pgrec.data_split)
RETURNS _pgrec.example[] LANGUAGE plpgsql AS $$
DECLARE
  parameters constant record := _pgrec.get_matrix_parameters(model.dataset_id);
  all_signals constant float8[] := ARRAY(SELECT 1 FROM _pgrec.list_signals());
  held_out constant _pgrec.user_rows[] := split.held_out;
  matrix _pgrec.scored_list[];
  examples _pgrec.example[];
BEGIN
  model := _pgrec.load_training_copy(model, split.training);
  PERFORM _pgrec.set_copy_weights(model, held_out, ROW(all_signals, all_signals));
  matrix := _pgrec.compute_seed_matrix(model, held_out, parameters.threshold, parameters.k);
  -- The fit samples examples by position, so their order must depend neither on the workers nor on internal ids.
  examples := ARRAY(SELECT e FROM _pgrec.list_examples(model, held_out, matrix) e
                    ORDER BY e.user_index, e.signal_values, e.relevant_count);
  RAISE SQLSTATE 'PR000';
EXCEPTION WHEN SQLSTATE 'PR000' THEN
  RETURN examples;
END $$;

CREATE FUNCTION _pgrec.count_informative_users(examples _pgrec.example[], is_seen boolean)
RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT count(DISTINCT e.user_index) FROM unnest(examples) e
  WHERE e.relevant_count > 0 AND e.is_seen = count_informative_users.is_seen
$$;

-- Replaces each user's unseen examples by one with their total probability mass under unseen_weights.
CREATE FUNCTION _pgrec.collapse_unseen_examples(examples _pgrec.example[], unseen_weights float8[])
RETURNS _pgrec.example[] LANGUAGE sql IMMUTABLE AS $$
  SELECT ARRAY(
    SELECT e FROM unnest(examples) e WHERE e.is_seen
    UNION ALL
    SELECT ROW(e.user_index, false, sum(e.relevant_count),
               ln(sum(exp(_pgrec.compute_weighted_sum(unseen_weights, e.signal_values)))),
               array_fill(0, ARRAY[cardinality(unseen_weights)]))::_pgrec.example
    FROM unnest(examples) e WHERE NOT e.is_seen GROUP BY e.user_index)
$$;

-- Returns the mean nDCG@10 of the users' examples in the order of their scores.
CREATE FUNCTION _pgrec.measure_examples(examples _pgrec.example[], weights _pgrec.signal_weights)
RETURNS float8 LANGUAGE plpgsql STABLE AS $$
DECLARE
  k constant int := 10;
BEGIN
  RETURN (
    SELECT avg(_pgrec.compute_ndcg(hit_positions, relevant_count, k))
    FROM (SELECT array_agg(position) FILTER (WHERE relevant_count > 0), sum(relevant_count)::int
          -- A relevant example comes after those that it ties with, so that equal scores earn nothing.
          FROM (SELECT e.user_index, e.relevant_count,
                       row_number() OVER (PARTITION BY e.user_index ORDER BY score DESC, e.relevant_count) AS position
                FROM (SELECT e.user_index, e.relevant_count,
                             CASE WHEN e.is_seen THEN _pgrec.compute_weighted_sum(weights.seen, e.signal_values)
                                  ELSE _pgrec.compute_weighted_sum(weights.unseen, e.signal_values) END AS score
                      FROM unnest(examples) e) e) ranked
          GROUP BY user_index HAVING sum(relevant_count) > 0) users(hit_positions, relevant_count));
END $$;

-- Returns the lower bound of each weight that is fitted, and NULL for the others. A seed never counts against its
-- neighbours, and features always count, so that new items remain candidates.
CREATE FUNCTION _pgrec.get_min_weights(model _pgrec.model, is_seen boolean)
RETURNS float8[] LANGUAGE sql STABLE AS $$
  SELECT ARRAY(
    SELECT CASE WHEN NOT _pgrec.is_signal_available(model, s.name) OR s.name IN ('similarity', 'dislike', 'new_item')
                  THEN NULL
                WHEN s.name = 'repeat' THEN CASE WHEN is_seen THEN 0 END
                WHEN s.name = 'content' THEN 0.1
                WHEN s.max_seeds IS NOT NULL THEN 0
                ELSE '-Infinity'::float8 END
    FROM _pgrec.list_signals() s)
$$;

-- Returns the penalty on each weight's distance from its prior. The two trends are nearly collinear, and only items
-- tell them apart: users who share a held-out item are one observation of that. So the penalty of 'trend_long' is
-- multiplied by the mean number of users who share one, each counted as in the fit.
CREATE FUNCTION _pgrec.compute_penalties(held_out _pgrec.user_rows[])
RETURNS float8[] LANGUAGE sql STABLE AS $$
  SELECT ARRAY(SELECT 5 * CASE WHEN s.name = 'trend_long' THEN greatest(cluster_size, 1) ELSE 1 END
               FROM _pgrec.list_signals() s)
  FROM (SELECT round((sum(user_count ^ 2) / sum(user_count))::numeric, 4)::float8 AS cluster_size
        FROM (SELECT sum(1 / sqrt(cardinality(h.item_keys))) AS user_count
              FROM unnest(held_out) h, unnest(h.item_keys) key GROUP BY key) items) clusters
$$;

-- Fits as fit_softmax does, and again without any learned signal whose weight is too small to repay reading its lists.
CREATE FUNCTION _pgrec.fit_sparse_weights(
  examples _pgrec.example[], prior_weights float8[], min_weights float8[], penalties float8[])
RETURNS float8[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  min_useful_weight constant float8 := 0.15;
  weights float8[] := _pgrec.fit_softmax(examples, prior_weights, min_weights, penalties);
  signal_index int;
BEGIN
  FOR signal_index IN SELECT _pgrec.get_signal_index(unnest(_pgrec.get_learned_signal_names())) LOOP
    IF weights[signal_index] > 0 AND weights[signal_index] < min_useful_weight THEN
      prior_weights[signal_index] := 0;
      min_weights[signal_index] := NULL;
      weights := _pgrec.fit_softmax(examples, prior_weights, min_weights, penalties);
    END IF;
  END LOOP;
  RETURN weights;
END $$;

-- Returns `weights` with that of 'new_item' fitted. A hold-out has few relevant items without likes, so some of the
-- examples that 'content' finds get the signal values that they would have without theirs.
CREATE FUNCTION _pgrec.fit_new_item_weight(
  model _pgrec.model, examples _pgrec.example[], weights float8[], penalties float8[])
RETURNS float8[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  mask_interval constant int := 4;
  exploration_bonus constant float8 := 0.2;  -- an item that is never shown gets no likes
  content_index constant int := _pgrec.get_signal_index('content');
  new_item_index constant int := _pgrec.get_signal_index('new_item');
  zero_trend constant float8 := _pgrec.compute_trend_value(NULL, 'short', NULL);
BEGIN
  IF NOT _pgrec.is_signal_available(model, 'new_item') THEN
    RETURN weights;
  END IF;
  weights := _pgrec.fit_softmax(
    ARRAY(SELECT ROW(e.user_index, e.is_seen, e.relevant_count, e.fixed_score,
                     CASE WHEN ordinality % mask_interval > 0 OR e.signal_values[content_index] = 0 THEN e.signal_values
                     ELSE ARRAY(SELECT CASE WHEN s.name IN ('content', 'new_item') THEN e.signal_values[content_index]
                                            WHEN s.name IN ('trend_short', 'trend_long') THEN zero_trend ELSE 0 END
                                FROM _pgrec.list_signals() s) END)::_pgrec.example
          FROM unnest(examples) WITH ORDINALITY e),
    weights, ARRAY(SELECT CASE WHEN s.name = 'new_item' THEN 0 END FROM _pgrec.list_signals() s), penalties);
  weights[new_item_index] := round((weights[new_item_index] + exploration_bonus)::numeric, 4);
  RETURN weights;
END $$;

-- Returns the weights fitted on a hold-out of `users`, and the reason if they are the defaults (NULL arrays) instead.
CREATE FUNCTION _pgrec.fit_weights(
  model _pgrec.model, users _pgrec.user_rows[], OUT weights _pgrec.signal_weights, OUT fallback_reason text)
LANGUAGE plpgsql AS $$
DECLARE
  min_users constant int := _pgrec.get_min_fitted_users();
  max_users constant int := 1500;
  target_held_out_rows constant float8 := 5000;
  row_count constant bigint := (SELECT sum(cardinality(r.item_keys)) FROM unnest(users) r);
  -- A short period is more like the next visit, but small data needs a longer one.
  holdout constant float8 := CASE WHEN model.time_column IS NULL THEN 0.2
                                  ELSE least(greatest(target_held_out_rows / row_count, 0.05), 0.2) END;
  split constant _pgrec.data_split := _pgrec.split_rows(model, users, holdout, 0, max_users, true);
  defaults constant float8[] := _pgrec.resolve_weights(model, NULL);
  penalties constant float8[] := _pgrec.compute_penalties(split.held_out);
  prior float8[] := _pgrec.resolve_weights(model, '{}');
  examples _pgrec.example[] := '{}';
  unseen_examples _pgrec.example[];
  fitted float8[];
BEGIN
  IF cardinality(split.held_out) >= min_users THEN
    examples := _pgrec.build_examples(model, split);
  END IF;
  IF _pgrec.count_informative_users(examples, false) < min_users THEN
    fallback_reason := format('fewer than %s users have a held-out item that any signal finds', min_users);
    RETURN;
  END IF;

  -- A trained ranker needs no item matrix: affinity takes the place of similarity.
  prior[_pgrec.get_signal_index('affinity')] := prior[_pgrec.get_signal_index('similarity')];
  prior[_pgrec.get_signal_index('similarity')] := 0;
  unseen_examples := ARRAY(SELECT e FROM unnest(examples) e WHERE NOT e.is_seen);
  fitted := _pgrec.fit_sparse_weights(unseen_examples, prior, _pgrec.get_min_weights(model, false), penalties);
  IF _pgrec.measure_examples(unseen_examples, ROW(fitted, fitted))
     < _pgrec.measure_examples(unseen_examples, ROW(defaults, defaults)) THEN
    fallback_reason := 'the fitted weights do worse on the hold-out';
  ELSE
    fitted := _pgrec.fit_new_item_weight(model, unseen_examples, fitted, penalties);
    weights := ROW(fitted, fitted);
  END IF;

  IF _pgrec.count_informative_users(examples, true) >= min_users THEN
    prior := _pgrec.resolve_weights(model, weights.unseen);
    fitted := _pgrec.fit_sparse_weights(_pgrec.collapse_unseen_examples(examples, prior), prior,
                                        _pgrec.get_min_weights(model, true), penalties);
    IF _pgrec.measure_examples(examples, ROW(prior, fitted)) > _pgrec.measure_examples(examples, ROW(prior, prior)) THEN
      weights.seen := fitted;
    END IF;
  END IF;
END $$;
