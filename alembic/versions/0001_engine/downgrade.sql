DROP TYPE pgrec.entry, pgrec.list, pgrec.id_set, pgrec.bitmap, pgrec.question, pgrec.item_change, pgrec.delta,
  pgrec.profile, pgrec.history;
DROP TABLE pgrec.shares, pgrec.lists, pgrec.batches, pgrec.matrices, pgrec.journal, pgrec.set_aside, pgrec.bitmaps,
  pgrec.lanes, pgrec.layouts, pgrec.sizes, pgrec.likers, pgrec.users, pgrec.keys, pgrec.progress, pgrec.changes,
  pgrec.watches, pgrec.models;
DROP TYPE pgrec.problem, pgrec.side;
