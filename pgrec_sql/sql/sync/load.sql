-- Loads an empty dataset in two passes, by user and then by item, so that no posting chunk is written twice.

CREATE OR REPLACE FUNCTION _pgrec.get_load_batch_rows()
RETURNS int LANGUAGE sql IMMUTABLE
RETURN 200000;

-- Stores the user side of a batch.
CREATE OR REPLACE FUNCTION _pgrec.load_users(model _pgrec.model, users _pgrec.user_rows[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  delta constant _pgrec.delta := _pgrec.compute_delta(model, NULL, NULL, _pgrec.canonicalize_rows(model, users));
BEGIN
  PERFORM _pgrec.store_set_aside(model, NULL, delta.set_aside);
  IF delta.users IS NOT NULL THEN
    PERFORM _pgrec.store_users(model, delta);
  END IF;
END $$;

-- Loads the cursor's (tenant_key, user_rows), which must be grouped by tenant, and closes it.
CREATE OR REPLACE FUNCTION _pgrec.load_from_cursor(model _pgrec.model, source_cursor refcursor)
RETURNS void LANGUAGE plpgsql SET gin_pending_list_limit = '256MB' AS $$
DECLARE
  notice_interval constant interval := '5 seconds';
  next_notice_at timestamptz := clock_timestamp() + notice_interval;
  next_user _pgrec.tenant_user_rows;
  has_next boolean;
  batch _pgrec.user_rows[];
  row_count bigint := 0;
  batch_start bigint := 0;
BEGIN
  FETCH source_cursor INTO next_user;
  has_next := FOUND;
  WHILE has_next LOOP
    IF model.dataset_id >= 0 THEN
      model := _pgrec.ensure_dataset(_pgrec.scope_to_tenant(model, next_user.tenant_key));
    END IF;
    LOOP
      batch := array_append(batch, next_user.user_rows);
      row_count := row_count + coalesce(cardinality((next_user.user_rows).item_keys), 0);
      FETCH source_cursor INTO next_user;
      has_next := FOUND;
      EXIT WHEN NOT has_next OR next_user.tenant_key <> model.tenant_key;
      CONTINUE WHEN row_count - batch_start < _pgrec.get_load_batch_rows();
      PERFORM _pgrec.load_users(model, batch);
      batch := NULL;
      batch_start := row_count;
      IF clock_timestamp() > next_notice_at THEN
        RAISE NOTICE 'reading %: % rows so far', model.source, row_count;
        next_notice_at := clock_timestamp() + notice_interval;
      END IF;
    END LOOP;
    PERFORM _pgrec.load_users(model, batch), _pgrec.build_item_side(model);
    batch := NULL;
    batch_start := row_count;
  END LOOP;
  CLOSE source_cursor;
END $$;

-- Replaces the stored interactions by the whole source, which ends any resync. Needs the sync lock.
-- It is a definer so that the source is read as the adapters read it.
CREATE OR REPLACE FUNCTION _pgrec.load_source(model _pgrec.model)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
  finished pgrec.sync_state;
BEGIN
  DELETE FROM pgrec.change_log log WHERE log.model_id = model.id;
  PERFORM _pgrec.clear_likes(dataset) FROM _pgrec.list_datasets(model) dataset;
  PERFORM _pgrec.load_from_cursor(model, _pgrec.open_source_cursor(model));
  finished.model_id := model.id;
  PERFORM _pgrec.save_resync_cursor(finished);
EXCEPTION WHEN data_exception OR raise_exception OR syntax_error_or_access_rule_violation THEN
  NULL;  -- the resync goes on in batches, which isolate unreadable users and explain other errors
END $$;

-- Returns the model scoped to a private dataset with these rows. The caller must roll it back.
CREATE OR REPLACE FUNCTION _pgrec.load_temporary_dataset(model _pgrec.model, users _pgrec.user_rows[])
RETURNS _pgrec.model LANGUAGE plpgsql AS $$
DECLARE
  source_cursor refcursor;
BEGIN
  model.dataset_id := -pg_backend_pid();
  model.distributed := false;
  PERFORM _pgrec.clear_likes(_pgrec.ensure_dataset(model));
  OPEN source_cursor FOR SELECT NULL::text AS tenant_key, user_rows FROM unnest(users) user_rows;
  PERFORM _pgrec.load_from_cursor(model, source_cursor);
  RETURN model;
END $$;
