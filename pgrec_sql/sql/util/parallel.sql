CREATE FUNCTION _pgrec.get_max_task_count()
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 64;

-- scan_parallel_tasks(task_count) returns the task indexes from 0 to task_count - 1. Each is one branch of a UNION ALL,
-- so a Parallel Append assigns them to processes one at a time, if the caller's settings favour a parallel plan.
-- PostgreSQL plans at most log2(branches) + 1 workers for it. A parallel scan of a table would need prefilled rows.
DO $$
BEGIN
  EXECUTE format(
    'CREATE FUNCTION _pgrec.scan_parallel_tasks(task_count int)
     RETURNS TABLE (task_index int) LANGUAGE sql IMMUTABLE PARALLEL SAFE AS %L',
    (SELECT format('SELECT * FROM (%s) tasks(task_index) WHERE task_index < task_count',
                   string_agg(format('SELECT %s', task_index), ' UNION ALL '))
     FROM generate_series(0, _pgrec.get_max_task_count() - 1) task_index));
END $$;
