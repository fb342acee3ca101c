-- Inserts and commits one row at a time, for far longer than a cancel takes to arrive.
DO $$
BEGIN
  WHILE clock_timestamp() < statement_timestamp() + interval '3 seconds' LOOP
    INSERT INTO ratings (user_id, item_id, rating)
    SELECT {user}, item_id, rating FROM initial_rows WHERE id = {sampled_id};
    COMMIT;
  END LOOP;
END $$
