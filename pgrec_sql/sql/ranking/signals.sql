-- The ranker's signals and their weights. docs/ranking.md has the formulas.

-- The signal registry. signal_index is the position in weight arrays and in scan_signal_values. A signal with
-- max_seeds sums the lists of that many seeds, each multiplied by its recency rank to the power -rank_exponent.
-- With prefix_length, a seed whose rank is above 1 adds only its best prefix_length / sqrt(rank) neighbours.
CREATE FUNCTION _pgrec.list_signals()
RETURNS TABLE (
  signal_index int, name text, default_weight float8, max_seeds int, rank_exponent float8, prefix_length int)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  VALUES (1, 'similarity', 0.67::float8, 200, 0.5::float8, 100),
         (2, 'affinity', 0, 200, 0.25, NULL),
         (3, 'sequence', 0, 20, 1, 100),
         (4, 'content', 0.7, 10, 1, NULL),
         (5, 'repeat', 0.87, NULL, NULL, NULL),
         (6, 'dislike', -1, NULL, 0.5, NULL),
         (7, 'popularity', 0.11, NULL, NULL, NULL),
         (8, 'trend_short', 0.56, NULL, NULL, NULL),
         (9, 'trend_long', -0.16, NULL, NULL, NULL),
         (10, 'new_item', 0, NULL, NULL, NULL)
$$;

CREATE FUNCTION _pgrec.get_signal_index(signal_name text)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT s.signal_index FROM _pgrec.list_signals() s WHERE s.name = signal_name);

-- Whether the model's settings give the signal any data.
CREATE FUNCTION _pgrec.is_signal_available(model _pgrec.model, signal_name text)
RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN signal_name = 'sequence' THEN (model).time_column IS NOT NULL
            WHEN signal_name IN ('content', 'new_item') THEN (model).feature_columns IS NOT NULL
            WHEN signal_name IN ('trend_short', 'trend_long') THEN _pgrec.has_clock_times(model)
            ELSE true END;

-- Returns fitted_weights, with the default for each NULL, and 0 for each signal that is not available. Without times
-- and features, the defaults order items by similarity alone.
CREATE FUNCTION _pgrec.resolve_weights(model _pgrec.model, fitted_weights float8[])
RETURNS float8[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  is_similarity_only constant boolean := model.time_column IS NULL AND model.feature_columns IS NULL;
BEGIN
  RETURN ARRAY(
    SELECT CASE WHEN NOT _pgrec.is_signal_available(model, s.name) THEN 0
                WHEN fitted_weights IS NULL AND is_similarity_only AND s.name IN ('repeat', 'popularity') THEN 0
                ELSE coalesce(fitted_weights[s.signal_index], s.default_weight) END
    FROM _pgrec.list_signals() s);
END $$;

-- Returns `weights` with NULL for each signal that is not available, so that it gets its default if it becomes so.
CREATE FUNCTION _pgrec.omit_unavailable_weights(model _pgrec.model, weights float8[])
RETURNS float8[] LANGUAGE sql STABLE STRICT AS $$
  SELECT ARRAY(SELECT CASE WHEN _pgrec.is_signal_available(model, s.name) THEN weights[s.signal_index] END
               FROM _pgrec.list_signals() s)
$$;

-- Whether the signal adds to any score.
CREATE FUNCTION _pgrec.is_signal_used(weights _pgrec.signal_weights, signal_index int)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN greatest((weights).unseen[signal_index], (weights).seen[signal_index]) > 0;

CREATE FUNCTION _pgrec.get_signal_weights(model _pgrec.model)
RETURNS _pgrec.signal_weights LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  weights _pgrec.signal_weights;
BEGIN
  SELECT r.unseen_weights, r.seen_weights INTO weights FROM pgrec.rankers r WHERE r.dataset_id = model.dataset_id;
  RETURN ROW(_pgrec.resolve_weights(model, weights.unseen), _pgrec.resolve_weights(model, weights.seen));
END $$;

-- The weights in force, trained or default. The rows with include_seen are those of items that the user has seen.
CREATE FUNCTION _pgrec.list_ranker_weights(model _pgrec.model)
RETURNS TABLE (signal text, include_seen boolean, weight float8) LANGUAGE sql STABLE AS $$
  SELECT s.name, weight_set.is_seen, weight_set.weights[s.signal_index]
  FROM _pgrec.get_signal_weights(model) w,
       LATERAL (VALUES (false, w.unseen), (true, w.seen)) weight_set(is_seen, weights),
       _pgrec.list_signals() s
  WHERE _pgrec.is_signal_available(model, s.name) AND (weight_set.is_seen OR s.name <> 'repeat')
  ORDER BY weight_set.is_seen, s.signal_index
$$;
