-- Returns whether all like lists, and one random item's live list, equal the source's in this statement's snapshot.
WITH likes AS MATERIALIZED (
  SELECT * FROM baseline.current_likes
), lists AS MATERIALIZED (
  SELECT item_id, array_agg(user_id ORDER BY user_id) AS like_user_ids FROM likes GROUP BY item_id
), query_item AS MATERIALIZED (
  SELECT * FROM lists ORDER BY random() LIMIT 1
), shared AS (
  SELECT item_id, count(*) AS shared_count FROM likes
  WHERE user_id IN (SELECT unnest(like_user_ids) FROM query_item) GROUP BY item_id
), expected AS (
  SELECT item_id, shared_count::float8 / (
    cardinality(lists.like_user_ids) + (SELECT cardinality(like_user_ids) FROM query_item) - shared_count) AS score
  FROM shared JOIN lists USING (item_id) WHERE item_id <> (SELECT item_id FROM query_item)
  ORDER BY score DESC, coalesce(item_id, NULL COLLATE "C") LIMIT 10
)
SELECT NOT EXISTS (
    SELECT FROM lists FULL JOIN item_likes USING (item_id)
    WHERE lists.like_user_ids IS DISTINCT FROM item_likes.like_user_ids)
  AND NOT EXISTS (
    SELECT FROM expected
    FULL JOIN (SELECT live.* FROM query_item, recommend_live(query_item.item_id, 10) live) live USING (item_id)
    WHERE expected.score IS DISTINCT FROM live.score)
