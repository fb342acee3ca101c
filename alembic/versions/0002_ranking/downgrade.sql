DROP TABLE
  pgrec.attached_sources,

  pgrec.change_log,
  pgrec.sync_state,
  pgrec.source_state,
  pgrec.datasets,
  pgrec.keys,
  pgrec.user_vectors,
  pgrec.item_posting_chunks,
  pgrec.like_counts,
  pgrec.item_trends,
  pgrec.set_aside,
  pgrec.applied_batches,

  pgrec.dense_indexes,
  pgrec.item_bitmaps,
  pgrec.matrix_settings,
  pgrec.matrices,
  pgrec.list_members,
  pgrec.list_queue,
  pgrec.neighbour_lists,

  pgrec.item_features,
  pgrec.feature_states,

  pgrec.rankers,
  pgrec.learned_lists;
DROP TYPE pgrec.skip_reason, pgrec.entity_type;
