-- rank_for_user and explain_recommendation: the scores of a personal list, for items that the caller chooses.

-- Returns every distinct key: the personal list among them, with seen items and no group limit, and then the rest.
CREATE OR REPLACE FUNCTION _pgrec.rank_for_user(model _pgrec.model, user_key text, item_keys text[])
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  vector _pgrec.user_vector;
  entries _pgrec.entry[];
  remaining_keys text[];
  remaining_ids int[];
  boosts float8[];
BEGIN
  PERFORM _pgrec.require_array_length('ids', item_keys, _pgrec.get_max_subject_count());
  IF coalesce(cardinality(item_keys), 0) = 0 THEN
    RETURN '{}';
  END IF;
  model.max_per_group := NULL;
  vector := _pgrec.get_current_user_vector(model, user_key);
  entries := _pgrec.recommend_for_vector(model, vector, cardinality(item_keys), true, item_keys);
  IF cardinality(entries) = cardinality(item_keys) THEN
    RETURN entries;
  END IF;
  SELECT array_agg(key), array_agg(id) INTO remaining_keys, remaining_ids
  FROM (SELECT key, (SELECT d.id FROM _pgrec.scan_dictionary(model.dataset_id, 'item') d
                     WHERE d.key COLLATE "C" = given.key) AS id
        FROM unnest(item_keys) WITH ORDINALITY given(key, key_index)
        WHERE key IS NOT NULL AND key NOT IN (SELECT e.key FROM unnest(entries) e)
        GROUP BY key ORDER BY min(key_index)) remaining;
  IF array_remove(remaining_ids, NULL) <> '{}' THEN
    boosts := (_pgrec.read_item_attributes(model, remaining_keys)).boosts;
  END IF;
  -- An item that could be recommended, and only lacks likes, precedes the unknown, disliked and hidden ones.
  RETURN entries || ARRAY(
    SELECT ROW(id, key, 0, NULL)::_pgrec.entry
    FROM unnest(remaining_ids, remaining_keys, boosts) WITH ORDINALITY remaining(id, key, boost, key_index)
    ORDER BY id IS NULL OR _pgrec.sorted_set_contains(vector.disliked_ids, id) OR boost IS NOT DISTINCT FROM 0,
             key_index);
END $$;

-- Returns the terms that add up to the logarithm of the item's score; no rows if rank_for_user gives it 0.
CREATE OR REPLACE FUNCTION _pgrec.explain_recommendation(model _pgrec.model, user_key text, item_key text)
RETURNS TABLE (signal text, because text, contribution float8) LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
DECLARE
  key_type constant text := _pgrec.get_key_type(model, 'item');
  vector constant _pgrec.user_vector := _pgrec.get_current_user_vector(model, user_key);
  profile constant _pgrec.ranking_profile := _pgrec.build_user_profile(model, vector);
  filter constant _pgrec.list_filter :=
    _pgrec.exclude_ids(_pgrec.build_list_filter(model, 'item', 1, ARRAY[item_key]), vector.disliked_ids);
  entries constant _pgrec.entry[] := _pgrec.select_ranked_entries(model, profile, filter);
BEGIN
  IF entries = '{}' THEN
    RETURN;
  END IF;
  RETURN QUERY
  SELECT *
  FROM (SELECT term.signal, (_pgrec.decode_ids(model.dataset_id, 'item', ARRAY[term.seed_id], NULL))[1],
               term.contribution
        FROM _pgrec.explain_score(model, profile, entries[1].id) term
        UNION ALL
        SELECT 'boost', NULL, ln(item.boosts[1]) FROM _pgrec.read_item_attributes(model, ARRAY[item_key]) item
        WHERE item.boosts[1] <> 1) terms(signal, because, contribution)
  ORDER BY contribution DESC, signal COLLATE "C", _pgrec.get_key_number(because, key_type), because COLLATE "C";
END $$;
