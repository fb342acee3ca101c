-- Keeps a copy of the initial rows for the writers to sample, and adds heavy users, with negative ids.
CREATE TABLE initial_rows AS TABLE ratings;
ALTER TABLE initial_rows ADD PRIMARY KEY (id);

INSERT INTO ratings (user_id, item_id, rating)
SELECT -user_number, item_id, 1 + (user_number + item_id) % 5
FROM generate_series(1, {heavy_user_count}) AS user_number, generate_series(1, {heavy_user_item_count}) AS item_id;
