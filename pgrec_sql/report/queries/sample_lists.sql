-- The trending list, a few users' lists, and the neighbours of items at the given popularity percentiles.
-- An item with one liker is not a seed, because its list would be that user's history.
WITH seeds AS (
  SELECT DISTINCT rank, like_count, item_key
  FROM ranked_items, unnest({seed_percentiles}::float8[]) percentile
  WHERE rank = 1 + floor(percentile * (SELECT count(*) FROM ranked_items WHERE like_count > 1)) AND like_count > 1
), entries (kind, number, seed_key, like_count, position, item_key, because_key) AS (
  SELECT 'trending', 1, NULL, NULL::int, ordinality, item_id::text, NULL
  FROM {functions}.recommend_trending({sample_length} {tenant_argument}) WITH ORDINALITY
  UNION ALL
  SELECT 'personal', user_number, NULL, NULL, ordinality, item_id::text, because::text
  FROM sampled_users,
       {functions}.recommend_for_user(user_key::{user_type}, {sample_length} {tenant_argument}) WITH ORDINALITY
  WHERE user_number <= {personal_list_count}
  UNION ALL
  SELECT 'similar', rank, item_key, like_count, ordinality, item_id::text, NULL
  FROM seeds
  LEFT JOIN {functions}.recommend(item_key::{item_type}, {sample_length} {tenant_argument}) WITH ORDINALITY ON true
)
SELECT kind, number, seed_key, like_count, array_remove(array_agg(item_key ORDER BY position), NULL) AS item_keys,
       array_agg(because_key ORDER BY position) AS because_keys
FROM entries GROUP BY kind, number, seed_key, like_count
ORDER BY array_position(ARRAY['trending', 'personal', 'similar'], kind), number
