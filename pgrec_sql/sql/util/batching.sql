-- Returns a batch size that should take half of the time left before deadline, or 5 seconds if that is less, given
-- that a batch of batch_size began at started_at. Growth is limited, because later batches may cost more per element.
CREATE OR REPLACE FUNCTION _pgrec.compute_next_batch_size(
  batch_size int, started_at timestamptz, deadline timestamptz, max_batch_size int)
RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  max_growth constant int := 8;
  elapsed_seconds constant float8 := greatest(date_part('epoch', clock_timestamp() - started_at), 1e-6);
  target_seconds constant float8 :=
    date_part('epoch', least(deadline, clock_timestamp() + interval '10 seconds') - clock_timestamp()) / 2;
  -- Without a deadline the size never shrinks, which would only repeat a batch's fixed cost more often.
  min_batch_size constant int := CASE WHEN deadline = 'infinity' THEN batch_size ELSE 1 END;
BEGIN
  RETURN least(max_batch_size, max_growth * batch_size,
               greatest(batch_size * target_seconds / elapsed_seconds, min_batch_size));
END $$;
