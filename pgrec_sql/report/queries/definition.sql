-- The names and types that the other queries are composed from. item_table and the types are quoted SQL already.
SELECT tenant_column, item_table, item_id_column,
       ARRAY(SELECT name FROM _pgrec.list_columns(to_regclass(item_table))) AS item_columns,
       _pgrec.get_column_search_type(item_table, item_id_column) AS item_id_type,
       _pgrec.get_key_type(model, 'user') AS user_type, _pgrec.get_key_type(model, 'item') AS item_type
FROM _pgrec.find_model({schema}) model
