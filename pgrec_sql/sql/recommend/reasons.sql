-- Sets each entry's `because` from the aligned arrays entry_ids and seed_ids. Of several seeds, the lowest key wins.
CREATE OR REPLACE FUNCTION _pgrec.set_reasons(
  model _pgrec.model, entries _pgrec.entry[], entry_ids int[], seed_ids int[])
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  key_type constant text := _pgrec.get_key_type(model, 'item');
  distinct_ids constant int[] := _pgrec.to_set(seed_ids);
  distinct_keys constant text[] := _pgrec.decode_ids(model.dataset_id, 'item', distinct_ids, NULL);
  explained _pgrec.id_set;  -- unlike an array variable, a field is not copied by each search
  reasons text[];
BEGIN
  SELECT array_agg(entry_id), array_agg(key) INTO explained.ids, reasons
  FROM (SELECT DISTINCT ON (entry_id) *
        FROM (SELECT unnest(entry_ids) AS entry_id, distinct_keys[width_bucket(unnest(seed_ids), distinct_ids)] AS key
             ) pairs
        ORDER BY entry_id, _pgrec.get_key_number(key, key_type), key COLLATE "C") lowest;
  RETURN ARRAY(SELECT ROW(e.id, e.key, e.score, reasons[_pgrec.search_sorted_set(explained.ids, e.id)])::_pgrec.entry
               FROM unnest(entries) e);
END $$;
