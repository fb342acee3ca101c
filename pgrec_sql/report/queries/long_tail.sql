-- Items in equal buckets by popularity rank, with how often the sampled users' lists contain them, and the totals.
WITH recommended AS (
  SELECT item_id::text AS item_key, count(*) AS list_count
  FROM sampled_users, {functions}.recommend_for_user(user_key::{user_type}, {k} {tenant_argument})
  GROUP BY 1
), items AS (
  SELECT like_count, coalesce(list_count, 0) AS list_count, rank <= ceil(item_count * {head_share}) AS is_head,
         (rank - 1) * least(item_count, {bucket_count}) / item_count AS bucket
  FROM ranked_items LEFT JOIN recommended USING (item_key)
)
SELECT (SELECT count(*) FROM sampled_users) AS user_count,
       avg((list_count > 0)::int) AS coverage,
       sum(like_count) FILTER (WHERE is_head)::float8 / sum(like_count) AS head_like_share,
       coalesce(sum(list_count) FILTER (WHERE is_head) / nullif(sum(list_count), 0), 0) AS head_list_share,
       (SELECT jsonb_agg(buckets ORDER BY bucket)
        FROM (SELECT bucket, avg(like_count) AS mean_like_count, avg((list_count > 0)::int) AS coverage
              FROM items GROUP BY bucket) buckets) AS buckets
FROM items
