-- Fast paths: plpgsql blocks that a published function runs before its call, and that return if they have the answer.
-- They see the function's arguments and `model`.

-- Returns a condition on whether `table_name` has a row for pgrec_entry.item that meets row_condition.
CREATE OR REPLACE FUNCTION _pgrec.format_item_row_test(
  model _pgrec.model, table_name text, id_column text, row_condition text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  key_type constant text := _pgrec.get_column_search_type(table_name, id_column);
BEGIN
  RETURN format(
    'EXISTS (SELECT FROM %s WHERE %I %s pgrec_entry.item::%s AND %s AND %s OFFSET 0)',
    table_name, id_column, _pgrec.format_operator(key_type, '='), key_type,
    _pgrec.format_item_tenant_condition(model, table_name, 'pgrec_tenant_key'), row_condition);
END $$;

-- Whether a lookup of one item in `table_name` is an index scan on this server.
CREATE OR REPLACE FUNCTION _pgrec.has_local_item_index(model _pgrec.model, table_name text, id_column text)
RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT NOT _pgrec.is_distributed(relation) AND (_pgrec.is_indexed(relation, id_column) OR EXISTS (
    SELECT FROM pg_catalog.pg_index, _pgrec.list_columns(relation) tenant, _pgrec.list_columns(relation) id
    WHERE indrelid = relation AND indisunique AND indisvalid AND indpred IS NULL
      AND tenant.name = model.tenant_column AND id.name = id_column AND indkey[0] = tenant.number
      AND indkey[1] = id.number))
  FROM to_regclass(table_name) relation
$$;

-- The stored list alone answers most calls of recommend, in one statement that includes the filters. This is omitted
-- with groups, where a filter would scan for each row, and where Citus holds the tables.
CREATE OR REPLACE FUNCTION _pgrec.format_recommend_fast_path(model _pgrec.model)
RETURNS text LANGUAGE plpgsql STABLE AS $function$
DECLARE
  query constant text := $$
    RETURN QUERY SELECT unnest(array_agg(item)), unnest(array_agg(score))
    FROM (SELECT * FROM (SELECT key::{item} AS item, id, score, served
                         FROM _pgrec.scan_stored_entries(pgrec_dataset_id, $1::text)) pgrec_entry
          WHERE (item = ANY ($4)) IS NOT TRUE {filters} {privacy} LIMIT $2) best
    HAVING count(*) = k {or_complete};$$;
  privacy constant text := format($$
    AND (SELECT user_count FROM _pgrec.scan_stored_user_count(pgrec_dataset_id, %1$L, pgrec_entry.id, pgrec_min_users))
        >= pgrec_min_users
    AND (SELECT user_count FROM _pgrec.scan_dictionary(pgrec_dataset_id, 'item') own,
                                _pgrec.scan_stored_user_count(pgrec_dataset_id, %1$L, own.id, pgrec_min_users)
         WHERE own.key COLLATE "C" = $1::text) >= pgrec_min_users$$, _pgrec.uses_ratings(model.metric));
  bindings jsonb := jsonb_build_object(
    'item', _pgrec.get_key_type(model, 'item'), 'privacy', '',
    'max_excluded', _pgrec.get_max_filter_length(),
    'or_complete', CASE WHEN model.feature_columns IS NULL THEN 'OR count(*) = max(served) AND NOT fallback' END);
  filters text := '';
BEGIN
  IF model.max_per_group IS NOT NULL OR _pgrec.is_distributed(to_regclass('pgrec.neighbour_lists')) THEN
    RETURN NULL;
  END IF;
  IF model.available_items IS NOT NULL THEN
    IF _pgrec.has_local_item_index(model, model.available_items, model.available_id_column) IS NOT TRUE THEN
      RETURN NULL;
    END IF;
    filters := ' AND ' || _pgrec.format_item_row_test(model, model.available_items, model.available_id_column, 'true');
  END IF;
  IF model.boost_column IS NOT NULL THEN
    IF _pgrec.has_local_item_index(model, model.item_table, model.item_id_column) IS NOT TRUE THEN
      RETURN NULL;
    END IF;
    filters := filters || ' AND NOT ' || _pgrec.format_item_row_test(
      model, model.item_table, model.item_id_column, format('%I <= 0', model.boost_column));
  END IF;
  bindings := bindings || jsonb_build_object('filters', filters);
  RETURN _pgrec.expand_template($$
    DECLARE
      pgrec_dataset_id constant int := model.dataset_id;
      pgrec_tenant_key constant text := model.tenant_key;
      pgrec_min_users constant int := model.min_item_users;
    BEGIN
      IF k > 0 AND among IS NULL AND coalesce(cardinality(exclude), 0) <= {max_excluded} THEN
        IF pgrec_min_users = 1 THEN
          {query}
        ELSE
          {private_query}
        END IF;
        IF FOUND THEN
          RETURN;
        END IF;
      END IF;
    END;$$,
    bindings || jsonb_build_object(
      'query', _pgrec.expand_template(query, bindings),
      'private_query', _pgrec.expand_template(query, bindings || jsonb_build_object('privacy', privacy))));
END $function$;

-- A query over all of item_table calls like_user_ids several times a row, so this is one statement with no decoding.
CREATE OR REPLACE FUNCTION _pgrec.format_like_list_fast_path(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE AS $function$
  SELECT format($$
    DECLARE
      pgrec_dataset_id constant int := model.dataset_id;
      pgrec_is_immediate constant boolean := model.freshness = 'immediate';
      pgrec_item_key constant text := %s;
      pgrec_numbers int[];
    BEGIN
      SELECT user_numbers INTO pgrec_numbers FROM _pgrec.scan_liker_numbers(pgrec_dataset_id, pgrec_item_key)
      WHERE NOT pgrec_is_immediate OR EXISTS (SELECT FROM _pgrec.scan_synced_state(%s));
      IF FOUND AND array_position(pgrec_numbers, NULL) IS NULL THEN
        RETURN _pgrec.to_set(pgrec_numbers);
      END IF;
    END;$$,
    _pgrec.format_item_row_key(model), model.id)
  WHERE _pgrec.stores_liker_numbers(model)
$function$;

-- Returns NULL for a function with no fast path.
CREATE OR REPLACE FUNCTION _pgrec.format_fast_path(model _pgrec.model, function_name text)
RETURNS text LANGUAGE sql STABLE
RETURN CASE function_name WHEN 'recommend' THEN _pgrec.format_recommend_fast_path(model)
                          WHEN 'like_user_ids' THEN _pgrec.format_like_list_fast_path(model) END;
