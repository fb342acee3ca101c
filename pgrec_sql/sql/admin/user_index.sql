-- The index through which a user's rows are found in the source.

-- Whether every value of the column fits a btree entry. An index on any other column could fail an application's write.
CREATE OR REPLACE FUNCTION _pgrec.is_bounded_column(relation regclass, column_name text)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  max_length constant int := 300;  -- two such columns of 4-byte characters fit the limit of 2704 bytes
BEGIN
  RETURN (SELECT type_class NOT IN ('text', 'citext') OR type_modifier BETWEEN 0 AND max_length
          FROM _pgrec.list_columns(relation) WHERE name = column_name);
END $$;

-- The columns of the best index for the model.
CREATE OR REPLACE FUNCTION _pgrec.format_index_columns(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT concat_ws(', ', quote_ident(model.tenant_column), quote_ident(model.user_column))
$$;

-- Builds the index unless the source has one, and returns the model with it. Without may_build it raises instead.
CREATE OR REPLACE FUNCTION _pgrec.ensure_user_index(model _pgrec.model, may_build boolean)
RETURNS _pgrec.model LANGUAGE plpgsql AS $$
DECLARE
  source constant record := (SELECT pg_class FROM pg_class WHERE oid = model.source::regclass);
  index_name text;
BEGIN
  IF source.relkind NOT IN ('r', 'p', 'm') OR model.indexed_by_tenant
     OR _pgrec.is_indexed(source.oid, model.user_column)
     OR model.freshness = 'manual' AND NOT pg_has_role(source.relowner, 'USAGE') THEN
    RETURN model;
  ELSIF NOT may_build THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = format('%s has no index on "%s", and building one here would block its writes',
                       model.source, model.user_column),
      HINT = format(CASE source.relkind
        WHEN 'p' THEN 'Run CREATE INDEX CONCURRENTLY ON <partition> (%2$s); for each partition, '
                      'then CREATE INDEX ON %1$s (%2$s);'
        ELSE 'Run this first: CREATE INDEX CONCURRENTLY ON %s (%s);' END,
        model.source, _pgrec.format_index_columns(model));
  END IF;
  -- An earlier model with this id may have passed its index on to another.
  index_name := format('pgrec_%s_users', model.id);
  WHILE to_regclass(format('%s.%I', source.relnamespace::regnamespace, index_name)) IS NOT NULL LOOP
    index_name := index_name || '_';
  END LOOP;
  RAISE NOTICE 'building index % on % ("%")', index_name, model.source, model.user_column USING HINT = format(
    'If a migration tool manages that table, declare an index on (%s) there, so that it does not drop this one.',
    _pgrec.format_index_columns(model));
  model.indexed_by_prefix := NOT _pgrec.is_bounded_column(source.oid, model.user_column);
  model.indexed_by_tenant := NOT model.indexed_by_prefix
    AND _pgrec.is_bounded_column(source.oid, model.tenant_column) IS TRUE;
  EXECUTE format('CREATE INDEX %I ON %s (%s)', index_name, model.source,
                 CASE WHEN model.indexed_by_tenant THEN _pgrec.format_index_columns(model)
                      ELSE _pgrec.format_indexed_user(model) END);
  model.made_index := format('%s.%I', source.relnamespace::regnamespace, index_name);
  RETURN model;
END $$;

-- Drops the index that attach built, unless another model uses it. That model then takes it over.
CREATE OR REPLACE FUNCTION _pgrec.release_user_index(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  successor _pgrec.model;
BEGIN
  IF to_regclass(model.made_index) IS NULL THEN
    RETURN;
  END IF;
  SELECT * INTO successor FROM _pgrec.list_models() other
  WHERE other.id <> model.id AND other.source = model.source AND other.made_index IS NULL
    AND NOT model.indexed_by_prefix
    AND CASE WHEN model.indexed_by_tenant THEN model.tenant_column ELSE model.user_column END
        = CASE WHEN other.indexed_by_tenant THEN other.tenant_column ELSE other.user_column END;
  IF FOUND THEN
    successor := _pgrec.find_and_lock_model(successor.schema);
    successor.made_index := model.made_index;
    PERFORM _pgrec.save_model(successor);
  ELSE
    EXECUTE format('DROP INDEX %s', model.made_index);
  END IF;
END $$;
