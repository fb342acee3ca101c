-- The dense index and the matrices.

ALTER TABLE pgrec.layouts RENAME TO dense_indexes;
ALTER INDEX pgrec.layouts_pkey RENAME TO dense_indexes_pkey;
ALTER TABLE pgrec.dense_indexes RENAME model TO dataset_id;
ALTER TABLE pgrec.dense_indexes RENAME fold TO batch_number;
ALTER TABLE pgrec.dense_indexes RENAME width TO block_width;
-- The defaults keep an existing index in use until the next refresh, which finds it stale.
ALTER TABLE pgrec.dense_indexes
  DROP least_likers, DROP most_in_lanes, DROP floors, DROP rank_of, DROP by_rank,
  ADD like_count bigint NOT NULL DEFAULT 0,  -- the dataset's, when the index was planned
  ADD min_like_count int DEFAULT 1,  -- items with this many likers have a bitmap; NULL if none has
  ADD liker_cost float8 NOT NULL DEFAULT 20,  -- microseconds for each liker, by the inverted lists
  ADD bitmap_cost float8 NOT NULL DEFAULT 1,  -- microseconds for each intersection of two bitmaps
  ADD class_costs float8[] NOT NULL DEFAULT '{}';  -- microseconds for all items in or above each size class
ALTER TABLE pgrec.datasets DROP IF EXISTS upper_bounds, DROP IF EXISTS drift;

ALTER TABLE pgrec.bitmaps RENAME TO item_bitmaps;
ALTER TABLE pgrec.item_bitmaps RENAME model TO dataset_id;
ALTER TABLE pgrec.item_bitmaps RENAME item TO item_id;
ALTER TABLE pgrec.item_bitmaps RENAME rank TO size_class;
-- A bitmap's update is heap-only if its page has room for one more row.
ALTER TABLE pgrec.item_bitmaps SET (fillfactor = 88);
ALTER TABLE pgrec.item_bitmaps DROP CONSTRAINT bitmaps_pkey, ADD PRIMARY KEY (item_id, dataset_id, block);
DELETE FROM pgrec.item_bitmaps WHERE pg_catalog.bit_count(bits) = 0;
UPDATE pgrec.item_bitmaps bitmap SET size_class = pg_catalog.floor(8 * pg_catalog.ln(item.like_count::float8)) + 1
FROM (SELECT dataset_id, item_id, pg_catalog.sum(pg_catalog.bit_count(bits)) AS like_count
      FROM pgrec.item_bitmaps GROUP BY dataset_id, item_id) item
WHERE (bitmap.dataset_id, bitmap.item_id) = (item.dataset_id, item.item_id);
-- The predicate holds for every row. It keeps a lookup by item from being planned on this index.
CREATE INDEX item_bitmaps_by_size_class ON pgrec.item_bitmaps (dataset_id, size_class, item_id) WHERE size_class > 0;

DROP TABLE pgrec.lanes, pgrec.shares;

ALTER TABLE pgrec.matrices RENAME model TO dataset_id;
ALTER TABLE pgrec.matrices RENAME side TO entity;
ALTER TABLE pgrec.matrices RENAME fold TO batch_number;
ALTER TABLE pgrec.matrices RENAME new_likers TO new_liker_ids;
ALTER TABLE pgrec.matrices RENAME unspread TO unpropagated_ids;
ALTER TABLE pgrec.matrices RENAME outdated TO outdated_ids;

-- The parameters of a model's last rebuild, which hold for all of its datasets, present and future.
CREATE TABLE pgrec.matrix_settings (
  model_id int,
  entity pgrec.entity_type,
  threshold float8 NOT NULL,
  k int,
  refreshed_at timestamptz,
  PRIMARY KEY (model_id, entity)
) WITH (vacuum_truncate = false, fillfactor = 50);
INSERT INTO pgrec.matrix_settings SELECT dataset_id, entity, threshold, k, refreshed_at FROM pgrec.matrices;
ALTER TABLE pgrec.matrices DROP threshold, DROP k;

ALTER TABLE pgrec.batches RENAME TO list_queue;
ALTER INDEX pgrec.batches_pkey RENAME TO list_queue_pkey;
ALTER TABLE pgrec.list_queue RENAME model TO dataset_id;
ALTER TABLE pgrec.list_queue RENAME side TO list_kind;
ALTER TABLE pgrec.list_queue ALTER list_kind TYPE text;

ALTER TABLE pgrec.lists RENAME TO neighbour_lists;
ALTER INDEX pgrec.lists_pkey RENAME TO neighbour_lists_pkey;
ALTER TABLE pgrec.neighbour_lists RENAME model TO dataset_id;
ALTER TABLE pgrec.neighbour_lists RENAME side TO entity;
ALTER TABLE pgrec.neighbour_lists RENAME neighbours TO neighbour_ids;
ALTER TABLE pgrec.neighbour_lists RENAME served TO served_count;
ALTER TABLE pgrec.neighbour_lists RENAME cut TO score_cutoff;
-- Existing lists enter pgrec.list_members when they are next written, so that the upgrade need not fill it.
ALTER TABLE pgrec.neighbour_lists ADD is_indexed boolean NOT NULL DEFAULT false;
-- With served_count, pgrec.status counts the pairs without reading the lists.
CREATE INDEX neighbour_lists_by_dataset ON pgrec.neighbour_lists (dataset_id, entity, is_indexed, served_count)
WHERE served_count >= 0;  -- always true; keeps a lookup by id from being planned on this index

-- Finds the lists that contain an id, in a large matrix. Each list that is_indexed has a row with a superset of its
-- neighbours. A GIN index on pgrec.neighbour_lists itself would index a whole list again when one score changes.
CREATE TABLE pgrec.list_members (
  dataset_id int,
  entity pgrec.entity_type,
  id int,
  neighbour_ids int[] NOT NULL,  -- ascending
  PRIMARY KEY (id, dataset_id, entity)
) WITH (vacuum_truncate = false);
CREATE INDEX list_members_by_neighbour ON pgrec.list_members USING gin (neighbour_ids pg_catalog.array_ops)
WITH (gin_pending_list_limit = 65536);  -- index_list_members empties the pending list, in one pass for each write
