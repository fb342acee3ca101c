-- An exact scan by Jaccard distance. The item itself is among the eleven nearest, and the client drops it.
SELECT item_id, 1 - distance
FROM (
  SELECT item_id, bits <%%> (SELECT bits FROM baseline.vectors WHERE item_id = %s) AS distance
  FROM baseline.vectors ORDER BY distance, id LIMIT 11
) nearest
