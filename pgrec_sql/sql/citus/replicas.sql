-- Each worker has a replica of the tables that the kernels read, as a reference table. Only a rebuild, a refresh or a
-- training updates the replicas, so the application's commits and live reads never wait for a worker.

-- The replicated tables. A sync selects rows by key_column, which holds values of key_kind ('user', 'item' or 'page');
-- tables without one have a single row for each dataset. extra_index is an index that a kernel needs.
CREATE OR REPLACE FUNCTION _pgrec.list_replicated_tables()
RETURNS TABLE (table_name text, key_column text, key_kind text, extra_index text) LANGUAGE sql IMMUTABLE AS $$
  VALUES ('datasets', NULL, NULL, NULL),
         ('user_vectors', 'id', 'user', NULL),
         ('item_posting_chunks', 'item_id', 'item', NULL),
         ('like_counts', 'page', 'page', NULL),
         ('dense_indexes', NULL, NULL, NULL),
         ('item_bitmaps', 'item_id', 'item', '(dataset_id, size_class, item_id) WHERE size_class > 0')
$$;

CREATE OR REPLACE FUNCTION _pgrec.get_replica_name(table_name text)
RETURNS text LANGUAGE sql STABLE
RETURN format('pgrec.%I', table_name || '_replica');

-- Creates an empty reference table with the columns, primary key and storage options of pgrec.<table_name>.
CREATE OR REPLACE FUNCTION _pgrec.create_replica(table_name text, extra_index text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  original constant regclass := format('pgrec.%I', table_name);
  replica constant text := _pgrec.get_replica_name(table_name);
BEGIN
  EXECUTE format('CREATE TABLE %s (LIKE %s INCLUDING STORAGE INCLUDING COMPRESSION, %s) %s', replica, original,
                 (SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = original AND contype = 'p'),
                 (SELECT 'WITH (' || array_to_string(reloptions, ', ') || ')' FROM pg_class WHERE oid = original));
  IF extra_index IS NOT NULL THEN
    EXECUTE format('CREATE INDEX ON %s %s', replica, extra_index);
  END IF;
  PERFORM _pgrec.lock_down('pg_class', replica::regclass);
  PERFORM create_reference_table(replica);
END $$;

-- Replaces the dataset's replica rows whose key_column is in key_values, or all of them if key_values is NULL.
CREATE OR REPLACE FUNCTION _pgrec.copy_rows_to_replica(
  dataset_id int, table_name text, key_column text, key_values int[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  replica constant text := _pgrec.get_replica_name(table_name);
  condition text := 'dataset_id = $1';
BEGIN
  IF key_values IS NOT NULL THEN
    condition := format('%s AND %I = ANY ($2)', condition, key_column);
  END IF;
  EXECUTE format('DELETE FROM %s WHERE %s', replica, condition) USING dataset_id, key_values;
  EXECUTE format('INSERT INTO %s SELECT * FROM pgrec.%I WHERE %s', replica, table_name, condition)
  USING dataset_id, key_values;
END $$;

-- Returns the ids whose rows may differ from a replica that was synced at synced_batch_count and synced_item_id, which
-- are NULL if it is unusable. Both results are NULL if a scan of the whole dataset is the cheaper way to copy it.
CREATE OR REPLACE FUNCTION _pgrec.find_unreplicated_ids(
  dataset pgrec.datasets, synced_batch_count bigint, synced_item_id int, OUT user_ids int[], OUT item_ids int[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
  max_listed_id constant int := 100000;
BEGIN
  WITH batches AS (
    SELECT * FROM pgrec.applied_batches b
    WHERE b.dataset_id = dataset.dataset_id AND b.batch_number > synced_batch_count)
  SELECT _pgrec.to_set(ARRAY(SELECT unnest(b.user_ids) FROM batches b)),
         _pgrec.to_set(ARRAY(SELECT unnest(b.liked_item_ids || b.rated_item_ids) FROM batches b
                             UNION ALL SELECT generate_series(synced_item_id + 1, dataset.last_item_id)))
  INTO user_ids, item_ids
  WHERE (SELECT count(*) FROM batches) = dataset.batch_count - synced_batch_count;  -- none was purged or unlogged
  IF NOT FOUND AND greatest(dataset.last_user_id, dataset.last_item_id) <= max_listed_id THEN
    user_ids := _pgrec.list_ids(dataset.dataset_id, 'user');
    item_ids := _pgrec.list_ids(dataset.dataset_id, 'item');
  END IF;
END $$;

-- Makes the replicas of the model's dataset equal to the stored state; does nothing unless the model is distributed.
-- The sync lock keeps the two equal until the commit, while the caller decides which lists to compute.
CREATE OR REPLACE FUNCTION _pgrec.sync_replicas(model _pgrec.model)
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  target_id constant int := model.dataset_id;
  dataset pgrec.datasets;
  dense_index_version bigint;
  synced record;
  changed record;
  pages int[];
BEGIN
  IF model.distributed IS NOT TRUE THEN
    RETURN;
  END IF;
  PERFORM _pgrec.lock_model(model.id, 'sync');
  SELECT * INTO dataset FROM pgrec.datasets d WHERE d.dataset_id = target_id;
  SELECT i.batch_number INTO dense_index_version FROM pgrec.dense_indexes i WHERE i.dataset_id = target_id;
  -- A replica with another version of the dense index cannot be updated incrementally.
  SELECT d.batch_count, d.last_item_id INTO synced
  FROM pgrec.datasets_replica d LEFT JOIN pgrec.dense_indexes_replica i USING (dataset_id)
  WHERE d.dataset_id = target_id AND i.batch_number IS NOT DISTINCT FROM dense_index_version;
  IF synced.batch_count = dataset.batch_count AND synced.last_item_id = dataset.last_item_id THEN
    RETURN;
  END IF;

  changed := _pgrec.find_unreplicated_ids(dataset, synced.batch_count, synced.last_item_id);
  IF changed.user_ids IS NOT NULL THEN
    pages := ARRAY(SELECT DISTINCT _pgrec.get_like_count_page(unnest(changed.user_ids || changed.item_ids)));
  END IF;
  PERFORM _pgrec.copy_rows_to_replica(
    target_id, t.table_name, t.key_column,
    CASE t.key_kind WHEN 'user' THEN changed.user_ids WHEN 'item' THEN changed.item_ids WHEN 'page' THEN pages END)
  FROM _pgrec.list_replicated_tables() t;
END $$;
