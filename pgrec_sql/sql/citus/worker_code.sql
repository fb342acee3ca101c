-- The types, views and functions that the kernels need on a worker. Citus does not track them, so an upgrade can drop
-- and reload the coordinator's code without regard to the workers'.

-- The functions that workers run: every private function declared PARALLEL SAFE, as all that a kernel calls must be,
-- and the entry points below. A function is omitted if PostgreSQL records a dependency on something that workers lack.
CREATE OR REPLACE FUNCTION _pgrec.list_worker_functions()
RETURNS SETOF regprocedure LANGUAGE sql STABLE AS $$
  WITH RECURSIVE declared AS (
    SELECT p.oid, p.proparallel = 's' OR p.proname IN ('compute_worker_lists', 'compute_lists') AS is_for_workers
    FROM pg_catalog.pg_proc p WHERE p.pronamespace = '_pgrec'::regnamespace
  ), unavailable (classid, objid) AS (
    SELECT 'pg_catalog.pg_proc'::regclass::oid, oid FROM declared WHERE NOT is_for_workers
    UNION
    SELECT c.tableoid, c.oid FROM pg_catalog.pg_class c
    WHERE c.relnamespace IN ('pgrec'::regnamespace, '_pgrec'::regnamespace) AND c.relkind IN ('r', 'v')
      AND c.relname NOT IN (SELECT t.table_name FROM _pgrec.list_replicated_tables() t)
    UNION
    SELECT d.classid, d.objid
    FROM unavailable u JOIN pg_catalog.pg_depend d ON (d.refclassid, d.refobjid) = (u.classid, u.objid)
  )
  SELECT oid FROM declared
  EXCEPT SELECT objid FROM unavailable WHERE classid = 'pg_catalog.pg_proc'::regclass
$$;

-- Views that expose each replica's shard under the original table's name, so that the kernels run unchanged.
CREATE OR REPLACE FUNCTION _pgrec.format_worker_views()
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (
    SELECT string_agg(format('CREATE VIEW pgrec.%I WITH (security_invoker) AS TABLE %s',
                             t.table_name, shard_name(s.logicalrelid, s.shardid)), ';')
    FROM _pgrec.list_replicated_tables() t
    JOIN pg_catalog.pg_dist_shard s ON s.logicalrelid = _pgrec.get_replica_name(t.table_name)::regclass);
END $$;

-- The private composite types. Like the functions, they are in oid order: each was created after its dependencies.
CREATE OR REPLACE FUNCTION _pgrec.format_worker_types()
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT string_agg(format('CREATE TYPE %s AS (%s)', c.reltype::regtype, attributes.definition), ';' ORDER BY c.oid)
  FROM pg_catalog.pg_class c, LATERAL (
    SELECT string_agg(concat_ws(' ', quote_ident(a.attname), format_type(a.atttypid, a.atttypmod),
                                'COLLATE ' || nullif(a.attcollation, 0)::regcollation), ', ' ORDER BY a.attnum)
    FROM pg_catalog.pg_attribute a WHERE a.attrelid = c.oid) attributes (definition)
  WHERE c.relnamespace = '_pgrec'::regnamespace AND c.relkind = 'c'
$$;

-- Keeps the functions that Citus tracks: it copies those that an application's view depends on.
CREATE OR REPLACE FUNCTION _pgrec.drop_worker_code()
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.run_on_workers($script$
    DO $block$
    BEGIN
      EXECUTE concat_ws(';',
        (SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ')
         FROM pg_proc WHERE pronamespace = '_pgrec'::regnamespace
           AND (tableoid, oid) NOT IN (SELECT classid, objid FROM pg_dist_object)),
        (SELECT 'DROP TYPE ' || string_agg(reltype::regtype::text, ', ')
         FROM pg_class WHERE relnamespace = '_pgrec'::regnamespace AND relkind = 'c'),
        (SELECT 'DROP VIEW ' || string_agg(oid::regclass::text, ', ')
         FROM pg_class WHERE relnamespace = 'pgrec'::regnamespace AND relkind = 'v'));
    END $block$
  $script$);
END $$;

-- Has Citus create schema _pgrec, intarray and pgrec's enums on the workers, which it does when a table needs them.
CREATE OR REPLACE FUNCTION _pgrec.propagate_dependencies()
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE TABLE _pgrec.worker_dependencies (%s)', (
    SELECT string_agg(format('%I %s', t.typname, t.oid::regtype), ', ') FROM pg_type t
    WHERE (t.typnamespace = 'pgrec'::regnamespace AND t.typtype = 'e')
       OR (t.typnamespace, t.typname) = (SELECT extnamespace, 'query_int'::name FROM pg_extension
                                         WHERE extname = 'intarray')));
  PERFORM create_reference_table('_pgrec.worker_dependencies');
  DROP TABLE _pgrec.worker_dependencies;
END $$;

-- Replaces the workers' code with the coordinator's.
CREATE OR REPLACE FUNCTION _pgrec.load_worker_code()
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.propagate_dependencies();
  PERFORM _pgrec.drop_worker_code();
  PERFORM _pgrec.run_on_workers(concat_ws(';',
    _pgrec.format_worker_views(),
    _pgrec.format_worker_types(),
    (SELECT string_agg(pg_get_functiondef(f), ';' ORDER BY f::oid) FROM _pgrec.list_worker_functions() f),
    'REVOKE ALL ON ALL FUNCTIONS IN SCHEMA _pgrec FROM PUBLIC'));
END $$;
