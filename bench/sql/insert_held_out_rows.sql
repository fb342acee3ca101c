-- Moves the given number of held-out rows back into the source.
WITH moved_rows AS (
  DELETE FROM held_out_rows WHERE id IN (SELECT id FROM held_out_rows ORDER BY md5(id::text) LIMIT %s) RETURNING *
)
INSERT INTO ratings SELECT * FROM moved_rows
