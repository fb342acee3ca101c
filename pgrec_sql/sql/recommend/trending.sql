-- recommend_trending, and the same list as padding.

CREATE OR REPLACE FUNCTION _pgrec.recommend_trending(
  model _pgrec.model, k int, among_keys text[], excluded_keys text[])
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  filter _pgrec.list_filter := _pgrec.build_list_filter(model, 'item', k, among_keys, excluded_keys);
BEGIN
  PERFORM _pgrec.require_bounded_k(k);
  filter.applies_boosts := true;
  RETURN _pgrec.select_entries(model, _pgrec.build_trending_source(), filter);
END $$;

-- Fills `entries` up to filter.k with the trending items that pass the filter, with score 0. A NULL k pads nothing.
CREATE OR REPLACE FUNCTION _pgrec.pad_entries(model _pgrec.model, entries _pgrec.entry[], filter _pgrec.list_filter)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  IF cardinality(entries) < filter.k THEN
    filter.applies_boosts := true;
    entries := entries || ARRAY(
      SELECT ROW(e.id, e.key, 0, NULL)::_pgrec.entry
      FROM unnest(_pgrec.select_entries(model, _pgrec.build_trending_source(), filter, entries)) e);
  END IF;
  RETURN entries;
END $$;
