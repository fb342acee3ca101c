-- find_liked_items: the items that a set of users like, with the number of those users as the score.

-- `delta` covers only users in user_ids.
CREATE OR REPLACE FUNCTION _pgrec.count_likes_by_item(model _pgrec.model, user_ids int[], delta _pgrec.delta)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE SET enable_bitmapscan = on AS $$
DECLARE
  stored_ids constant int[] := _pgrec.subtract_set(user_ids, coalesce(delta.user_ids, '{}'));
  counts _pgrec.scored_list;
BEGIN
  SELECT array_agg(item_id), array_agg(like_count) INTO counts.neighbour_ids, counts.scores
  FROM (SELECT item_id, count(*) AS like_count
        FROM (SELECT l.item_id FROM _pgrec.scan_items_liked_by(model.dataset_id, stored_ids) l
              WHERE model.tenant_column IS NULL AND stored_ids <> '{}'
              UNION ALL
              -- Every tenant numbers its users from 1, so the GIN index would return the chunks of all tenants.
              SELECT unnest(u.liked_ids) FROM _pgrec.scan_user_vectors(model.dataset_id, stored_ids, NULL, NULL) u
              WHERE model.tenant_column IS NOT NULL
              UNION ALL
              SELECT unnest(u.liked_ids) FROM unnest(delta.users) u) likes
        GROUP BY item_id ORDER BY like_count DESC) counted;
  RETURN counts;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.find_liked_items(model _pgrec.model, user_keys text[], k int)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  filter constant _pgrec.list_filter := _pgrec.build_list_filter(model, 'item', k);
  delta _pgrec.delta;
  user_ids int[];
BEGIN
  PERFORM _pgrec.require_bounded_k(k),
          _pgrec.require_array_length('user_ids', user_keys, _pgrec.get_max_subject_count());
  user_keys := ARRAY(SELECT unnest(user_keys));
  delta := _pgrec.get_pending_delta(model, user_keys);
  user_ids := _pgrec.encode_keys(model.dataset_id, 'user', user_keys, delta);
  RETURN _pgrec.select_entries(
    model, _pgrec.build_list_source(_pgrec.count_likes_by_item(model, user_ids, delta)), filter, '{}', delta);
END $$;
