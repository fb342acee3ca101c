-- Scores one item against all others. Uses icount because array_length returns NULL, which would sort first.
SELECT b.item_id, icount(a.like_user_ids & b.like_user_ids)::float8 / icount(a.like_user_ids | b.like_user_ids) AS score
FROM baseline.items a JOIN baseline.items b ON b.id <> a.id
WHERE a.item_id = %s
ORDER BY score DESC, b.id LIMIT 10
