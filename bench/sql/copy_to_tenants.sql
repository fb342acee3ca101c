-- Replaces the source with one copy per tenant of the rows that match a condition.
DROP VIEW baseline.current_likes;
ALTER TABLE ratings RENAME TO original_ratings;

CREATE TABLE ratings AS
SELECT tenant_id, user_id, item_id, rating, created_at
FROM generate_series(1, {tenant_count}) AS tenant_id, original_ratings
WHERE {condition}
ORDER BY tenant_id, user_id;

DROP TABLE original_ratings;
CREATE INDEX ON ratings ({index_columns});
