CREATE OR REPLACE FUNCTION pgrec.evaluate(
  k int DEFAULT 10, holdout float8 DEFAULT 0.2, seed int DEFAULT 0, sample int DEFAULT 2000,
  schema text DEFAULT 'public', settings jsonb DEFAULT NULL, tenant text DEFAULT NULL)
RETURNS TABLE (
  recommender text, "precision" float8, recall float8, ndcg float8, coverage float8, rmse float8, users int)
LANGUAGE plpgsql AS $$
BEGIN
  IF pg_catalog.jsonb_typeof(settings) = 'object' THEN
    settings := _pgrec.qualify_settings((_pgrec.find_model(schema)).source, settings);
  END IF;
  RETURN QUERY SELECT * FROM _pgrec.evaluate_settings(schema, tenant, settings, k, holdout, seed, sample);
END $$;

COMMENT ON FUNCTION pgrec.evaluate IS
  'Measures personal lists and predictions on a hold-out, beside the most liked and the trending items. '
  'settings are tried without being applied. Changes nothing.';

CREATE OR REPLACE FUNCTION pgrec.tune(
  apply boolean DEFAULT false, k int DEFAULT 10, holdout float8 DEFAULT 0.2, seed int DEFAULT 0,
  sample int DEFAULT 2000, schema text DEFAULT 'public', tenant text DEFAULT NULL)
RETURNS TABLE (settings jsonb, neighbours int, ndcg float8, recall float8) LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY SELECT * FROM _pgrec.tune_model(schema, tenant, apply, k, holdout, seed, sample);
END $$;

COMMENT ON FUNCTION pgrec.tune IS
  'Searches the like rule, the metric and their parameters on a hold-out, and returns a row for each trial, '
  'best first. With apply, configures the best, rebuilds the item matrix and trains the ranker.';
