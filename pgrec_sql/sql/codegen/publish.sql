-- Generates all of a model's functions and views.

CREATE OR REPLACE FUNCTION _pgrec.require_free_names(model _pgrec.model)
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  namespace constant oid := to_regnamespace(quote_ident(model.schema));
  conflict record;
BEGIN
  SELECT pg_describe_object(catalog, object_id, column_number) AS description, column_number INTO conflict FROM (
    SELECT tableoid, oid, 0 FROM pg_proc
    WHERE pronamespace = namespace AND proname IN (SELECT name FROM _pgrec.list_model_functions(model))
    UNION ALL
    SELECT tableoid, oid, 0 FROM pg_class
    WHERE relnamespace = namespace AND relname IN (SELECT name FROM _pgrec.list_published_views())
    UNION ALL
    SELECT tableoid, oid, 0 FROM pg_type
    WHERE typnamespace = namespace AND typname IN (SELECT name FROM _pgrec.list_published_views())
    UNION ALL
    SELECT 'pg_class'::regclass, attrelid, attnum FROM pg_attribute
    WHERE attrelid = to_regclass(model.item_table) AND attname = 'like_user_ids'
  ) objects(catalog, object_id, column_number) LIMIT 1;
  IF FOUND THEN
    RAISE duplicate_object USING
      MESSAGE = format('%s already exists, and pgrec would replace or hide it', conflict.description),
      HINT = CASE conflict.column_number
        WHEN 0 THEN 'Rename it, or publish the model in another schema: schema => ''recommendations''.'
        ELSE 'Rename that column, or leave item_table out and give available_items.' END;
  END IF;
END $$;

-- Published objects are replaced in place, because the application's views may depend on them. Replacing a view blocks
-- its readers and no setting changes one, so existing views are kept unless replace_views is true.
CREATE OR REPLACE FUNCTION _pgrec.publish_model(model _pgrec.model, replace_views boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  previous_propagation constant text := _pgrec.set_ddl_propagation('off');
BEGIN
  IF to_regnamespace(quote_ident(model.schema)) IS NULL THEN
    EXECUTE format('CREATE SCHEMA %I AUTHORIZATION %s', model.schema, _pgrec.get_owner());
  END IF;
  PERFORM _pgrec.define_access_marker(model);
  PERFORM _pgrec.define_source_adapters(model), _pgrec.define_item_adapters(model);
  PERFORM _pgrec.define_capture_functions(model);
  PERFORM _pgrec.publish_function(model, entry) FROM _pgrec.list_model_functions(model) entry;
  PERFORM _pgrec.define_view_functions(model);
  PERFORM _pgrec.publish_view(model, entry) FROM _pgrec.list_published_views() entry
  WHERE replace_views OR to_regclass(format('%I.%I', model.schema, name)) IS NULL;
  PERFORM _pgrec.sync_model_privileges(model), _pgrec.set_ddl_propagation(previous_propagation);
END $$;
