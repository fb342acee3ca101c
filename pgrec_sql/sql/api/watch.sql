-- No search_path is pinned here, so that names mean what they mean to the caller.
CREATE OR REPLACE FUNCTION pgrec.watch(
  base_table text, users text, fill boolean DEFAULT true, schema text DEFAULT 'public')
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.require_argument(base_table IS NOT NULL, 'base_table', NULL, 'the name of a table'),
          _pgrec.require_argument(users ~* '\mchanged\M', 'users', users,
                                  'a query on the rows named changed, such as ''SELECT user_id FROM changed''');
  PERFORM _pgrec.add_watch(
    schema, _pgrec.find_relation(base_table, 'base_table'), users,
    (SELECT pg_catalog.string_agg(pg_catalog.quote_ident(name), ', ')
     FROM pg_catalog.unnest(pg_catalog.current_schemas(true)) name WHERE NOT pg_catalog.starts_with(name, 'pg_temp')),
    fill IS NOT FALSE);
END $$;

COMMENT ON FUNCTION pgrec.watch IS
  'Keeps a view source current: users is a query for the user ids that the rows of base_table named changed affect.';
