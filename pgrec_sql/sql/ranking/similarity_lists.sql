-- The lists of the 'similarity' signal.

-- Returns each item's list in the item matrix, or the list that it would get now if the matrix has none.
CREATE FUNCTION _pgrec.find_similarity_lists(model _pgrec.model, item_ids int[])
RETURNS _pgrec.scored_list[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  stored_lists constant _pgrec.scored_list[] := _pgrec.get_served_lists(model.dataset_id, 'item', item_ids);
  parameters record;
  query _pgrec.neighbour_query;
  like_counts int[];
BEGIN
  IF cardinality(stored_lists) = cardinality(item_ids) THEN
    RETURN stored_lists;
  END IF;
  parameters := _pgrec.get_matrix_parameters(model.dataset_id);
  query := _pgrec.build_neighbour_query(model, 'item', parameters.threshold, parameters.k);
  like_counts := _pgrec.get_like_counts(model.dataset_id, 'item', NULL);
  RETURN stored_lists || ARRAY(
    SELECT _pgrec.compute_single_list(query, id, like_counts)
    FROM unnest(_pgrec.subtract_set(item_ids, ARRAY(SELECT stored.id FROM unnest(stored_lists) stored))) id);
END $$;
