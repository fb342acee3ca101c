-- The search of pgrec.tune. `trials` is a JSON array of {settings, neighbours, ndcg, recall}, best first and earliest
-- among equals. Trials use the default weights, because only those use the item matrix.

-- Adds a trial of the best settings so far with `change`, unless they have been tried.
CREATE FUNCTION _pgrec.run_trial(model _pgrec.model, held_out _pgrec.user_rows[], k int, trials jsonb, change jsonb)
RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
  settings constant jsonb := coalesce(trials #> '{0,settings}', '{}') || (change - 'neighbours');
  neighbours constant int := coalesce(change -> 'neighbours', trials #> '{0,neighbours}');
  trial jsonb := jsonb_build_object('settings', settings, 'neighbours', neighbours);
  accuracy _pgrec.list_accuracy;
BEGIN
  IF trials @> jsonb_build_array(trial) THEN
    RETURN trials;
  END IF;
  model := jsonb_populate_record(model, settings);
  accuracy := _pgrec.measure_lists(
    model, 'model', held_out, k, _pgrec.compute_seed_matrix(model, held_out, 0, neighbours));
  RAISE NOTICE 'trial %: nDCG@% % with % neighbours and %',
    jsonb_array_length(trials) + 1, k, round(accuracy.ndcg::numeric, 4), neighbours, settings;
  trial := trial || jsonb_build_object('ndcg', accuracy.ndcg, 'recall', accuracy.recall);
  RETURN (SELECT jsonb_agg(t.value ORDER BY t.value -> 'ndcg' DESC, t.ordinality)
          FROM jsonb_array_elements(trials || trial) WITH ORDINALITY t);
END $$;

-- Hill climbing: moves `parameter` up through `steps` while each trial is the best so far, and then down.
CREATE FUNCTION _pgrec.optimize_parameter(
  model _pgrec.model, held_out _pgrec.user_rows[], k int, trials jsonb, parameter text, steps numeric[])
RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
  direction int;
  best_trial jsonb;
  next_value numeric;
BEGIN
  FOREACH direction IN ARRAY '{1,-1}'::int[] LOOP
    LOOP
      best_trial := trials -> 0;
      next_value := (
        SELECT direction * min(direction * step) FROM unnest(steps) step
        WHERE direction * step
              > direction * coalesce(best_trial -> parameter, best_trial -> 'settings' -> parameter)::numeric);
      EXIT WHEN next_value IS NULL;
      trials := _pgrec.run_trial(model, held_out, k, trials, jsonb_build_object(parameter, next_value));
      EXIT WHEN trials -> 0 = best_trial;
    END LOOP;
  END LOOP;
  RETURN trials;
END $$;

-- Tries every metric under the like rule model.likes. A metric of ratings ignores that rule, so it is tried only in
-- the first call.
CREATE FUNCTION _pgrec.try_metrics(model _pgrec.model, split _pgrec.data_split, k int, trials jsonb)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  initial_settings constant jsonb := jsonb_build_object(
    'likes', model.likes, 'min_rating', model.min_rating, 'shrinkage', model.shrinkage, 'alpha', model.alpha,
    'beta', model.beta, 'min_support', model.min_support, 'neighbours', 100);
  metric_names constant text[] := ARRAY(
    SELECT m.name FROM _pgrec.list_metrics() m
    WHERE NOT m.uses_ratings OR model.rating_column IS NOT NULL AND trials = '[]'
    ORDER BY m.name <> model.metric, m.name);
  metric_name text;
BEGIN
  model := _pgrec.load_training_copy(model, split.training);
  FOREACH metric_name IN ARRAY metric_names LOOP
    trials := _pgrec.run_trial(
      model, split.held_out, k, trials, initial_settings || jsonb_build_object('metric', metric_name));
  END LOOP;
  RAISE SQLSTATE 'PR000';
EXCEPTION WHEN SQLSTATE 'PR000' THEN
  RETURN trials;
END $$;

-- Chooses the like rule and the metric, and then that metric's parameters, one at a time. Votes keep their rule: any
-- other would turn a vote down into a like, or ignore it.
CREATE FUNCTION _pgrec.search_settings(model _pgrec.model, k int, holdout float8, seed int, sample int)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  beta_steps constant numeric[] := '{0,0.15,0.3,0.45,0.6,0.75,0.9}';
  split constant _pgrec.data_split := _pgrec.split_source(model, k, holdout, seed, sample);
  trials jsonb := _pgrec.try_metrics(model, split, k, '[]');
  parameter record;
BEGIN
  IF model.rating_column IS NOT NULL AND model.likes <> 'votes' THEN
    FOR model.likes IN SELECT unnest(array_remove('{above_mean,at_least,all}', model.likes)) LOOP
      trials := _pgrec.try_metrics(model, split, k, trials);
    END LOOP;
  END IF;
  model := _pgrec.load_training_copy(jsonb_populate_record(model, trials #> '{0,settings}'), split.training);
  FOR parameter IN
    SELECT * FROM (VALUES
      ('beta', '{rp3beta}'::text[], beta_steps),
      ('alpha', '{rp3beta}', '{0.3,0.5,0.7,0.85,1,1.25}'),
      ('shrinkage', '{cosine,pearson}', '{10,30,100,300,1000}'),
      ('min_support', NULL, '{1,2,3,5,10}'),
      ('neighbours', NULL, '{10,25,50,100,200,400}'),
      ('beta', '{rp3beta}', beta_steps)) parameters(name, metrics, steps)
    WHERE metrics IS NULL OR model.metric = ANY (metrics)
  LOOP
    trials := _pgrec.optimize_parameter(model, split.held_out, k, trials, parameter.name, parameter.steps);
  END LOOP;
  RAISE SQLSTATE 'PR000';
EXCEPTION WHEN SQLSTATE 'PR000' THEN
  RETURN trials;
END $$;
