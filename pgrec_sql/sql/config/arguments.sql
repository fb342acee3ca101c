-- Validation of arguments that name a choice, a relation, a column or a condition.

-- 'a', 'b' or 'c'
CREATE OR REPLACE FUNCTION _pgrec.format_choices(choices text[])
RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg(CASE ordinal WHEN 1 THEN '' WHEN cardinality(choices) THEN ' or ' ELSE ', ' END
                          || quote_literal(choice), '' ORDER BY ordinal)
        FROM unnest(choices) WITH ORDINALITY listed(choice, ordinal));

CREATE OR REPLACE FUNCTION _pgrec.require_choice(argument_name text, value text, choices text[])
RETURNS void LANGUAGE sql IMMUTABLE
RETURN _pgrec.require_argument(value = ANY (choices), argument_name, value, _pgrec.format_choices(choices));

-- Resolves relation_name in the caller's search_path. NULL gives NULL.
CREATE OR REPLACE FUNCTION _pgrec.find_relation(relation_name text, argument_name text)
RETURNS regclass LANGUAGE plpgsql STABLE AS $$
DECLARE
  readable_kinds constant "char"[] := '{r,p,v,m,f}';
  relation regclass;
  similar_name text;
BEGIN
  IF relation_name IS NULL THEN
    RETURN NULL;
  END IF;
  BEGIN
    relation := pg_catalog.to_regclass(relation_name);
  EXCEPTION WHEN invalid_name OR syntax_error OR feature_not_supported THEN
    relation := NULL;
  END;
  IF relation IS NULL THEN
    SELECT _pgrec.get_qualified_name(oid) INTO similar_name FROM pg_catalog.pg_class
    WHERE lower(relname) = lower(relation_name) AND relkind = ANY (readable_kinds)
      AND relnamespace <> 'pgrec'::regnamespace
    ORDER BY 1 LIMIT 1;
    RAISE undefined_table USING
      MESSAGE = format('relation "%s" does not exist', relation_name),
      HINT = CASE WHEN similar_name IS NOT NULL THEN format('Perhaps you meant %s => %L.', argument_name, similar_name)
        ELSE format('Give %s as written in SQL, such as ''shop.orders'' or ''"Order Items"''.', argument_name) END;
  ELSIF NOT EXISTS (SELECT FROM pg_catalog.pg_class
                    WHERE oid = relation AND relkind = ANY (readable_kinds) AND relpersistence <> 't') THEN
    RAISE wrong_object_type USING
      MESSAGE = format('"%s" is not a permanent table or view', relation_name),
      HINT = format('Give %s => a table or view that is not temporary.', argument_name);
  ELSIF NOT has_any_column_privilege(_pgrec.get_owner(), relation, 'SELECT') THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('role %s, which owns pgrec, may not read %s',
                       _pgrec.get_owner(), _pgrec.get_qualified_name(relation)),
      HINT = format('GRANT SELECT ON %s TO %s;', _pgrec.get_qualified_name(relation), _pgrec.get_owner());
  END IF;
  RETURN relation;
END $$;

-- The type classes (see list_columns) of a column that holds ids.
CREATE OR REPLACE FUNCTION _pgrec.get_key_type_classes()
RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN ARRAY['integer', 'numeric(p, 0)', 'uuid', 'text', 'citext'];

CREATE OR REPLACE FUNCTION _pgrec.require_column(
  relation regclass, column_name text, argument_name text, type_classes text[])
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  actual record;
BEGIN
  SELECT * INTO actual FROM _pgrec.list_columns(relation) WHERE name = column_name;
  IF NOT FOUND THEN
    RAISE undefined_column USING
      MESSAGE = format('column "%s" does not exist in %s', column_name, _pgrec.get_qualified_name(relation)),
      HINT = format('Its columns are %s.',
                    (SELECT string_agg(name, ', ' ORDER BY number) FROM _pgrec.list_columns(relation)));
  ELSIF actual.type_class <> ALL (type_classes) THEN
    RAISE datatype_mismatch USING
      MESSAGE = format('column "%s" of %s has type %s, which is not valid for %s',
                       column_name, _pgrec.get_qualified_name(relation), actual.declared_type, argument_name),
      HINT = format('Valid types are: %s. Give another column, or a view that casts this one.',
                    array_to_string(type_classes, ', '));
  END IF;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.deparse_index_predicate(index_id regclass)
RETURNS text LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp SET datestyle = 'ISO' SET intervalstyle = 'postgres'
SET standard_conforming_strings = on
RETURN (SELECT coalesce(pg_get_expr(indpred, indrelid), 'true') FROM pg_catalog.pg_index WHERE indexrelid = index_id);

-- Returns row_filter with every name qualified. An index predicate has the same restrictions, so PostgreSQL validates
-- it, on an empty copy of the source that is rolled back.
CREATE OR REPLACE FUNCTION _pgrec.normalize_row_filter(source regclass, row_filter text)
RETURNS text LANGUAGE plpgsql STRICT AS $$
DECLARE
  copy_name constant text := (SELECT relname FROM pg_catalog.pg_class WHERE oid = source);
  normalized_filter text;
BEGIN
  EXECUTE format('CREATE TEMPORARY TABLE %I (LIKE %s)', copy_name, _pgrec.get_qualified_name(source));
  EXECUTE format(E'CREATE INDEX pgrec_row_filter ON pg_temp.%I ((1)) WHERE (%s\n)', copy_name, row_filter);
  normalized_filter := _pgrec.deparse_index_predicate(pg_catalog.to_regclass('pg_temp.pgrec_row_filter'));
  RAISE SQLSTATE 'PR000';
EXCEPTION
  WHEN SQLSTATE 'PR000' THEN
    RETURN normalized_filter;
  WHEN syntax_error_or_access_rule_violation OR data_exception OR feature_not_supported THEN
    RAISE USING ERRCODE = SQLSTATE,
      MESSAGE = format('invalid row_filter %L: %s', row_filter, replace(SQLERRM, 'index predicate', 'row_filter')),
      HINT = 'Give an immutable condition on the row''s own columns, such as ''quantity > 0''. '
             'For a time window, give time_column and max_age. For anything else, attach a view.';
END $$;
