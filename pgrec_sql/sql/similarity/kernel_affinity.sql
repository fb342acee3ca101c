-- The affinity list: a ridge regression of an item on the items that it co-occurs with most, plus a random-walk term
-- that matters for rare items. docs/ranking.md has the formulas.

-- Returns the number of likers that each pair of item_ids shares, times `scale`, as the upper triangle of a matrix
-- flattened by rows, with `diagonal` on its diagonal. Counts of sampled items are estimates.
CREATE FUNCTION _pgrec.compute_gram_matrix(
  dataset_id int, item_ids int[], like_counts int[], scale float8, diagonal float8[])
RETURNS float8[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  size constant int := cardinality(item_ids);
  matrix float8[] := array_fill(0::float8, ARRAY[size * size]);
  samples _pgrec.id_set[];
  sample_scales float8[];
  liker_ids int[];
BEGIN
  FOR a IN REVERSE size .. 1 LOOP
    liker_ids := _pgrec.sample_likers(dataset_id, item_ids[a], like_counts[item_ids[a]]);
    samples[a] := ROW(liker_ids)::_pgrec.id_set;
    sample_scales[a] := scale * like_counts[item_ids[a]] / cardinality(liker_ids);
    matrix[(a - 1) * size + a] := diagonal[a];
    FOR b IN a + 1 .. size LOOP
      matrix[(a - 1) * size + b] := cardinality(_pgrec.intersect_sets(liker_ids, samples[b].ids))
                                    * greatest(sample_scales[a], sample_scales[b]);
    END LOOP;
  END LOOP;
  RETURN matrix;
END $$;

-- Returns the ridge scores of candidate_ids, none below 0. mean_weight is that of the item's likers, and stands in for
-- the weight of every user who likes a candidate.
CREATE FUNCTION _pgrec.compute_ridge_scores(
  dataset_id int, item_id int, candidate_ids int[], cooccurrences float8[], mean_weight float8, like_counts int[])
RETURNS float8[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  base_penalty constant float8 := 10;
  diagonal_weight constant float8 := 3 * mean_weight;  -- a liker's own weight, and twice that as a penalty
  popularity_exponent constant float8 := -0.15;
  diagonal constant float8[] := ARRAY(
    SELECT base_penalty + diagonal_weight * like_counts[id] FROM unnest(candidate_ids) id);
  coefficients constant float8[] := _pgrec.solve_linear_system(
    _pgrec.compute_gram_matrix(dataset_id, candidate_ids, like_counts, mean_weight, diagonal), cooccurrences);
BEGIN
  RETURN ARRAY(
    SELECT greatest(coefficient, 0) * pivot * (mean_weight * like_counts[id]) ^ popularity_exponent
           / greatest(base_penalty + diagonal_weight * like_counts[item_id] - sum(coefficient * cooccurrence) OVER (),
                      base_penalty)
    FROM unnest(candidate_ids, coefficients, cooccurrences, diagonal) c(id, coefficient, cooccurrence, pivot));
END $$;

CREATE FUNCTION _pgrec.compute_affinity_list(
  query _pgrec.neighbour_query, item_id int, like_counts int[], key_ranks int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_sort = off AS $$
DECLARE
  max_pairs constant int := 100000;
  max_regressors constant int := 50;
  chance_discount constant float8 := 0.6;  -- of the co-occurrence that popularity alone predicts
  walk_half_count constant float8 := 10;  -- the like count at which the walk term is halved
  like_count constant int := like_counts[item_id];
  regressor_count constant int := least(10 + like_count / 2, max_regressors);
  -- The lists of popular items are read most often, and their tails add least.
  list_length constant int := least(greatest(4000 / like_count, 30), _pgrec.compute_max_list_length(like_count));
  liker_ids constant int[] := _pgrec.sample_likers(query.dataset_id, item_id, like_count);
  liked_sets _pgrec.id_set[];
  sample_scale float8;
  mean_weight float8;
  chance_per_like float8;
  candidate_ids int[];
  cooccurrences float8[];
  ridge_scores float8[];
  list _pgrec.scored_list := ROW(item_id, '{}', '{}');
BEGIN
  SELECT array_agg(ROW(v.liked_ids)::_pgrec.id_set), like_count::float8 / count(*),
         avg(1 / sqrt(cardinality(v.liked_ids))),
         chance_discount * sum(sqrt(cardinality(v.liked_ids)))
           / (SELECT d.like_count FROM pgrec.datasets d WHERE d.dataset_id = query.dataset_id)
  INTO liked_sets, sample_scale, mean_weight, chance_per_like
  FROM _pgrec.scan_sampled_vectors(query.dataset_id, liker_ids, max_pairs) v;

  SELECT array_agg(id), array_agg(cooccurrence * sample_scale) INTO candidate_ids, cooccurrences
  FROM (SELECT id, cooccurrence
        FROM (SELECT id, sum(weight) AS cooccurrence
              FROM (SELECT unnest(ids) AS id, weight
                    FROM (SELECT s.ids, 1 / sqrt(cardinality(s.ids)) AS weight FROM unnest(liked_sets) s OFFSET 0) users
                   ) paths
              GROUP BY id HAVING count(*) >= query.min_support OFFSET 0) summed
        WHERE id <> item_id
        ORDER BY ((cooccurrence - chance_per_like * like_counts[id]) * like_counts[id]::float8 ^ -0.3)::real DESC,
                 key_ranks[id]
        LIMIT greatest(regressor_count, list_length)) best;
  IF candidate_ids IS NULL THEN
    RETURN list;
  END IF;
  ridge_scores := _pgrec.compute_ridge_scores(
    query.dataset_id, item_id, candidate_ids[:regressor_count], cooccurrences[:regressor_count], mean_weight,
    like_counts);

  SELECT array_agg(id), array_agg(score) INTO list.neighbour_ids, list.scores
  FROM (SELECT id, (coalesce(ridge_score, 0) + walk_half_count / (walk_half_count + like_count)
                    * _pgrec.compute_rp3beta(cooccurrence, like_count, like_counts[id], 0.7, 0.3))::real AS score
        FROM unnest(candidate_ids, cooccurrences, ridge_scores) c(id, cooccurrence, ridge_score)
        ORDER BY score DESC, key_ranks[id] LIMIT list_length) ordered;
  RETURN list;
END $$;
