-- The formula of each metric. The planner inlines them into the kernels.

-- A sum of floats depends on the order of its terms in its last bits. Rounding those away lets equal scores tie.
-- This is Veltkamp's splitting with the factor 2^13 + 1.
CREATE FUNCTION _pgrec.round_to_40_bits(value float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN value * 8193 - (value * 8193 - value);

CREATE FUNCTION _pgrec.compute_jaccard(intersection_size int, like_count_a int, like_count_b int)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN intersection_size::float8 / (like_count_a + like_count_b - intersection_size)::float8;

-- The smallest intersection with which an id of like_count likes can reach a Jaccard score of min_score.
CREATE FUNCTION _pgrec.compute_min_intersection(min_score float8, like_count int, min_support int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN greatest(min_support, 1, ceil(least(greatest(min_score, 0), 1) * like_count - 1e-6));

-- A pair reaches that score only if its intersection is at least this share of the sum of its like counts. The share is
-- slightly low, so that rounding never excludes a pair.
CREATE FUNCTION _pgrec.compute_required_share(min_score float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(min_score, 1) / (1.000000001 + least(min_score, 1));

-- Whether two like counts, one of them positive, allow a Jaccard score of min_score.
CREATE FUNCTION _pgrec.can_reach_score(like_count_a int, like_count_b int, min_score float8)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(like_count_a, like_count_b)::float8 / greatest(like_count_a, like_count_b) >= min_score;

-- path_weight is the sum, over the intermediate nodes, of their like count to the power of -alpha.
CREATE FUNCTION _pgrec.compute_rp3beta(
  path_weight float8, source_like_count int, target_like_count int, alpha float8, beta float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN path_weight * (source_like_count::float8 ^ -alpha * target_like_count::float8 ^ -beta);

-- Rounds a value between -1 and 1 to a multiple of 2^-40, which is the precision of a float8 near 6144.
CREATE FUNCTION _pgrec.round_correlation(value float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (value + 6144) - 6144;

-- The arguments are the sums of x * x, y * y and x * y over the pairs of ratings. A zero vector scores 0.
CREATE FUNCTION _pgrec.compute_cosine(sum_xx float8, sum_yy float8, sum_xy float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN _pgrec.round_correlation(coalesce(sum_xy / nullif(sqrt(sum_xx) * sqrt(sum_yy), 0), 0));

-- sxx, syy and sxy are sums of products of deviations from the means. A variance within rounding error of 0 scores 0.
CREATE FUNCTION _pgrec.compute_pearson(
  pair_count float8, mean_x float8, mean_y float8, sxx float8, syy float8, sxy float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN sxx > 1e-26 * pair_count * (mean_x * mean_x) AND syy > 1e-26 * pair_count * (mean_y * mean_y)
            THEN _pgrec.compute_cosine(sxx, syy, sxy) ELSE 0 END;

CREATE FUNCTION _pgrec.apply_shrinkage(score float8, pair_count float8, shrinkage float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN score * (pair_count / (pair_count + shrinkage));

-- Whether a pair with this score can enter the list of id_a or of id_b. True if score_cutoffs is NULL.
CREATE FUNCTION _pgrec.meets_score_cutoff(score_cutoffs float8[], id_a int, id_b int, score float8)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN score_cutoffs IS NULL OR score >= least(score_cutoffs[id_a], score_cutoffs[id_b]);
