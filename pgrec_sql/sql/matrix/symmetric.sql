-- Cosine and Pearson cost the same for every pair of ratings, and are symmetric. So a full rebuild of the item matrix
-- computes each pair once, from the higher id, and gives the score to both lists.

-- Returns the lists of `ids`, which must be all the items.
CREATE FUNCTION _pgrec.compute_symmetric_lists(
  model _pgrec.model, query _pgrec.neighbour_query, ids int[], ranks int[])
RETURNS _pgrec.scored_list[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  query.is_triangular := true;
  RETURN ARRAY(
    SELECT _pgrec.remove_own_id(_pgrec.select_best_entries(query, ROW(
      list_id, ARRAY(SELECT unnest(p.neighbour_ids) FROM unnest(parts) p),
      ARRAY(SELECT unnest(p.scores) FROM unnest(parts) p))::_pgrec.scored_list, ranks), NULL)
    FROM (SELECT p.id AS list_id, array_agg(p) AS parts
          FROM _pgrec.dispatch_lists(model, query, ids, ranks) p GROUP BY p.id) items);
END $$;
