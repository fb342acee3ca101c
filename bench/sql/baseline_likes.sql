-- The baselines' input, built outside the timed section: the current likes, with items numbered in pgrec's tie order.
DROP TABLE IF EXISTS baseline.items, baseline.likes, baseline.matrix;

CREATE TABLE baseline.items AS
SELECT (row_number() OVER (ORDER BY coalesce(item_id, NULL COLLATE "C")))::int - 1 AS id, item_id,
  array_agg(user_id ORDER BY user_id) AS like_user_ids
FROM baseline.current_likes GROUP BY item_id;
ALTER TABLE baseline.items ADD PRIMARY KEY (id), ADD UNIQUE (item_id);

CREATE TABLE baseline.likes AS SELECT id, unnest(like_user_ids) AS user_id FROM baseline.items;
CREATE TABLE baseline.matrix (u_id int, v_id int, sim_score float8, PRIMARY KEY (u_id, v_id));
ANALYZE baseline.items, baseline.likes;
