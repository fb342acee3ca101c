-- The trending baseline: all items by their users, each with a half-life of two days. Without times, by their users.
SELECT item_id
FROM (SELECT item_id, max(created_at) - max(max(created_at)) OVER () AS time_offset
      FROM ratings GROUP BY item_id, user_id) pairs
GROUP BY item_id
ORDER BY sum(coalesce(2 ^ (date_part('epoch', time_offset) / 172800), 1)) DESC, item_id;
