-- Joined through an array: given the choice, the planner hashes the whole of a small matrix, which is far slower.
SELECT v_id, score
FROM (
  SELECT v_id, sum(sim_score) AS score FROM baseline.pairs
  WHERE u_id = ANY (ARRAY(SELECT item_id FROM baseline.liked WHERE user_id = %(user)s))
  GROUP BY v_id OFFSET 0
) sums
WHERE v_id NOT IN (SELECT item_id FROM ratings WHERE user_id = %(user)s)
ORDER BY score DESC, v_id LIMIT 10
