-- The trained ranker.

-- A row for each dataset that is trained or queued for training.
CREATE TABLE pgrec.rankers (
  dataset_id int PRIMARY KEY,
  model_id int NOT NULL,
  batch_number bigint NOT NULL DEFAULT 0,  -- the last applied batch that has been checked for outdated learned lists
  needs_lists boolean NOT NULL DEFAULT true,  -- all learned lists are still to be queued
  needs_fit boolean NOT NULL DEFAULT false,  -- the weights are to be fitted once the queue is empty
  trained_at timestamptz,
  like_count bigint,  -- the dataset's, at trained_at
  unseen_weights float8[],  -- by signal index; a NULL array or element stands for the default
  seen_weights float8[]
) WITH (vacuum_truncate = false, fillfactor = 50);
CREATE INDEX rankers_by_model ON pgrec.rankers (model_id);

CREATE TABLE pgrec.learned_lists (
  item_id int,
  dataset_id int,
  reference_time float8,  -- the dataset's, when the list was computed; NULL without clock times
  like_count int NOT NULL,  -- the item's, at the same point
  signal text,
  neighbour_ids int[] NOT NULL,  -- best first
  scores real[] NOT NULL,
  PRIMARY KEY (item_id, dataset_id, signal)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.05);
