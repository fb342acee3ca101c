-- pgrec.evaluate.

-- Checks the arguments that evaluate and tune share, and splits the source.
CREATE FUNCTION _pgrec.split_source(model _pgrec.model, k int, holdout float8, seed int, sample int)
RETURNS _pgrec.data_split LANGUAGE plpgsql STABLE AS $$
DECLARE
  max_pairs constant int := 2000000;
  split _pgrec.data_split;
BEGIN
  PERFORM _pgrec.require_argument(k BETWEEN 1 AND 10000, 'k', k::text, 'a list length from 1 to 10000'),
          _pgrec.require_argument(holdout > 0 AND holdout < 1, 'holdout', holdout::text,
                                  'a share between 0 and 1, such as 0.2'),
          _pgrec.require_argument(seed IS NOT NULL, 'seed', NULL, 'any integer'),
          _pgrec.require_argument(sample IS NULL OR sample >= 1, 'sample', sample::text,
                                  'a number of users, or NULL for all');
  split := _pgrec.split_rows(model, _pgrec.read_sampled_rows(model, seed, max_pairs), holdout, seed, sample, false);
  IF split.held_out = '{}' THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = format('no user of %s has both training rows and a new held-out item with holdout => %s',
                       model.source, holdout),
      HINT = 'Evaluation needs users with several items each. Try a larger holdout, such as 0.5.';
  END IF;
  RETURN split;
END $$;

-- The caller rolls back the training copy.
CREATE FUNCTION _pgrec.evaluate_model(model _pgrec.model, k int, holdout float8, seed int, sample int)
RETURNS TABLE (
  recommender text, "precision" float8, recall float8, ndcg float8, coverage float8, rmse float8, users int)
LANGUAGE plpgsql AS $$
DECLARE
  parameters constant record := _pgrec.get_matrix_parameters(model.dataset_id);
  split constant _pgrec.data_split := _pgrec.split_source(model, k, holdout, seed, sample);
  weights _pgrec.signal_weights;
  matrix _pgrec.scored_list[];
  errors record;
BEGIN
  IF EXISTS (SELECT FROM pgrec.rankers r WHERE r.dataset_id = model.dataset_id AND r.trained_at IS NOT NULL) THEN
    weights := (_pgrec.fit_weights(model, split.training)).weights;
  END IF;
  model := _pgrec.load_training_copy(model, split.training);
  PERFORM _pgrec.set_copy_weights(model, split.held_out, weights);
  IF _pgrec.is_signal_used(_pgrec.get_signal_weights(model), _pgrec.get_signal_index('similarity')) THEN
    matrix := _pgrec.compute_seed_matrix(model, split.held_out, parameters.threshold, parameters.k);
  END IF;
  errors := _pgrec.measure_predictions(model, split.held_out, seed, sample);
  RETURN QUERY
  SELECT r.name, accuracy.*, r.rmse, cardinality(split.held_out)
  FROM (VALUES ('model', errors.model_rmse), ('most_liked', errors.mean_rmse),
               ('trending', errors.mean_rmse)) r(name, rmse),
       _pgrec.measure_lists(model, r.name, split.held_out, k, matrix) accuracy;
END $$;
