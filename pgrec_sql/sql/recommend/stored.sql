-- recommend and item_item_matrix: reads of the item matrix, which ignore the backlog.

-- Returns an item's stored list as rows, best first, for recommend's fast path. Keys are decoded only for the rows
-- that the caller reads.
CREATE OR REPLACE FUNCTION _pgrec.scan_stored_entries(dataset_id int, item_key text)
RETURNS TABLE (id int, key text, score float8, served int) LANGUAGE sql STABLE AS $$
  SELECT e.id,
         (SELECT k.key FROM pgrec.keys k
          WHERE k.id = e.id AND k.dataset_id = scan_stored_entries.dataset_id AND k.entity = 'item'),
         e.score, e.served_count
  FROM (SELECT unnest(l.neighbour_ids[:l.served_count]) AS id, unnest(l.scores[:l.served_count]) AS score,
               l.served_count
        FROM pgrec.neighbour_lists l
        WHERE l.id = (SELECT d.id FROM _pgrec.scan_dictionary(scan_stored_entries.dataset_id, 'item') d
                      WHERE d.key COLLATE "C" = item_key)
          AND l.dataset_id = scan_stored_entries.dataset_id AND l.entity = 'item') e
  OFFSET 0
$$;

-- Returns the stored list of an item without the pairs that model.min_item_users hides.
CREATE OR REPLACE FUNCTION _pgrec.get_visible_list(model _pgrec.model, item_id int)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE AS $$
DECLARE
  lists constant _pgrec.scored_list[] :=
    _pgrec.get_served_lists(model.dataset_id, 'item', _pgrec.filter_shared_items(model, ARRAY[item_id]));
  filter _pgrec.list_filter;
BEGIN
  IF model.min_item_users > 1 AND lists <> '{}' THEN
    filter := _pgrec.build_list_filter(model, 'item', NULL);
    filter.among_ids := _pgrec.filter_shared_items(model, lists[1].neighbour_ids);
    RETURN _pgrec.fetch_candidates(model, _pgrec.build_list_source(lists[1]), filter, NULL, NULL);
  END IF;
  RETURN lists[1];
END $$;

-- Returns an item's neighbours by interactions: at most the matrix's k, whatever the filter.
CREATE OR REPLACE FUNCTION _pgrec.find_matrix_entries(model _pgrec.model, item_id int, filter _pgrec.list_filter)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  matrix constant record := _pgrec.get_matrix_parameters(model.dataset_id);
  stored constant _pgrec.scored_list := (_pgrec.get_served_lists(model.dataset_id, 'item', ARRAY[item_id]))[1];
  stored_count constant int := cardinality(stored.neighbour_ids);
  kernel _pgrec.candidate_source;
  entries _pgrec.entry[];
BEGIN
  filter.k := least(filter.k, matrix.k);
  entries := _pgrec.select_entries(model, _pgrec.build_list_source(stored), filter);
  -- The kernel computes a missing list, and continues a truncated one that the filter has left short.
  IF stored_count IS NULL OR stored_count >= matrix.k AND cardinality(entries) < filter.k THEN
    kernel := _pgrec.build_kernel_source(_pgrec.build_neighbour_query(model, 'item', matrix.threshold, NULL), item_id);
    filter.max_score := entries[cardinality(entries)].score;
    entries := entries || _pgrec.select_entries(model, kernel, filter, entries);
  END IF;
  RETURN entries;
END $$;

-- Fills `entries` up to filter.k with the item's content neighbours, scaled to below the last entry's score.
CREATE OR REPLACE FUNCTION _pgrec.fill_by_content(
  model _pgrec.model, item_id int, entries _pgrec.entry[], filter _pgrec.list_filter)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  scale constant float8 := coalesce(entries[cardinality(entries)].score / 2, 1);
  content _pgrec.candidate_source;
BEGIN
  IF model.feature_columns IS NULL OR cardinality(entries) = filter.k THEN
    RETURN entries;
  END IF;
  content := _pgrec.build_list_source((_pgrec.find_content_lists(model, ARRAY[item_id]))[1], true);
  RETURN entries || ARRAY(SELECT ROW(e.id, e.key, e.score * scale, NULL)::_pgrec.entry
                          FROM unnest(_pgrec.select_entries(model, content, filter, entries)) e);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.recommend_stored(
  model _pgrec.model, item_key text, k int, among_keys text[], excluded_keys text[], fallback boolean)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  item_ids constant int[] := _pgrec.encode_keys(model.dataset_id, 'item', ARRAY[item_key], NULL);
  filter constant _pgrec.list_filter :=
    _pgrec.exclude_ids(_pgrec.build_list_filter(model, 'item', k, among_keys, excluded_keys), item_ids);
  entries _pgrec.entry[] := '{}';
BEGIN
  IF _pgrec.filter_shared_items(model, item_ids) <> '{}' THEN
    entries := _pgrec.find_matrix_entries(model, item_ids[1], filter);
  END IF;
  entries := _pgrec.fill_by_content(model, item_ids[1], entries, filter);
  RETURN CASE WHEN fallback THEN _pgrec.pad_entries(model, entries, filter) ELSE entries END;
END $$;
