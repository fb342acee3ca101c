-- Rewrites table ratings with keys of another type, and assigns each user to a tenant. Drops the rows of guests.
DROP VIEW baseline.current_likes;
ALTER TABLE ratings RENAME TO original_ratings;

CREATE TABLE ratings AS
SELECT (row_number() OVER ())::int AS id, user_id % {tenant_count} AS tenant_id, {user_key} AS user_id,
  {item_key} AS item_id, rating, created_at
FROM original_ratings WHERE user_id IS NOT NULL;

DROP TABLE original_ratings;
ALTER TABLE ratings ADD PRIMARY KEY (id);
CREATE INDEX ON ratings ({index_columns});
