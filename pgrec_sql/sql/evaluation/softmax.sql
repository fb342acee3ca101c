-- Softmax regression over each user's candidates, by projected Newton steps.

-- Returns the gradient and the Hessian of the negative log-likelihood at `weights`: the gradient by signal index, the
-- Hessian over signal_indexes, flattened by rows. A user with n relevant candidates counts sqrt(n) times.
-- The Hessian only sets the step size, so it is estimated from a systematic sample of each user's probability mass.
CREATE FUNCTION _pgrec.compute_softmax_derivatives(
  examples _pgrec.example[], weights float8[], signal_indexes int[], OUT gradient float8[], OUT hessian float8[])
LANGUAGE plpgsql STABLE SET enable_nestloop = off SET enable_sort = off AS $$
DECLARE
  samples_per_user constant float8 := 16;
  golden_ratio constant float8 := (1 + sqrt(5::float8)) / 2;  -- its multiples spread evenly between whole numbers
  max_score constant float8 := 200;  -- keeps exp() and its quotients in range
BEGIN
  WITH scored AS MATERIALIZED (
    SELECT e.user_index, e.relevant_count, e.signal_values AS x, ordinality * golden_ratio AS phase,
           exp(greatest(least(e.fixed_score + _pgrec.compute_weighted_sum(weights, e.signal_values), max_score),
                        -max_score)) AS mass
    FROM unnest(examples) WITH ORDINALITY e
  ), users AS MATERIALIZED (
    SELECT user_index, sum(mass) AS total_mass, sqrt(sum(relevant_count)) AS user_weight,
           ARRAY[sum(mass * x[1]), sum(mass * x[2]), sum(mass * x[3]), sum(mass * x[4]), sum(mass * x[5]),
                 sum(mass * x[6]), sum(mass * x[7]), sum(mass * x[8]), sum(mass * x[9]), sum(mass * x[10])] AS moments
    FROM scored GROUP BY user_index HAVING sum(relevant_count) > 0
  ), sampled AS MATERIALIZED (
    SELECT *, ARRAY(SELECT unnest(x) - unnest(moments) / total_mass) AS deviations
    FROM (SELECT *, floor(samples_per_user * mass / total_mass + phase) - floor(phase) AS sample_count
          FROM scored JOIN users USING (user_index)) counted
    WHERE sample_count > 0 OR relevant_count > 0
  )
  SELECT ARRAY(SELECT (SELECT -sum(relevant_count / user_weight * deviations[a]) FROM sampled)
               FROM generate_subscripts(weights, 1) a),
         ARRAY(SELECT (SELECT sum(user_weight * sample_count * deviations[a] * deviations[b]) / samples_per_user
                       FROM sampled WHERE a <= b)
               FROM unnest(signal_indexes) WITH ORDINALITY r(a, row_index),
                    unnest(signal_indexes) WITH ORDINALITY c(b, column_index)
               ORDER BY row_index, column_index)
  INTO gradient, hessian;
END $$;

-- Returns the weights that maximize the likelihood of the relevant examples, less a penalty on each one's distance
-- from its prior. Only the signals with a non-NULL element in min_weights are fitted; the rest keep their prior.
CREATE FUNCTION _pgrec.fit_softmax(
  examples _pgrec.example[], prior_weights float8[], min_weights float8[], penalties float8[])
RETURNS float8[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  max_iterations constant int := 10;
  tolerance constant float8 := 0.03;
  max_weight constant float8 := 5;
  fitted_indexes constant int[] := ARRAY(
    SELECT a FROM generate_subscripts(min_weights, 1) a WHERE min_weights[a] IS NOT NULL);
  size constant int := cardinality(fitted_indexes);
  weights float8[] := prior_weights;
  gradient float8[];
  hessian float8[];
  descent float8[];
  step float8[];
  step_length float8;
  signal_index int;
  penalty float8;
BEGIN
  FOR iteration IN 1 .. max_iterations LOOP
    SELECT * INTO gradient, hessian FROM _pgrec.compute_softmax_derivatives(examples, weights, fitted_indexes);
    FOR a IN 1 .. size LOOP
      signal_index := fitted_indexes[a];
      penalty := penalties[signal_index];
      descent[a] := -gradient[signal_index] - penalty * (weights[signal_index] - prior_weights[signal_index]);
      -- A large diagonal element holds a weight that is at its bound and would go past it.
      hessian[(a - 1) * size + a] := hessian[(a - 1) * size + a]
        + CASE WHEN weights[signal_index] <= min_weights[signal_index] AND descent[a] < 0 THEN 1e12 ELSE penalty END;
    END LOOP;
    step := _pgrec.solve_linear_system(hessian, descent);
    step_length := (SELECT max(abs(component)) FROM unnest(step) component);
    FOR a IN 1 .. size LOOP
      signal_index := fitted_indexes[a];
      weights[signal_index] := round((weights[signal_index] + step[a] / greatest(step_length, 1))::numeric, 4);
      weights[signal_index] := least(
        greatest(weights[signal_index], min_weights[signal_index], -max_weight), max_weight);
    END LOOP;
    EXIT WHEN step_length < tolerance;
  END LOOP;
  RETURN weights;
END $$;
