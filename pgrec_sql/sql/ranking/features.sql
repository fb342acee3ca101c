-- Content similarity: the cosine of two items' IDF-weighted feature vectors.

-- Returns one list for each seed that has content neighbours, best first. The neighbours are the items that share a
-- block with the seed. Blocks have a maximum size, so the cost does not depend on how common a feature is.
CREATE OR REPLACE FUNCTION _pgrec.find_content_lists(model _pgrec.model, seed_ids int[])
RETURNS _pgrec.scored_list[] LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_bitmapscan = on AS $$
DECLARE
  seed pgrec.item_features;
  list _pgrec.scored_list;
  lists _pgrec.scored_list[] := '{}';
BEGIN
  IF model.feature_columns IS NULL THEN
    RETURN lists;
  END IF;
  FOREACH list.id IN ARRAY coalesce(seed_ids, '{}') LOOP
    SELECT * INTO seed FROM pgrec.item_features f WHERE f.dataset_id = model.dataset_id AND f.item_id = list.id;
    CONTINUE WHEN NOT FOUND;
    SELECT array_agg(item_id), array_agg(score) INTO list.neighbour_ids, list.scores
    FROM (SELECT c.item_id,
                 (SELECT sum(seed.squared_weights[width_bucket(feature_id, seed.feature_ids)])
                  FROM (SELECT unnest(_pgrec.intersect_sets(c.feature_ids, seed.feature_ids)) AS feature_id) shared
                 ) / sqrt(seed.squared_norm::float8 * c.squared_norm) AS score
          -- OFFSET 0 keeps the planner from reading the whole dataset through the primary key.
          FROM (SELECT * FROM pgrec.item_features f WHERE f.block_ids && seed.block_ids OFFSET 0) c
          WHERE c.dataset_id = model.dataset_id AND c.item_id <> seed.item_id
          ORDER BY score DESC) scored
    WHERE score > 0;
    IF list.neighbour_ids IS NOT NULL THEN
      lists := lists || list;
    END IF;
  END LOOP;
  RETURN lists;
END $$;
