-- Computes the lists of many ids from the stored likes, in parallel.

-- Whether a task of task_work, from estimate_list_work, should read each user's likes once instead of for each item.
CREATE FUNCTION _pgrec.should_load_liked_sets(query _pgrec.neighbour_query, task_work bigint)
RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  max_bytes constant int := 192 << 20;  -- in each process
  bytes_per_like constant int := 6;  -- an allocation is rounded up to a power of two
  bytes_per_user constant bigint := 80;
BEGIN
  RETURN query.metric = 'jaccard' AND query.entity = 'item' AND query.among IS NULL AND query.restricted_ids IS NULL
    AND EXISTS (SELECT FROM pgrec.datasets d
                WHERE d.dataset_id = query.dataset_id AND task_work > 2::bigint * d.last_user_id
                  AND bytes_per_like * d.like_count + bytes_per_user * d.last_user_id <= max_bytes);
END $$;

-- Returns each user's likes, by user id.
CREATE FUNCTION _pgrec.load_liked_sets(dataset_id int)
RETURNS _pgrec.id_set[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  user_ids constant int[] := _pgrec.list_ids(dataset_id, 'user');
  liked_sets _pgrec.id_set[] := array_fill(NULL::_pgrec.id_set, ARRAY[cardinality(user_ids)]);
  vector record;
BEGIN
  FOR vector IN SELECT u.id, u.liked_ids FROM _pgrec.scan_user_vectors(dataset_id, user_ids, NULL, NULL) u LOOP
    liked_sets[vector.id] := ROW(vector.liked_ids)::_pgrec.id_set;
  END LOOP;
  RETURN liked_sets;
END $$;

-- Returns the lists of every task_count-th element of `ids`, starting at offset task_index.
CREATE FUNCTION _pgrec.compute_task_lists(
  query _pgrec.neighbour_query, ids int[], ranks int[], is_packed boolean, loads_liked_sets boolean, task_index int,
  task_count int)
RETURNS SETOF _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000000
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  like_counts constant int[] := _pgrec.get_like_counts(query.dataset_id, query.entity, NULL);
  max_length constant int := CASE WHEN query.score_cutoffs IS NULL THEN query.max_results END;
  restricted_ids constant int[] := query.restricted_ids;
  candidate_sets constant _pgrec.id_set[] := query.candidate_sets;
  liked_sets constant _pgrec.id_set[] := CASE WHEN loads_liked_sets THEN _pgrec.load_liked_sets(query.dataset_id) END;
  packed_ids int[];
  own_id int;
  list _pgrec.scored_list;
BEGIN
  query.max_results := query.max_results + 1;  -- a kernel's result includes the queried id
  query.candidate_sets := NULL;
  ids := ARRAY(SELECT ids[generate_series(task_index + 1, cardinality(ids), task_count)]);
  IF query.is_triangular THEN
    RETURN QUERY SELECT * FROM _pgrec.compute_partial_lists(query, ids, ranks);
    RETURN;
  ELSIF is_packed THEN
    packed_ids := _pgrec.select_packed_ids(query, ids, like_counts);
    ids := _pgrec.subtract_set(ids, packed_ids);
    FOR list IN SELECT * FROM _pgrec.find_jaccard_by_packed_counters(query, packed_ids, like_counts, ranks) LOOP
      RETURN NEXT _pgrec.remove_own_id(list, max_length);
    END LOOP;
  END IF;
  FOREACH own_id IN ARRAY ids LOOP
    IF restricted_ids IS NOT NULL THEN
      query.among := candidate_sets[_pgrec.find_index(restricted_ids, own_id)].ids;
    END IF;
    list := _pgrec.find_neighbours(query, own_id, like_counts, ranks, NULL, liked_sets);
    IF list.id IS NOT NULL THEN
      RETURN NEXT _pgrec.remove_own_id(list, max_length);
    END IF;
  END LOOP;
END $$;

-- The work of computing a list, in likes: the id's like count plus a constant for the startup of its queries.
CREATE FUNCTION _pgrec.estimate_list_work(like_count int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(like_count, 0) + 10;

-- Returns the lists of those `ids` that have any likes (or ratings), without their own ids, on as many processes as
-- the server allows a query. If query.is_triangular, they are the partial lists of compute_partial_lists.
CREATE FUNCTION _pgrec.compute_lists(query _pgrec.neighbour_query, ids int[], ranks int[])
RETURNS SETOF _pgrec.scored_list LANGUAGE plpgsql STABLE
SET enable_parallel_append = on SET parallel_setup_cost = 0 SET parallel_tuple_cost = 0 AS $$
DECLARE
  min_ids_per_task constant int := 8;
  min_parallel_work constant int := 4000;  -- repays starting the workers and loading the code in them
  process_count constant int := current_setting('max_parallel_workers_per_gather')::int + 1;
  task_count int := least(cardinality(ids) / min_ids_per_task, _pgrec.get_max_task_count(), 8 * process_count);
  like_counts int[];
  total_work bigint := 0;
  is_packed boolean;
  loads_liked_sets boolean;
BEGIN
  IF task_count > 1 THEN
    like_counts := _pgrec.get_like_counts(query.dataset_id, query.entity, NULL);
    total_work := (SELECT sum(_pgrec.estimate_list_work(like_counts[id])) FROM unnest(ids) id);
  END IF;
  is_packed := _pgrec.should_pack_counters(query, total_work);
  loads_liked_sets := NOT is_packed AND _pgrec.should_load_liked_sets(query, total_work / process_count);
  IF is_packed OR loads_liked_sets OR query.is_triangular THEN
    task_count := least(task_count, process_count);  -- each task reads the whole dataset, or returns a list for each id
  END IF;
  IF total_work < min_parallel_work OR process_count = 1 THEN
    RETURN QUERY SELECT * FROM _pgrec.compute_task_lists(query, ids, ranks, is_packed, loads_liked_sets, 0, 1);
  ELSE
    RETURN QUERY
    SELECT l.*
    FROM _pgrec.scan_parallel_tasks(task_count) t,
         _pgrec.compute_task_lists(query, ids, ranks, is_packed, loads_liked_sets, t.task_index, task_count) l;
  END IF;
END $$;
