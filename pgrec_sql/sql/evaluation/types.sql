-- A hold-out. held_out has the sampled users, each with their relevant items and those items' ratings.
CREATE TYPE _pgrec.data_split AS (training _pgrec.user_rows[], held_out _pgrec.user_rows[]);

-- One candidate of one held-out user. A row may stand for several candidates: see collapse_unseen_examples.
CREATE TYPE _pgrec.example AS (
  user_index int,
  is_seen boolean,
  relevant_count int,
  fixed_score float8,  -- added to the weighted sum of signal_values
  signal_values float8[]
);

CREATE TYPE _pgrec.list_accuracy AS ("precision" float8, recall float8, ndcg float8, coverage float8);
