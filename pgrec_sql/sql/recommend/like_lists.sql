-- item_likes and like_user_ids: an item's likers as keys in ascending order, corrected by the backlog.

CREATE OR REPLACE FUNCTION _pgrec.sort_keys(keys text[], key_type text)
RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF key_type = 'bigint' THEN  -- several times as fast as the general order, which compares numerics
    RETURN ARRAY(SELECT unnest(keys::bigint[]) ORDER BY 1)::text[];
  END IF;
  RETURN ARRAY(SELECT key FROM unnest(keys) key ORDER BY _pgrec.get_key_number(key, key_type), key COLLATE "C");
END $$;

CREATE OR REPLACE FUNCTION _pgrec.get_liker_keys(model _pgrec.model, item_id int, delta _pgrec.delta)
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  user_ids constant int[] := ARRAY(
    SELECT unnest(l.likers)
    FROM _pgrec.scan_item_likers(model.dataset_id, ARRAY[item_id], delta.user_ids, delta.users) l);
BEGIN
  RETURN _pgrec.sort_keys(
    _pgrec.decode_ids(model.dataset_id, 'user', user_ids, delta), _pgrec.get_key_type(model, 'user'));
END $$;

CREATE OR REPLACE FUNCTION _pgrec.find_liker_keys(model _pgrec.model, item_key text)
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  delta constant _pgrec.delta := _pgrec.get_pending_delta(model);
  item_ids constant int[] := _pgrec.encode_keys(model.dataset_id, 'item', ARRAY[item_key], delta);
BEGIN
  RETURN CASE WHEN item_ids = '{}' THEN '{}' ELSE _pgrec.get_liker_keys(model, item_ids[1], delta) END;
END $$;

-- Returns the items whose likers the backlog changes. Their keys and current likers are NULL unless with_likers.
CREATE OR REPLACE FUNCTION _pgrec.list_pending_likers(model _pgrec.model, with_likers boolean)
RETURNS TABLE (id int, key text, likers text[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
  delta constant _pgrec.delta := _pgrec.get_pending_delta(model);
  new_user_keys constant text[] := delta.new_user_keys;
  item_ids int[];
  item_keys text[];
BEGIN
  IF delta.users IS NULL THEN
    RETURN;
  END IF;
  item_ids := ARRAY(SELECT c.id FROM _pgrec.list_like_count_changes('item', delta.users) c ORDER BY 1);
  IF NOT with_likers THEN
    RETURN QUERY SELECT unnest(item_ids), NULL, NULL::text[];
    RETURN;
  END IF;
  item_keys := _pgrec.decode_ids(model.dataset_id, 'item', item_ids, delta);
  -- New users are decoded here, because decode_ids would copy their keys out of the delta for each item.
  RETURN QUERY
  SELECT item_id, item_keys[width_bucket(item_id, (SELECT _pgrec.flatten_array(item_ids)))], _pgrec.sort_keys(
           _pgrec.decode_ids(model.dataset_id, 'user', array_agg(user_id) FILTER (WHERE new_index <= 0), NULL)
             || array_agg(new_user_keys[new_index]) FILTER (WHERE new_index > 0),
           _pgrec.get_key_type(model, 'user'))
  FROM (SELECT l.item_id, unnest(l.likers) AS user_id
        FROM _pgrec.scan_item_likers(model.dataset_id, item_ids, delta.user_ids, delta.users) l) likes,
       LATERAL (SELECT user_id - delta.last_user_id AS new_index) numbered
  GROUP BY item_id;
END $$;

-- Returns one row: the item's stored likers in no order, from the chunks' copies of their int keys. It has a NULL
-- element if a chunk has no such copy.
CREATE OR REPLACE FUNCTION _pgrec.scan_liker_numbers(dataset_id int, item_key text)
RETURNS TABLE (user_numbers int[]) LANGUAGE sql STABLE AS $$
  SELECT coalesce(_pgrec.concatenate_sets(ARRAY(
    SELECT ROW(coalesce(c.like_user_numbers, '{NULL}'))::_pgrec.id_set FROM pgrec.item_posting_chunks c
    WHERE c.item_id = (SELECT d.id FROM _pgrec.scan_dictionary(scan_liker_numbers.dataset_id, 'item') d
                       WHERE d.key COLLATE "C" = item_key)
      AND c.dataset_id = scan_liker_numbers.dataset_id)), '{}')
$$;
