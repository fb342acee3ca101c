-- What release 0.1 kept outside its tables.

-- Composite types are code from now on. The installer drops schema _pgrec_retired once the new code is loaded.
ALTER TYPE pgrec.entry SET SCHEMA _pgrec_retired;
ALTER TYPE pgrec.list SET SCHEMA _pgrec_retired;
ALTER TYPE pgrec.id_set SET SCHEMA _pgrec_retired;
ALTER TYPE pgrec.bitmap SET SCHEMA _pgrec_retired;
ALTER TYPE pgrec.question SET SCHEMA _pgrec_retired;
ALTER TYPE pgrec.item_change SET SCHEMA _pgrec_retired;
ALTER TYPE pgrec.delta SET SCHEMA _pgrec_retired;
ALTER TYPE pgrec.profile SET SCHEMA _pgrec_retired;
ALTER TYPE pgrec.history SET SCHEMA _pgrec_retired;

-- A schema-only copy of 0.1 has a model's triggers, views and functions, but not its row in pgrec.models, so they
-- cannot be regenerated. Left in place, the triggers would fail every write. 0.1 marks a function in its first line.
DO $$
DECLARE
  orphaned_functions constant oid[] := ARRAY(
    SELECT oid FROM pg_proc
    WHERE proowner = quote_ident(current_user)::regrole
      AND substring(prosrc FROM '^-- pgrec model (\d+), for ')::int NOT IN (SELECT id FROM pgrec.models)
      AND starts_with(prosrc, '-- pgrec model '));
  statement text;
BEGIN
  IF cardinality(orphaned_functions) = 0 THEN
    RETURN;
  END IF;
  FOR statement IN
    SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass) FROM pg_trigger
    WHERE tgfoid = ANY (orphaned_functions) AND tgparentid = 0
    UNION ALL
    SELECT DISTINCT format('DROP VIEW %s', c.oid::regclass)
    FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class c ON c.oid = r.ev_class
    WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_proc'::regclass
      AND d.refobjid = ANY (orphaned_functions) AND c.relname IN ('item_likes', 'item_item_matrix', 'user_user_matrix')
    UNION ALL
    SELECT format('DROP FUNCTION %s', unnest(orphaned_functions)::regprocedure)
  LOOP
    EXECUTE statement;
  END LOOP;
  RAISE WARNING 'dropped the objects of a model whose row in pgrec.models was missing, as in a schema-only copy of 0.1'
  USING HINT = 'Call pgrec.attach again. From now on a schema-only copy carries its models.';
END $$;

-- Each model gains these functions, which would replace or overload an application's own of the same name.
DO $$
DECLARE
  conflicting_function constant regprocedure := (
    SELECT p.oid FROM pgrec.models model JOIN pg_proc p ON p.pronamespace = to_regnamespace(quote_ident(model.schema))
    WHERE p.proname IN ('train_ranker', 'recommend_trending', 'rank_for_user', 'recommend_users',
                        'explain_recommendation', 'find_liked_items')
    LIMIT 1);
BEGIN
  IF conflicting_function IS NOT NULL THEN
    RAISE duplicate_object USING
      MESSAGE = format('function %s already exists, and this release publishes one of that name', conflicting_function),
      HINT = format('Run ALTER ROUTINE %s RENAME TO another_name, and upgrade again.', conflicting_function);
  END IF;
END $$;
