-- Turns the applied-batch log into work for a matrix.

-- Returns the ids that changed in the batches after matrix.batch_number, up to last_batch_number. A pair's score can
-- change only if one of its ids is among them. Returns NULL if the log lacks one of those batches, or all is outdated.
CREATE FUNCTION _pgrec.find_changed_ids(metric text, matrix pgrec.matrices, last_batch_number bigint)
RETURNS int[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  by_ratings constant boolean := _pgrec.uses_ratings(metric);
  item_ids int[];
  user_ids int[];
BEGIN
  WITH batches AS (
    SELECT * FROM pgrec.applied_batches b
    WHERE b.dataset_id = matrix.dataset_id AND b.batch_number BETWEEN matrix.batch_number + 1 AND last_batch_number)
  SELECT ARRAY(SELECT unnest(CASE WHEN by_ratings THEN rated_item_ids ELSE liked_item_ids END) FROM batches),
         ARRAY(SELECT unnest(CASE WHEN by_ratings THEN rating_user_ids ELSE liking_user_ids END) FROM batches)
  INTO item_ids, user_ids
  WHERE NOT matrix.all_outdated AND (SELECT count(*) FROM batches) = last_batch_number - matrix.batch_number;
  IF NOT FOUND THEN
    RETURN NULL;
  END IF;
  RETURN _pgrec.union_sets(
    CASE matrix.entity WHEN 'item' THEN item_ids ELSE user_ids END,
    -- In rp3beta, an intermediate node's like count is a factor of every path through it.
    ARRAY(SELECT DISTINCT unnest(l.others)
          FROM _pgrec.scan_likes(matrix.dataset_id, _pgrec.get_opposite_entity(matrix.entity),
                                 CASE matrix.entity WHEN 'item' THEN user_ids ELSE item_ids END, NULL, NULL) l
          WHERE metric = 'rp3beta'));
END $$;

-- Returns an object that maps each item that only gained likers in those batches to these likers.
CREATE FUNCTION _pgrec.find_new_likers(matrix pgrec.matrices, last_batch_number bigint)
RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (
    SELECT jsonb_object_agg(item_id, user_ids)
    FROM (SELECT item_id, array_agg(user_id) AS user_ids
          FROM pgrec.applied_batches b, unnest(b.liked_item_ids, b.new_liker_ids) changes(item_id, user_id)
          WHERE b.dataset_id = matrix.dataset_id
            AND b.batch_number BETWEEN matrix.batch_number + 1 AND last_batch_number
          GROUP BY item_id HAVING count(user_id) = count(*)) gains);
END $$;

-- The most changed ids whose scores are held in memory, and patched into the lists, at a time.
CREATE FUNCTION _pgrec.get_max_propagation_size()
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 8192;

-- Whether propagating the scores of changed_ids is estimated to take less time than computing every list.
-- The constants are microseconds, or ratios, fitted on the benchmark's data sets.
CREATE FUNCTION _pgrec.is_propagation_faster(
  query _pgrec.neighbour_query, dataset pgrec.datasets, changed_ids int[], new_liker_ids jsonb)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  startup_cost constant float8 := 200;  -- of one kernel call
  negligible_cost constant float8 := 20000;
  list_count constant int := _pgrec.get_last_id(query.dataset_id, query.entity);
  list_length constant int := least(query.max_results, list_count);
  batch_count constant int := (cardinality(changed_ids) - 1) / _pgrec.get_max_propagation_size() + 1;
  -- An id occurs in about twice as many lists as a list has entries, and each batch patches a list again.
  patch_cost constant float8 :=
    least(batch_count::float8 * list_count, 2.0 * list_length * cardinality(changed_ids)) * (60 + list_length);
  -- Without a limit a kernel sorts more rows, and an asymmetric metric also computes the id's own list.
  full_scan_ratio constant float8 := CASE query.metric WHEN 'rp3beta' THEN 2.5 ELSE 1.3 END;
  like_counts constant int[] := _pgrec.get_like_counts(query.dataset_id, query.entity, NULL);
  dense_index pgrec.dense_indexes;
  liker_cost float8;
  rebuild_cost float8;
  rescore_cost float8;
BEGIN
  SELECT * INTO dense_index FROM pgrec.dense_indexes i WHERE i.dataset_id = query.dataset_id AND query.entity = 'item';
  liker_cost := coalesce(dense_index.liker_cost, 10) * CASE query.metric WHEN 'jaccard' THEN 2 ELSE 5 END;
  IF query.metric <> 'jaccard' OR dense_index.min_like_count IS NULL THEN
    dense_index := NULL;
  END IF;
  rebuild_cost := CASE WHEN _pgrec.should_pack_counters(query, dataset.like_count)
                       THEN _pgrec.estimate_packed_cost(list_count, dataset.like_count)
                       ELSE startup_cost * list_count + liker_cost * dataset.like_count END;
  SELECT sum(startup_cost + CASE
           WHEN new_liker_count IS NULL
           THEN least(full_scan_ratio * liker_cost * like_counts[id], dense_index.class_costs[1])
           ELSE least(liker_cost * like_counts[id], 8 * liker_cost * dense_index.bitmap_cost * new_liker_count) END)
  INTO rescore_cost
  FROM unnest(changed_ids) id, jsonb_array_length(new_liker_ids -> id::text) new_liker_count;
  RETURN rescore_cost + patch_cost < rebuild_cost + negligible_cost;
END $$;

-- Returns the matrix advanced to the latest batch, with the changed ids to propagate or else all lists outdated.
CREATE FUNCTION _pgrec.plan_refresh(query _pgrec.neighbour_query, matrix pgrec.matrices)
RETURNS pgrec.matrices LANGUAGE plpgsql STABLE AS $$
DECLARE
  dataset pgrec.datasets;
BEGIN
  SELECT * INTO dataset FROM pgrec.datasets d WHERE d.dataset_id = matrix.dataset_id;
  matrix.new_liker_ids := CASE
    WHEN query.metric = 'jaccard' AND matrix.entity = 'item' AND matrix.unpropagated_ids = '{}'
         AND NOT matrix.all_outdated
    THEN _pgrec.find_new_likers(matrix, dataset.batch_count) END;
  matrix.unpropagated_ids :=
    _pgrec.union_sets(matrix.unpropagated_ids, _pgrec.find_changed_ids(query.metric, matrix, dataset.batch_count));
  IF matrix.unpropagated_ids IS NULL OR matrix.unpropagated_ids <> '{}'
     AND NOT _pgrec.is_propagation_faster(query, dataset, matrix.unpropagated_ids, matrix.new_liker_ids) THEN
    matrix.unpropagated_ids := '{}';
    matrix.outdated_ids := _pgrec.list_ids(matrix.dataset_id, matrix.entity);
  END IF;
  matrix.batch_number := dataset.batch_count;
  matrix.all_outdated := false;
  RETURN matrix;
END $$;
