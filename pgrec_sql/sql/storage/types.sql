-- A user's interactions, one for each item. The leading fields are the columns of pgrec.user_vectors.
CREATE TYPE _pgrec.user_vector AS (
  id int,
  item_ids int[],  -- ascending: every item that the user has seen
  liked_ids int[],  -- ascending
  disliked_ids int[],  -- ascending
  -- Aligned with item_ids:
  ratings numeric[],  -- exact, for the like rules; NULL if none is rated
  float_ratings float8[],  -- for the kernels, where the cast would cost more than the comparison
  times float8[],  -- a NULL element is the oldest time
  repeat_counts float8[],  -- distinct times, each decayed to the item's latest; NULL if all are 1
  weights float8[],
  -- Summaries:
  lowest_rating numeric,
  highest_rating numeric,
  rating_count int,
  rating_sum numeric,
  latest_time float8,  -- NULL without clock times
  expiry_time float8,  -- the vector must be read again once get_expiry_cutoff passes this
  -- In a delta, the difference from the stored vector:
  previous_item_ids int[],
  gained_ids int[],
  lost_ids int[],
  rerated_ids int[],  -- added, removed or rated differently
  changed_ids int[],  -- items with any difference, a gained or lost like included
  rating_count_change int,
  rating_sum_change numeric
);

-- The changes to one dataset for a set of users. New keys get consecutive ids after last_user_id and last_item_id.
CREATE TYPE _pgrec.delta AS (
  user_ids int[],  -- ascending
  users _pgrec.user_vector[],  -- aligned with user_ids; NULL if no user changed
  last_user_id int,
  new_user_keys text[],
  last_item_id int,
  new_item_keys text[],
  set_aside _pgrec.user_rows[],
  -- From format_equivalence, so that encode_keys finds a new key under another spelling.
  user_equivalence text,
  item_equivalence text
);

-- The same changes for one item. A user whose entry changes is both removed and added.
CREATE TYPE _pgrec.item_delta AS (
  item_id int,
  like_count_change int,
  removed_user_ids int[],  -- ascending
  like_user_ids int[],
  like_ratings float8[],
  like_times float8[],
  like_user_numbers int[],  -- see stores_liker_numbers
  other_user_ids int[],  -- have seen the item and do not like it
  other_ratings float8[]
);
