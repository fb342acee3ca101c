-- One row of a published list.
CREATE TYPE _pgrec.entry AS (id int, key text, score float8, because text);

-- What a caller requires of a list.
CREATE TYPE _pgrec.list_filter AS (
  entity pgrec.entity_type,
  k int,  -- NULL is no limit
  among_ids int[],  -- a set; NULL allows every id
  among_keys text[],  -- aligned with among_ids, to avoid decoding them; may be NULL
  excluded_ids int[],  -- a set
  applies_boosts boolean,  -- multiply scores by boost_column
  max_score float8  -- candidates above it are skipped, so that a continued list stays in descending order
);

-- Where the filter stage fetches candidates from.
CREATE TYPE _pgrec.candidate_source AS (
  kind text,  -- 'list', 'kernel' or 'trending'
  list _pgrec.scored_list,  -- for 'list': every candidate, best first
  query _pgrec.neighbour_query,  -- for 'kernel': the query for the neighbours of `id`
  id int,
  uses_features boolean  -- an item with no users can be a neighbour
);
