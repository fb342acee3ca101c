-- Takes every lock that the migration needs, all or none. An attempt ends long before deadlock_timeout and releases
-- its locks, so a concurrent transaction never deadlocks, and queues only briefly behind an attempt that fails.
DECLARE
  attempt_duration constant interval := least('100 ms', current_setting('deadlock_timeout')::interval / 2);
  retry_delay constant interval := '200 ms';
  deadline constant timestamptz := clock_timestamp() + nullif(caller_settings ->> 'lock_timeout', '0')::interval;
  engine_schemas constant oid[] := ARRAY[to_regnamespace('pgrec'), to_regnamespace('_pgrec')];
  attempt_deadline timestamptz;
  remaining_milliseconds int;
  statement text;
BEGIN
  WHILE installed IS NOT NULL LOOP
    BEGIN
      attempt_deadline := NULL;
      FOR statement IN
        -- The captured tables come first, parents before partitions: once they are locked, no writer is in a trigger.
        (SELECT format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', c.oid::regclass) FROM pg_class c
        WHERE c.relkind IN ('r', 'p') AND c.relnamespace <> ALL (engine_schemas) AND c.oid IN (
          SELECT t.tgrelid FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
          WHERE p.pronamespace = ANY (engine_schemas))
        ORDER BY c.relispartition)
        UNION ALL
        -- LOCK TABLE on a view would also lock the tables that it reads. This no-op locks the view alone.
        SELECT format('ALTER VIEW %s OWNER TO %s', c.oid::regclass, c.relowner::regrole) FROM pg_class c
        WHERE c.relkind = 'v' AND pg_has_role(c.relowner, 'USAGE') AND c.oid IN (
          SELECT r.ev_class FROM pg_rewrite r
          JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
          WHERE to_regnamespace((pg_identify_object(d.refclassid, d.refobjid, 0)).schema) = ANY (engine_schemas)
             OR c.relnamespace = ANY (engine_schemas))
        UNION ALL
        SELECT format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', c.oid::regclass) FROM pg_class c
        WHERE c.relkind = 'r' AND c.relnamespace = ANY (engine_schemas)
      LOOP
        attempt_deadline := coalesce(attempt_deadline, clock_timestamp() + attempt_duration);
        remaining_milliseconds := greatest(1, 1000 * extract(epoch FROM attempt_deadline - clock_timestamp()));
        PERFORM set_config('lock_timeout', remaining_milliseconds::text, true);
        EXECUTE statement;
      END LOOP;
      PERFORM set_config('lock_timeout', caller_settings ->> 'lock_timeout', true);
      EXIT;
    EXCEPTION WHEN lock_not_available THEN
      IF clock_timestamp() >= deadline THEN
        RAISE lock_not_available USING
          MESSAGE = format('lock_timeout expired while waiting for: %s', statement),
          HINT = 'End the long transactions that use it (see pg_stat_activity), and run the migration again.';
      END IF;
      PERFORM pg_sleep_for(retry_delay);
    END;
  END LOOP;
END;
