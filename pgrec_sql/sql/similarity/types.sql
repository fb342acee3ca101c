-- A kernel's input: the best max_results neighbours that score above threshold, out of among. NULL is no limit.
CREATE TYPE _pgrec.neighbour_query AS (
  dataset_id int,
  entity pgrec.entity_type,
  metric text,  -- names the kernel: a metric, or a kind of learned list
  min_support int,
  shrinkage float8,
  alpha float8,
  beta float8,
  threshold float8,
  max_results int,
  among int[],  -- an ascending set
  is_triangular boolean,  -- for cosine and pearson between items: score only the ids up to the queried one
  inward boolean,  -- score from each neighbour to the queried id
  score_cutoffs float8[],  -- by id: a kernel may omit a pair that scores below the cutoffs of both
  restricted_ids int[],  -- for compute_lists: an ascending set of ids that have their own `among`,
  candidate_sets _pgrec.id_set[]  -- which is the aligned element of this array
);

-- Neighbours by descending score.
CREATE TYPE _pgrec.scored_list AS (id int, neighbour_ids int[], scores float8[]);
