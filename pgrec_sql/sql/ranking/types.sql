-- Both arrays are indexed by list_signals().signal_index. An item that the user has seen is scored with `seen`.
CREATE TYPE _pgrec.signal_weights AS (unseen float8[], seen float8[]);

-- Seeds, most important first, as aligned arrays. A recency rank is 1 for the latest seed.
CREATE TYPE _pgrec.seed_set AS (item_ids int[], recency_ranks float8[], weights float8[]);

-- One seed's neighbours under one signal. They add weight * score to the signal's sums.
CREATE TYPE _pgrec.seed_list AS (signal_index int, seed_id int, weight float8, neighbour_ids int[], scores float8[]);

-- All that is needed to score any item for one user or cart.
CREATE TYPE _pgrec.ranking_profile AS (
  is_empty boolean,  -- there is no seed, and no dislike with a list
  seen_ids int[],  -- ascending
  weights _pgrec.signal_weights,
  seed_lists _pgrec.seed_list[],
  signal_sums _pgrec.scored_list[]  -- by signal index, largest sum first; NULL for a signal that is not in use
);
