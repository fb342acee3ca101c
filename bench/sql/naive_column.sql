-- The naive query over like_user_ids, which is a stored column in baseline.items and a computed one in public.items.
SELECT b.item_id, icount(a.like_user_ids & b.like_user_ids)::float8 / icount(a.like_user_ids | b.like_user_ids) AS score
FROM {table} a JOIN {table} b ON b.item_id <> a.item_id
WHERE a.item_id = %s
ORDER BY score DESC, b.item_id LIMIT 10
