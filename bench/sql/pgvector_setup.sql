-- One bit string per item and one bit per user, stored inline and uncompressed so that a scan only counts bits.
CREATE EXTENSION vector SCHEMA baseline;
CREATE TABLE baseline.vectors (LIKE baseline.items INCLUDING INDEXES, bits varbit);
ALTER TABLE baseline.vectors DROP like_user_ids, ALTER bits SET STORAGE PLAIN;

WITH numbered AS (
  SELECT id, (dense_rank() OVER (ORDER BY user_id))::int AS bit_index FROM baseline.likes
), gaps AS (
  SELECT id, bit_index, bit_index - lag(bit_index, 1, 0) OVER (PARTITION BY id ORDER BY bit_index) AS gap FROM numbered
)
INSERT INTO baseline.vectors (id, item_id, bits)
SELECT id, item_id,
  (string_agg(lpad('1', gap, '0'), '' ORDER BY bit_index)
    || repeat('0', (SELECT max(bit_index) FROM numbered) - max(bit_index)))::varbit
FROM gaps JOIN baseline.items USING (id) GROUP BY id, item_id;
ANALYZE baseline.vectors;
