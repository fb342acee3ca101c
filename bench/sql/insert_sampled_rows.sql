-- Inserts row_count rows, each pairing the user of one pseudorandom row with the item and time of another.
INSERT INTO ratings (id, user_id, item_id, created_at)
SELECT max_id + row_index, users.user_id, items.item_id, items.created_at
FROM (SELECT max(id) AS max_id FROM ratings) bounds, generate_series(1, %(row_count)s::int) AS row_index,
  LATERAL (SELECT * FROM ratings WHERE id = 1 + abs(hashtext(%(seed)s || ' user ' || row_index)) %% max_id) users,
  LATERAL (SELECT * FROM ratings WHERE id = 1 + abs(hashtext(%(seed)s || ' item ' || row_index)) %% max_id) items
