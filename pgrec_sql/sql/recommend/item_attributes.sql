-- Calls the model's adapters on item_table and available_items, which read the application's rows as they are now.

CREATE OR REPLACE FUNCTION _pgrec.has_item_attributes(model _pgrec.model)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (model).available_items IS NOT NULL OR (model).boost_column IS NOT NULL OR (model).group_column IS NOT NULL;

-- Returns two arrays aligned with item_keys, or NULL for a model with no attributes. The boost of a hidden or
-- unavailable item is 0. Group ids count from 1 within one call, and are NULL where no limit applies.
CREATE OR REPLACE FUNCTION _pgrec.read_item_attributes(
  model _pgrec.model, item_keys text[], OUT boosts float8[], OUT group_ids int[])
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  IF _pgrec.has_item_attributes(model) THEN
    EXECUTE format('SELECT * FROM %s($1, $2)', _pgrec.get_generated_name(model.id, 'read_item_attributes'))
    INTO boosts, group_ids USING item_keys, model.tenant_key;
  END IF;
END $$;

-- Returns the max_results items with the highest boosts above 1, and an upper bound on the boost of any other item.
CREATE OR REPLACE FUNCTION _pgrec.read_highest_boosts(
  model _pgrec.model, max_results int, OUT item_keys text[], OUT boost_bound float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  EXECUTE format('SELECT coalesce(array_agg(item_key), ''{}''), CASE count(*) WHEN $1 THEN min(boost) ELSE 1 END
                  FROM %s($1, $2)', _pgrec.get_generated_name(model.id, 'read_highest_boosts'))
  INTO item_keys, boost_bound USING max_results, model.tenant_key;
END $$;
