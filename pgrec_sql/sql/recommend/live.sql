-- Reads that are exact for the caller's snapshot: they correct the stored likes by the backlog.

CREATE OR REPLACE FUNCTION _pgrec.override_metric(model _pgrec.model, metric text)
RETURNS _pgrec.model LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF metric IS NOT NULL THEN
    PERFORM _pgrec.require_metric(model, metric);
    model.metric := metric;
  END IF;
  RETURN model;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.find_live_list(
  model _pgrec.model, entity pgrec.entity_type, key text, k int, among_keys text[], excluded_keys text[])
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  delta constant _pgrec.delta := _pgrec.get_pending_delta(model);
  filter constant _pgrec.list_filter := _pgrec.build_list_filter(model, entity, k, among_keys, excluded_keys, delta);
  ids int[] := _pgrec.encode_keys(model.dataset_id, entity, ARRAY[key], delta);
BEGIN
  IF entity = 'item' THEN
    ids := _pgrec.filter_shared_items(model, ids, delta);
  END IF;
  IF ids = '{}' THEN
    RETURN '{}';
  END IF;
  RETURN _pgrec.select_entries(
    model, _pgrec.build_kernel_source(_pgrec.build_neighbour_query(model, entity, 0, NULL), ids[1]),
    _pgrec.exclude_ids(filter, ids), '{}', delta);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.recommend_live(
  model _pgrec.model, item_key text, k int, among_keys text[], excluded_keys text[], metric text)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN _pgrec.find_live_list(_pgrec.override_metric(model, metric), 'item', item_key, k, among_keys, excluded_keys);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.find_similar_users(model _pgrec.model, user_key text, k int)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN _pgrec.find_live_list(model, 'user', user_key, k, NULL, NULL);
END $$;

-- Returns the metric's plain formula from one item to another: no shrinkage, no min_support, and possibly negative.
CREATE OR REPLACE FUNCTION _pgrec.compute_item_similarity(
  model _pgrec.model, from_key text, to_key text, metric text)
RETURNS float8 LANGUAGE plpgsql STABLE AS $$
DECLARE
  query _pgrec.neighbour_query;
  delta _pgrec.delta;
  from_ids int[];
BEGIN
  model := _pgrec.override_metric(model, metric);
  IF from_key IS NULL OR to_key IS NULL THEN
    RETURN NULL;
  END IF;
  delta := _pgrec.get_pending_delta(model);
  query := _pgrec.build_neighbour_query(model, 'item', '-Infinity', NULL);
  query.min_support := 1;
  query.shrinkage := 0;
  from_ids := _pgrec.filter_shared_items(
    model, _pgrec.encode_keys(model.dataset_id, 'item', ARRAY[from_key], delta), delta);
  query.among := _pgrec.filter_shared_items(
    model, _pgrec.encode_keys(model.dataset_id, 'item', ARRAY[to_key], delta), delta);
  IF from_ids = '{}' OR query.among = '{}' THEN
    RETURN 0;
  END IF;
  RETURN coalesce((_pgrec.find_neighbours(
    query, from_ids[1], _pgrec.get_like_counts(model.dataset_id, 'item', delta), NULL, delta)).scores[1], 0);
END $$;
