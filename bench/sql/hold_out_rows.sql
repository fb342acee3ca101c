-- Moves a pseudorandom sample of the source into table held_out_rows.
CREATE TABLE held_out_rows AS SELECT * FROM ratings WHERE user_id IS NOT NULL ORDER BY md5(id::text) LIMIT {row_count};
DELETE FROM ratings USING held_out_rows WHERE held_out_rows.id = ratings.id;
