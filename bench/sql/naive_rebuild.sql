-- Ranks the lower triangle of the matrix and mirrors it, which is less work than finding each item's own top ten.
WITH scored AS MATERIALIZED (
  SELECT a.id AS u_id, b.id AS v_id,
    icount(a.like_user_ids & b.like_user_ids)::float8 / icount(a.like_user_ids | b.like_user_ids) AS sim_score
  FROM baseline.items a JOIN baseline.items b ON a.id > b.id AND a.like_user_ids && b.like_user_ids
), best AS (
  SELECT u_id, v_id, sim_score
  FROM (
    SELECT *, row_number() OVER (PARTITION BY u_id ORDER BY sim_score DESC, v_id) AS rank
    FROM scored WHERE sim_score > 0.01
  ) ranked
  WHERE rank <= 10
)
INSERT INTO baseline.matrix
SELECT u_id, v_id, sim_score FROM best UNION ALL SELECT v_id, u_id, sim_score FROM best
ON CONFLICT (u_id, v_id) DO UPDATE SET sim_score = excluded.sim_score
