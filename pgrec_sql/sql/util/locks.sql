-- A model has two advisory locks. 'matrix' guards the matrices' bookkeeping and is taken first; 'sync' guards the
-- stored interactions. The application's commits only try 'sync', without waiting.

-- Returns the first key of the advisory lock: "pgrc" in ASCII, to avoid the application's own keys.
CREATE OR REPLACE FUNCTION _pgrec.get_lock_class(kind text)
RETURNS int LANGUAGE sql IMMUTABLE
RETURN 1885827683 + CASE kind WHEN 'sync' THEN 0 WHEN 'matrix' THEN 1 ELSE kind::int END;

-- Takes the lock until the transaction ends. Returns false if it is still unavailable at the deadline.
CREATE OR REPLACE FUNCTION _pgrec.lock_model(model_id int, kind text, deadline timestamptz DEFAULT 'infinity')
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  poll_seconds constant float8 := 0.002;
BEGIN
  IF deadline = 'infinity' THEN
    PERFORM pg_advisory_xact_lock(_pgrec.get_lock_class(kind), model_id);
  ELSE
    WHILE NOT pg_try_advisory_xact_lock(_pgrec.get_lock_class(kind), model_id) LOOP
      IF clock_timestamp() >= deadline THEN
        RETURN false;
      END IF;
      PERFORM pg_sleep(poll_seconds);
    END LOOP;
  END IF;
  -- The previous holder may have replaced the model's generated functions. A backend processes catalog invalidations
  -- when it takes a new relation lock, not an advisory one; this call takes one and releases it.
  PERFORM pg_relation_size('pg_catalog.pg_transform'::regclass);
  RETURN true;
END $$;

-- Locks tables in short attempts until timeout, which defaults to the caller's lock_timeout. The application's writes
-- never queue for long behind a waiting lock request, and a deadlock is resolved before the detector picks a victim.
CREATE OR REPLACE FUNCTION _pgrec.lock_tables(tables regclass[], mode text, timeout interval DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  attempt_duration constant text := '100ms';
  caller_timeout constant text := current_setting('lock_timeout');
  deadline constant timestamptz := clock_timestamp() + coalesce(timeout, nullif(caller_timeout, '0')::interval);
BEGIN
  WHILE tables <> '{}' LOOP
    BEGIN
      PERFORM set_config('lock_timeout', attempt_duration, true);
      EXECUTE format('LOCK TABLE %s IN %s MODE', array_to_string(tables, ', '), mode);
      PERFORM set_config('lock_timeout', caller_timeout, true);
      RETURN;
    EXCEPTION WHEN lock_not_available THEN
      IF clock_timestamp() >= deadline THEN
        RAISE;
      END IF;
      PERFORM pg_sleep_for(attempt_duration::interval);
    END;
  END LOOP;
END $$;
