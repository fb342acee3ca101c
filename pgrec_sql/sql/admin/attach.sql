-- Creating a model.

-- Whether the source has ratings and all of them are -1, 0 or 1. The scan stops at the first other rating.
CREATE OR REPLACE FUNCTION _pgrec.has_only_votes(model _pgrec.model)
RETURNS boolean LANGUAGE plpgsql STABLE SET enable_seqscan = on AS $$
DECLARE
  has_only_votes boolean;
BEGIN
  IF model.rating_column IS NULL OR model.rating_type = 'boolean' THEN
    RETURN model.rating_column IS NOT NULL;
  END IF;
  -- Citus cannot fetch a subquery that has no columns.
  EXECUTE format(
    'WITH rated AS NOT MATERIALIZED (SELECT %I::numeric AS rating FROM %s source WHERE %s)
     SELECT NOT EXISTS (SELECT 1 FROM rated WHERE rating NOT IN (-1, 0, 1) AND abs(rating) < ''Infinity'')
            AND EXISTS (SELECT 1 FROM rated WHERE rating IN (-1, 0, 1))',
    model.rating_column, model.source, coalesce(model.row_filter, 'true'))
  INTO has_only_votes;
  RETURN has_only_votes;
EXCEPTION WHEN data_exception OR raise_exception THEN
  RETURN false;  -- a view's unreadable rows are set aside when the model is filled
END $$;

-- Rereads the source, and with fill also reports a like rule that does not suit it.
CREATE OR REPLACE FUNCTION _pgrec.fill_model(model _pgrec.model, fill boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  finding record;
BEGIN
  PERFORM _pgrec.resync_model(model, fill);
  IF fill THEN
    PERFORM _pgrec.rebuild_stale_dense_indexes(model, 'infinity');
    PERFORM _pgrec.sync_item_features(model, 'infinity');
    FOR finding IN SELECT * FROM _pgrec.check_like_rule(model) LOOP
      RAISE WARNING '%', finding.problem USING HINT = format('To fix that, %s', finding.remedy);
    END LOOP;
  END IF;
END $$;

-- The engine runs with a pinned search_path, under which a view's function cannot find unqualified names. Raises an
-- error that names such functions, if the source has any.
CREATE OR REPLACE FUNCTION _pgrec.report_unpinned_functions(model _pgrec.model, error_code text, error_message text)
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  function_ids regprocedure[];
BEGIN
  WITH RECURSIVE referenced(catalog, id) AS (
    SELECT 'pg_class'::regclass::oid, model.source::regclass::oid
    UNION
    SELECT refclassid, refobjid FROM referenced
    JOIN pg_rewrite ON catalog = 'pg_class'::regclass AND ev_class = id
    JOIN pg_depend ON classid = pg_rewrite.tableoid AND objid = pg_rewrite.oid
  )
  SELECT array_agg(oid ORDER BY proname) INTO function_ids
  FROM referenced JOIN pg_proc ON tableoid = catalog AND oid = id
  WHERE prosqlbody IS NULL AND probin IS NULL AND NOT _pgrec.has_own_setting(oid, 'search_path');
  IF function_ids IS NOT NULL THEN
    RAISE USING ERRCODE = error_code,
      MESSAGE = format('%s calls %s, and pgrec reads it with only pg_catalog on the search_path: %s',
                       model.source, array_to_string(function_ids, ', '), error_message),
      HINT = format('Qualify the names in the function with their schemas, or run %s', (
        SELECT string_agg(format('ALTER FUNCTION %s SET search_path FROM CURRENT;', id), ' ')
        FROM unnest(function_ids) id));
  END IF;
END $$;

-- Returns a new model id. The lock serializes attach calls, so the id and the schema stay free until the commit.
CREATE OR REPLACE FUNCTION _pgrec.reserve_model_id(schema text)
RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  attach_lock_id constant int := 0;
  existing _pgrec.model;
BEGIN
  PERFORM _pgrec.require_argument(
            octet_length(schema) BETWEEN 1 AND 63 AND schema NOT IN ('pgrec', '_pgrec', 'pgrec_ext')
              AND NOT starts_with(schema, 'pg_'),
            'schema', schema, 'a name of up to 63 bytes that is not pgrec''s or PostgreSQL''s own'),
          _pgrec.require_read_committed(), _pgrec.require_unreplicated(), _pgrec.lock_model(attach_lock_id, 'matrix');
  SELECT * INTO existing FROM _pgrec.list_models() model WHERE model.schema = reserve_model_id.schema;
  IF FOUND AND _pgrec.is_orphaned(existing, is_being_replaced => true) THEN
    PERFORM _pgrec.drop_orphaned_model(existing);
  ELSIF FOUND THEN
    RAISE duplicate_object USING
      MESSAGE = format('schema "%s" already has a model, on %s', schema, existing.source),
      HINT = format('Give another schema, or first run SELECT pgrec.detach(schema => %L);', schema);
  END IF;
  RETURN (SELECT coalesce(max(id), 0) + 1 FROM _pgrec.list_models());
END $$;

-- source and the names in settings are qualified.
CREATE OR REPLACE FUNCTION _pgrec.create_model(schema text, source text, settings jsonb, fill boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  model_id constant int := _pgrec.reserve_model_id(schema);
  model _pgrec.model := _pgrec.merge_settings(_pgrec.parse_model(_pgrec.get_default_settings() || jsonb_build_object(
    'id', model_id, 'schema', schema, 'source', source, 'made_schema', to_regnamespace(quote_ident(schema)) IS NULL,
    'freshness_chosen', false, 'indexed_by_prefix', false, 'distributed', false)), settings);
BEGIN
  PERFORM _pgrec.require_row_security_consent(model), _pgrec.require_free_names(model);
  IF model.freshness <> 'manual' THEN
    PERFORM _pgrec.require_ownership(source::regclass),
            _pgrec.lock_tables(ARRAY[source::regclass], 'SHARE ROW EXCLUSIVE');
  END IF;
  IF fill AND settings ->> 'likes' IS NULL AND _pgrec.has_only_votes(model) THEN
    model.likes := 'votes';
  END IF;
  model := _pgrec.ensure_user_index(model, fill);
  -- An ended subscription or a data-only restore may have left another database's rows under this id.
  PERFORM _pgrec.delete_model_rows(model)
  WHERE model.id IN (SELECT attached.model_id FROM pgrec.attached_sources attached
                     UNION SELECT state.model_id FROM pgrec.sync_state state);
  INSERT INTO pgrec.attached_sources VALUES (model.id, source::regclass);
  PERFORM _pgrec.save_model(model), _pgrec.publish_model(model), _pgrec.sync_triggers(model);
  PERFORM _pgrec.read_source(model, '{}', NULL);  -- raises now, even without fill, if the owner may not read all rows
  PERFORM _pgrec.fill_model(model, fill);
EXCEPTION WHEN undefined_table OR undefined_function OR undefined_object THEN
  PERFORM _pgrec.report_unpinned_functions(model, SQLSTATE, SQLERRM);
  RAISE;
END $$;
