-- The change log and the stored interactions.

ALTER TYPE pgrec.side RENAME TO entity_type;
ALTER TYPE pgrec.problem RENAME TO skip_reason;

ALTER TABLE pgrec.changes RENAME TO change_log;
ALTER TABLE pgrec.change_log RENAME model TO model_id;
ALTER TABLE pgrec.change_log RENAME watch TO watch_id;
ALTER TABLE pgrec.change_log RENAME xact TO transaction_id;
ALTER TABLE pgrec.change_log RENAME fold_at_commit TO applies_at_commit;
ALTER INDEX pgrec.changes_in_order RENAME TO change_log_by_time;

ALTER TABLE pgrec.progress RENAME TO datasets;
ALTER INDEX pgrec.progress_pkey RENAME TO datasets_pkey;
ALTER TABLE pgrec.datasets RENAME model TO dataset_id;
ALTER TABLE pgrec.datasets RENAME departed TO deleted_user_ids;
ALTER TABLE pgrec.datasets RENAME folds TO batch_count;
ALTER TABLE pgrec.datasets RENAME last_user TO last_user_id;
ALTER TABLE pgrec.datasets RENAME last_item TO last_item_id;
ALTER TABLE pgrec.datasets RENAME users TO user_count;
ALTER TABLE pgrec.datasets RENAME likes TO like_count;
ALTER TABLE pgrec.datasets RENAME ratings TO rating_count;
ALTER TABLE pgrec.datasets RENAME ceilings TO upper_bounds;

ALTER TABLE pgrec.keys RENAME model TO dataset_id;
ALTER TABLE pgrec.keys RENAME side TO entity;

ALTER TABLE pgrec.users RENAME TO user_vectors;
ALTER INDEX pgrec.users_pkey RENAME TO user_vectors_pkey;
ALTER TABLE pgrec.user_vectors RENAME model TO dataset_id;
ALTER TABLE pgrec.user_vectors RENAME liked TO liked_ids;
ALTER TABLE pgrec.user_vectors RENAME items TO item_ids;
ALTER TABLE pgrec.user_vectors RENAME lowest TO lowest_rating;
ALTER TABLE pgrec.user_vectors RENAME highest TO highest_rating;
ALTER TABLE pgrec.user_vectors RENAME floats TO float_ratings;
ALTER INDEX pgrec.users_by_lowest RENAME TO user_vectors_by_lowest_rating;
ALTER INDEX pgrec.users_by_highest RENAME TO user_vectors_by_highest_rating;

ALTER TABLE pgrec.likers RENAME TO item_posting_chunks;
ALTER INDEX pgrec.likers_pkey RENAME TO item_posting_chunks_pkey;
ALTER TABLE pgrec.item_posting_chunks RENAME model TO dataset_id;
ALTER TABLE pgrec.item_posting_chunks RENAME item TO item_id;
ALTER TABLE pgrec.item_posting_chunks RENAME size TO member_count;
ALTER TABLE pgrec.item_posting_chunks RENAME first_user TO first_user_id;
ALTER INDEX pgrec.likers_by_user RENAME TO item_posting_chunks_by_user;

ALTER TABLE pgrec.sizes RENAME TO like_counts;
ALTER INDEX pgrec.sizes_pkey RENAME TO like_counts_pkey;
ALTER TABLE pgrec.like_counts RENAME model TO dataset_id;
ALTER TABLE pgrec.like_counts RENAME side TO entity;
ALTER TABLE pgrec.like_counts RENAME largest TO max_count;

ALTER TABLE pgrec.set_aside RENAME model TO dataset_id;

ALTER TABLE pgrec.journal RENAME TO applied_batches;
ALTER INDEX pgrec.journal_pkey RENAME TO applied_batches_pkey;
ALTER TABLE pgrec.applied_batches RENAME model TO dataset_id;
ALTER TABLE pgrec.applied_batches RENAME fold TO batch_number;
ALTER TABLE pgrec.applied_batches RENAME liked_items TO liked_item_ids;
ALTER TABLE pgrec.applied_batches RENAME new_likers TO new_liker_ids;
ALTER TABLE pgrec.applied_batches RENAME liking_users TO liking_user_ids;
ALTER TABLE pgrec.applied_batches RENAME rated_items TO rated_item_ids;
ALTER TABLE pgrec.applied_batches RENAME rating_users TO rating_user_ids;
ALTER TABLE pgrec.applied_batches ADD user_ids int[] NOT NULL DEFAULT '{}';  -- with any change, even of a time

-- The change log -----------------------------------------------------------------------------------------------------

ALTER TABLE pgrec.change_log
  ADD tenant_key text COLLATE "C",
  -- In a procedure that commits, the statement is older than the transaction.
  ADD statement_started_at timestamptz NOT NULL DEFAULT greatest(statement_timestamp(), now()),
  ADD is_oversized boolean NOT NULL DEFAULT false;  -- too much work for a commit, so left to a refresh
CREATE INDEX change_log_by_tenant ON pgrec.change_log (tenant_key) WHERE tenant_key IS NOT NULL;

-- A model with no row here has never been synced.
CREATE TABLE pgrec.sync_state (
  model_id int PRIMARY KEY,
  next_apply_at timestamptz NOT NULL DEFAULT '-infinity',  -- commits apply no changes before this
  last_backend_pid int,  -- the connection that applied changes last
  next_own_apply_at timestamptz NOT NULL DEFAULT '-infinity',  -- replaces next_apply_at for that connection
  last_error text,
  resync_phase text,  -- 'stored' or 'source' during a full resync, whose cursor is the next three columns
  resync_tenant_key text,
  resync_user_id int NOT NULL DEFAULT 0,
  resync_user_key text,
  resync_user_count bigint NOT NULL DEFAULT 0,  -- stored users logged so far
  is_resync_exact boolean NOT NULL DEFAULT false,
  is_resync_deferred boolean NOT NULL DEFAULT false
) WITH (fillfactor = 20, vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.05);

-- Times and repeat counts are new, so the next refresh reads every source again. A resync in progress stays exact.
INSERT INTO pgrec.sync_state (model_id, resync_phase, is_resync_exact, is_resync_deferred)
SELECT dataset_id, 'stored', swept_user IS NOT NULL, true FROM pgrec.datasets;

-- The catalog's view of a model's tables and views when they were last known to match the stored interactions.
CREATE TABLE pgrec.source_state (
  model_id int,
  relation_oid oid,
  name text NOT NULL,
  installation_oid oid NOT NULL,  -- this table's own oid, which differs in a restored copy
  kind "char" NOT NULL,
  file_node oid NOT NULL,
  has_truncate_trigger boolean NOT NULL,
  definition_version text NOT NULL,  -- of a table's triggers, or of a view's query
  column_versions jsonb,
  PRIMARY KEY (model_id, relation_oid)
) WITH (vacuum_truncate = false);

-- The stored interactions --------------------------------------------------------------------------------------------

ALTER TABLE pgrec.datasets
  DROP next_fold_at, DROP next_busy_fold_at, DROP failure, DROP swept_user, DROP swept_key, DROP filling, DROP parts,
  DROP unguarded_files,
  ADD model_id int,
  ADD tenant_key text COLLATE "C";
UPDATE pgrec.datasets SET model_id = dataset_id WHERE model_id IS NULL;
CREATE UNIQUE INDEX datasets_by_tenant ON pgrec.datasets (model_id, tenant_key);

ALTER TABLE pgrec.keys
  ADD numeric_key numeric,
  ADD equality_hash bigint;  -- only where several spellings are one key
CREATE INDEX keys_by_numeric_key ON pgrec.keys (numeric_key) WHERE numeric_key IS NOT NULL;
CREATE INDEX keys_by_equality_hash ON pgrec.keys (equality_hash, dictionary) WHERE equality_hash IS NOT NULL;

-- Type _pgrec.user_vector describes these columns.
ALTER TABLE pgrec.user_vectors
  ADD disliked_ids int[] NOT NULL DEFAULT '{}',
  ADD times float8[],
  ADD repeat_counts float8[],
  ADD weights float8[],
  ADD latest_time float8,
  ADD expiry_time float8;
CREATE INDEX user_vectors_by_latest_time ON pgrec.user_vectors (dataset_id, latest_time) WHERE latest_time IS NOT NULL;
CREATE INDEX user_vectors_by_expiry_time ON pgrec.user_vectors (dataset_id, expiry_time) WHERE expiry_time IS NOT NULL;
DO $$
BEGIN
  ALTER TABLE pgrec.user_vectors
    ALTER times SET COMPRESSION lz4, ALTER repeat_counts SET COMPRESSION lz4, ALTER weights SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
  NULL;  -- a server built without lz4 keeps pglz
END $$;

-- Commits never flush the GIN index's pending list, and autovacuum's ANALYZE does.
ALTER INDEX pgrec.item_posting_chunks_by_user RESET (gin_pending_list_limit);
ALTER TABLE pgrec.item_posting_chunks
  SET (autovacuum_analyze_scale_factor = 0, autovacuum_analyze_threshold = 50000, toast_tuple_target = 8160),
  ADD like_times float8[],  -- aligned with like_user_ids
  ADD latest_time float8,
  ADD short_count float8,  -- the chunk's likes, decayed to latest_time
  ADD long_count float8;

CREATE TABLE pgrec.item_trends (
  item_id int,
  dataset_id int,
  short_trend float8 NOT NULL,
  long_trend float8 NOT NULL,
  PRIMARY KEY (item_id, dataset_id)
) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX item_trends_by_short_trend ON pgrec.item_trends (dataset_id, short_trend);
CREATE INDEX item_trends_by_long_trend ON pgrec.item_trends (dataset_id, long_trend);
