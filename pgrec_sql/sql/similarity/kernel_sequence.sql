-- The sequence list: what an item's likers liked just after it, and just before. docs/ranking.md has the formula.

CREATE FUNCTION _pgrec.compute_sequence_list(
  query _pgrec.neighbour_query, item_id int, like_counts int[], key_ranks int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_sort = off AS $$
DECLARE
  max_pairs constant int := 30000;
  max_distance constant int := 10;
  backward_weight constant float8 := 0.5;
  like_count constant int := like_counts[item_id];
  list_length constant int := least(_pgrec.compute_max_list_length(like_count), 50);
  liker_ids constant int[] := _pgrec.sample_likers(query.dataset_id, item_id, like_count);
  list _pgrec.scored_list := ROW(item_id, NULL, NULL);
BEGIN
  -- Concatenation detoasts liked_ids once for each user, not once for each item.
  WITH users AS MATERIALIZED (
    SELECT v.liked_ids || '{}'::int[] AS liked_ids, v.item_ids, v.times,
           v.times[width_bucket(item_id, v.item_ids)] AS own_time
    FROM _pgrec.scan_sampled_vectors(query.dataset_id, liker_ids, max_pairs) v
  ), transitions AS (
    SELECT nearest.id, direction.weight / nearest.distance AS weight
    FROM users, (VALUES (1::float8, 1::float8), (-1, backward_weight)) direction(sign, weight), LATERAL (
      SELECT id, (rank() OVER by_gap + count(*) OVER by_gap)::float8 / 2 AS distance
      FROM (SELECT id, direction.sign * time AS gap
            FROM (SELECT unnest(users.item_ids) AS id, unnest(users.times) AS time) pairs
            WHERE direction.sign * (time - users.own_time) > 0 AND _pgrec.sorted_set_contains(users.liked_ids, id)
            ORDER BY gap FETCH FIRST (max_distance) ROWS WITH TIES) nearest_pairs
      WINDOW by_gap AS (ORDER BY gap)) nearest
  )
  SELECT array_agg(id), array_agg(total * sqrt(like_count) / (SELECT count(*) FROM users))
  INTO list.neighbour_ids, list.scores
  FROM (SELECT *
        FROM (SELECT id, sum(weight) * like_counts[id]::float8 ^ -0.25 AS total FROM transitions
              GROUP BY id HAVING count(*) >= query.min_support OFFSET 0) summed
        ORDER BY total::real DESC, key_ranks[id] LIMIT list_length) best;
  RETURN list;
END $$;
