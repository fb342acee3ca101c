-- Item features: a copy of item_table's feature_columns, as IDF-weighted vectors.

CREATE TABLE pgrec.item_features (
  dataset_id int,
  item_id int,
  squared_norm bigint NOT NULL,
  feature_ids int[] NOT NULL,  -- ascending hashes of the features that another item shares
  squared_weights int[] NOT NULL,  -- aligned with feature_ids
  block_ids bigint[] NOT NULL,  -- two items are content candidates of each other if these overlap
  PRIMARY KEY (dataset_id, item_id)
) WITH (vacuum_truncate = false, toast.vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.05);

-- No pending list: every lookup would scan it, and the application's commits never write this table.
CREATE INDEX item_features_by_block ON pgrec.item_features USING gin (block_ids) WITH (fastupdate = off);

-- The checksum of the item_table rows from which a dataset's vectors were computed.
CREATE TABLE pgrec.feature_states (
  model_id int,
  dataset_id int,
  checksum numeric NOT NULL,
  PRIMARY KEY (model_id, dataset_id)
) WITH (vacuum_truncate = false);

-- The keys of like_user_ids, where the computed column like_user_ids is an int[]. It then needs no dictionary lookups.
ALTER TABLE pgrec.item_posting_chunks ADD like_user_numbers int[];
