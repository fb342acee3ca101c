-- Catalog lookups on the columns of the application's relations.

CREATE OR REPLACE FUNCTION _pgrec.is_citext(type_name text)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN type_name LIKE '%.citext';

-- Qualifies an operator with its type's schema, because citext's are not on the pinned search_path.
CREATE OR REPLACE FUNCTION _pgrec.format_operator(type_name text, operator text)
RETURNS text LANGUAGE sql STABLE
RETURN (SELECT format('OPERATOR(%s.%s)', typnamespace::regnamespace, operator) FROM pg_catalog.pg_type
        WHERE oid = to_regtype(type_name));

-- type is the base type under any domains. type_class groups the types that pgrec treats alike. collation_name is
-- NULL unless the collation is nondeterministic. Names outside pg_catalog are qualified whatever the search_path.
CREATE OR REPLACE FUNCTION _pgrec.list_columns(relation regclass)
RETURNS TABLE (
  number smallint, name text, type text, declared_type text, type_class text, type_modifier int, collation_name text)
LANGUAGE sql STABLE AS $$
  WITH RECURSIVE typed AS (
    SELECT attnum, attname, attcollation, atttypid, atttypmod, format_type(atttypid, atttypmod) AS declared_type
    FROM pg_catalog.pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, attname, attcollation, typbasetype, typtypmod, declared_type
    FROM typed JOIN pg_catalog.pg_type ON pg_type.oid = atttypid AND typtype = 'd'
  )
  SELECT attnum, attname::text, base_type.identity, declared_type,
         CASE WHEN base_type.identity IN ('smallint', 'integer', 'bigint') THEN 'integer'
              -- The low 11 bits of a numeric's type modifier, less its 4-byte header, are the signed scale.
              WHEN base_type.identity = 'numeric' AND atttypmod >= 0 AND (atttypmod - 4) % 2048 NOT BETWEEN 1 AND 1023
                THEN 'numeric(p, 0)'
              WHEN base_type.identity IN ('numeric', 'real', 'double precision') THEN 'fractional number'
              WHEN base_type.identity IN ('text', 'character varying', 'character') THEN 'text'
              WHEN base_type.identity IN ('timestamp with time zone', 'timestamp without time zone') THEN 'timestamp'
              WHEN _pgrec.is_citext(base_type.identity) THEN 'citext'
              WHEN typtype = 'e' THEN 'enum'
              WHEN typcategory = 'A' THEN 'array'
              ELSE base_type.identity END,
         atttypmod,
         (SELECT (pg_identify_object(tableoid, oid, 0)).identity FROM pg_catalog.pg_collation
          WHERE oid = attcollation AND NOT collisdeterministic)
  FROM typed JOIN pg_catalog.pg_type ON pg_type.oid = atttypid AND typtype <> 'd',
       LATERAL (SELECT CASE typnamespace WHEN 'pg_catalog'::regnamespace THEN format_type(atttypid, NULL)
                       ELSE format('%s.%I', typnamespace::regnamespace, typname) END) base_type(identity)
  ORDER BY attnum
$$;

CREATE OR REPLACE FUNCTION _pgrec.get_column_type(relation regclass, column_name text)
RETURNS text LANGUAGE sql STABLE
RETURN (SELECT type FROM _pgrec.list_columns(relation) WHERE name = column_name);

-- The column of target_relation to which a foreign key maps relation's column_name; NULL without such a key.
CREATE OR REPLACE FUNCTION _pgrec.find_referenced_column(relation regclass, column_name text, target_relation regclass)
RETURNS text LANGUAGE sql STABLE
RETURN (
  SELECT referenced.name
  FROM pg_catalog.pg_constraint, unnest(conkey, confkey) pair(referencing_number, referenced_number)
  JOIN _pgrec.list_columns(relation) referencing ON referencing.number = pair.referencing_number
  JOIN _pgrec.list_columns(target_relation) referenced ON referenced.number = pair.referenced_number
  WHERE contype = 'f' AND conrelid = relation AND confrelid = target_relation AND referencing.name = column_name
  ORDER BY conname LIMIT 1);

-- The single column of relation's primary key, else its first column. ignored_column counts as neither.
CREATE OR REPLACE FUNCTION _pgrec.find_key_column(relation regclass, ignored_column text)
RETURNS text LANGUAGE sql STABLE AS $$
  WITH candidates AS (
    SELECT number, name, EXISTS (SELECT FROM pg_catalog.pg_constraint
                                 WHERE conrelid = relation AND contype = 'p' AND number = ANY (conkey)) AS is_in_key
    FROM _pgrec.list_columns(relation) WHERE name IS DISTINCT FROM ignored_column
  )
  SELECT name FROM candidates
  ORDER BY is_in_key AND (SELECT count(*) FROM candidates WHERE is_in_key) = 1 DESC, number LIMIT 1
$$;

-- Whether a valid, non-partial btree index leads with column_names, in this order and in their default ordering.
CREATE OR REPLACE FUNCTION _pgrec.is_indexed(relation regclass, VARIADIC column_names text[])
RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (
  SELECT FROM pg_catalog.pg_index
  WHERE indrelid = relation AND indisvalid AND indpred IS NULL AND cardinality(column_names) = (
    SELECT count(*) FROM generate_subscripts(column_names, 1) ordinal
    JOIN pg_catalog.pg_attribute ON attrelid = relation AND attname = column_names[ordinal]
    JOIN pg_catalog.pg_opclass ON pg_opclass.oid = indclass[ordinal - 1] AND opcdefault
    JOIN pg_catalog.pg_am ON pg_am.oid = opcmethod AND amname = 'btree'
    WHERE attnum = indkey[ordinal - 1] AND attcollation = indcollation[ordinal - 1]));
