-- Catalog lookups on the application's relations.

CREATE OR REPLACE FUNCTION _pgrec.get_qualified_name(relation regclass)
RETURNS text LANGUAGE sql STABLE
RETURN (pg_identify_object('pg_catalog.pg_class'::regclass, relation, 0)).identity;

CREATE OR REPLACE FUNCTION _pgrec.get_relation_kind(relation regclass)
RETURNS "char" LANGUAGE sql STABLE
RETURN (SELECT relkind FROM pg_catalog.pg_class WHERE oid = relation);

-- A table with all its partitions or inheritors. Unlike pg_partition_tree, this takes no locks.
CREATE OR REPLACE FUNCTION _pgrec.list_inheritance_tree(relation regclass)
RETURNS SETOF regclass LANGUAGE sql STABLE AS $$
  WITH RECURSIVE member AS (
    SELECT relation::oid AS id WHERE relation IS NOT NULL
    UNION
    SELECT inhrelid FROM member JOIN pg_catalog.pg_inherits ON inhparent = id
  )
  SELECT id::regclass FROM member
$$;

-- The relations that store a source's rows: the source itself, or all that a view reads, through nested views too.
CREATE OR REPLACE FUNCTION _pgrec.list_base_tables(relation regclass)
RETURNS SETOF regclass LANGUAGE sql STABLE AS $$
  WITH RECURSIVE referenced(id, kind) AS (
    SELECT oid, relkind FROM pg_catalog.pg_class WHERE oid = relation
    UNION
    SELECT refobjid, (SELECT relkind FROM pg_catalog.pg_class WHERE oid = refobjid) FROM referenced, LATERAL (
      SELECT refobjid FROM pg_catalog.pg_depend
      WHERE classid = 'pg_catalog.pg_rewrite'::regclass AND refclassid = 'pg_catalog.pg_class'::regclass
        AND objid = (SELECT oid FROM pg_catalog.pg_rewrite WHERE ev_class = id AND ev_type = '1')
      OFFSET 0) dependencies
    WHERE kind = 'v'
  )
  SELECT id::regclass FROM referenced WHERE kind IN ('r', 'p', 'm', 'f')
$$;

CREATE OR REPLACE FUNCTION _pgrec.is_distributed(relation regclass)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  distributed boolean := false;
BEGIN
  IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
    -- Citus also lists local tables: they have method 'n' without the replication model 't' of reference tables.
    EXECUTE 'SELECT EXISTS (SELECT FROM pg_catalog.pg_dist_partition
                            WHERE logicalrelid = $1 AND (partmethod <> ''n'' OR repmodel = ''t''))'
    INTO distributed USING relation;
  END IF;
  RETURN distributed;
END $$;

-- Whether the relation is a Citus table, or a view that reads one.
CREATE OR REPLACE FUNCTION _pgrec.reads_distributed_table(relation regclass)
RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM _pgrec.list_base_tables(relation) base_table WHERE _pgrec.is_distributed(base_table));

CREATE OR REPLACE FUNCTION _pgrec.supports_triggers(relation regclass)
RETURNS boolean LANGUAGE sql STABLE
RETURN _pgrec.get_relation_kind(relation) IN ('r', 'p') AND NOT _pgrec.is_distributed(relation)
   AND NOT EXISTS (SELECT FROM _pgrec.list_inheritance_tree(relation) member
                   WHERE _pgrec.get_relation_kind(member) = 'f');
