-- Nothing cascades. Each statement names all objects of one kind, so that those may depend on each other.
DECLARE
  statement text;
  dependents text;
BEGIN
  FOR statement IN
    SELECT format('DROP %s %s', kind, string_agg(identity, ', ')) FROM (
      SELECT 1, 'ROUTINE', oid::regprocedure::text FROM pg_proc WHERE pronamespace = to_regnamespace('_pgrec_retired')
      UNION ALL
      SELECT 2, 'TYPE', t.oid::regtype::text FROM pg_type t LEFT JOIN pg_class c ON c.oid = t.typrelid
      WHERE t.typnamespace = to_regnamespace('_pgrec_retired') AND (c.relkind = 'c' OR t.typtype IN ('d', 'e'))
      UNION ALL
      SELECT 3, 'TABLE', oid::regclass::text FROM pg_class
      WHERE relnamespace = to_regnamespace('_pgrec_retired') AND relkind = 'r'
    ) objects(drop_order, kind, identity)
    GROUP BY drop_order, kind ORDER BY drop_order
  LOOP
    EXECUTE statement;
  END LOOP;
  DROP SCHEMA _pgrec_retired;
EXCEPTION WHEN dependent_objects_still_exist THEN
  GET STACKED DIAGNOSTICS dependents = PG_EXCEPTION_DETAIL;
  RAISE dependent_objects_still_exist USING
    MESSAGE = 'cannot replace pgrec''s functions and types while other objects depend on them',
    DETAIL = replace(dependents, '_pgrec_retired.', ''),
    HINT = 'Drop those objects, upgrade, and create them again.';
END;
