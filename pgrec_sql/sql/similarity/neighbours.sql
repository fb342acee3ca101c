-- Chooses the kernel for one id. Live lists, matrices, predictions, training and evaluation all go through here.

CREATE FUNCTION _pgrec.find_jaccard_neighbours(
  query _pgrec.neighbour_query, own_id int, like_counts int[], ranks int[], delta _pgrec.delta,
  liked_sets _pgrec.id_set[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  min_bitmap_like_count constant int := 16;  -- below this, looking for an index costs more than it can save
  min_sort_like_count constant int := 32;
  min_sort_bytes_per_result constant int := 2400;
  like_count constant int := like_counts[own_id];
  is_forced constant boolean := _pgrec.should_use_kernel('bitmaps', false);
  dense_index pgrec.dense_indexes;
  sets _pgrec.id_set[];
  best _pgrec.scored_list;
BEGIN
  IF query.entity = 'item' AND _pgrec.should_use_kernel('bitmaps', like_count >= min_bitmap_like_count) THEN
    SELECT * INTO dense_index FROM pgrec.dense_indexes i
    WHERE i.dataset_id = query.dataset_id AND i.min_like_count IS NOT NULL;
    IF FOUND AND (is_forced OR _pgrec.are_bitmaps_faster(query, own_id, dense_index, like_counts)) THEN
      best := _pgrec.find_jaccard_by_bitmaps(
        query, own_id, dense_index,
        CASE WHEN NOT is_forced THEN _pgrec.estimate_inverted_list_cost(like_count, dense_index.liker_cost) END,
        like_counts, ranks, delta);
      IF best.id IS NOT NULL THEN
        RETURN best;
      END IF;
    END IF;
  END IF;

  IF liked_sets IS NULL THEN
    sets := _pgrec.get_cooccurrence_sets(
      query, _pgrec.get_linked_ids(query.dataset_id, query.entity, own_id, delta), delta);
  ELSE
    sets := ARRAY(SELECT liked_sets[unnest(l.likers)]
                  FROM _pgrec.scan_item_likers(query.dataset_id, ARRAY[own_id], NULL, NULL) l);
  END IF;
  -- Sorting pays if the list needs an intersection of several elements: if it is short for the number of likers or of
  -- co-occurrences, or has a high threshold.
  IF _pgrec.should_use_kernel('sort', like_count >= min_sort_like_count AND query.among IS NULL AND (
       greatest(like_count / 4, pg_column_size(sets) / min_sort_bytes_per_result) >= query.max_results
       OR like_count * query.threshold >= 4)) THEN
    RETURN _pgrec.find_jaccard_by_sort(query, own_id, sets, like_counts, ranks);
  END IF;
  RETURN _pgrec.find_jaccard_by_merge(query, own_id, sets, like_counts, ranks);
END $$;

-- Returns the best neighbours of own_id, itself among them, or NULL if it has no likes (or no ratings, for a metric
-- that uses them). like_counts are those of query.entity, with the delta applied. Callers keep that array in a
-- variable, which plpgsql passes by reference. liked_sets is from load_liked_sets.
CREATE FUNCTION _pgrec.find_neighbours(
  query _pgrec.neighbour_query, own_id int, like_counts int[], ranks int[], delta _pgrec.delta,
  liked_sets _pgrec.id_set[] DEFAULT NULL)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  IF NOT _pgrec.uses_ratings(query.metric) AND coalesce(like_counts[own_id], 0) = 0 THEN
    RETURN NULL;
  END IF;
  CASE query.metric
    WHEN 'jaccard' THEN RETURN _pgrec.find_jaccard_neighbours(query, own_id, like_counts, ranks, delta, liked_sets);
    WHEN 'rp3beta' THEN RETURN _pgrec.find_rp3beta_neighbours(query, own_id, like_counts, ranks, delta);
    WHEN 'cosine', 'pearson' THEN RETURN _pgrec.find_correlated_neighbours(query, own_id, ranks, delta);
    WHEN 'affinity' THEN RETURN _pgrec.compute_affinity_list(query, own_id, like_counts, ranks);
    WHEN 'sequence' THEN RETURN _pgrec.compute_sequence_list(query, own_id, like_counts, ranks);
    ELSE RAISE invalid_parameter_value USING
      MESSAGE = format('no kernel computes the metric %L', query.metric),
      HINT = 'Add the metric to _pgrec.find_neighbours.';
  END CASE;
END $$;
