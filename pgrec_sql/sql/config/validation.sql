-- Applying settings to a model, and the rules that a model must satisfy.

-- Applies the rules of the registry in settings.sql.
CREATE OR REPLACE FUNCTION _pgrec.validate_setting_rules(model _pgrec.model)
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  fields constant jsonb := to_jsonb(model);
  setting record;
BEGIN
  FOR setting IN SELECT *, fields ->> name AS value FROM _pgrec.list_settings() WHERE fields ->> name IS NOT NULL LOOP
    IF setting.rule ? 'requires' AND fields ->> (setting.rule ->> 'requires') IS NULL THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('%s => %L needs %s', setting.name, setting.value, setting.rule ->> 'requires'),
        HINT = format('Give %s too%s, or leave %s unset. configure(reset => ''{%3$s}'') unsets it.',
                      setting.rule ->> 'requires',
                      CASE setting.rule ->> 'requires' WHEN 'item_table' THEN ', in attach' END, setting.name);
    ELSIF setting.rule ? 'choices' THEN
      PERFORM _pgrec.require_choice(setting.name, setting.value,
                                    ARRAY(SELECT jsonb_array_elements_text(setting.rule -> 'choices')));
    ELSIF setting.rule ? 'min' THEN
      -- NaN sorts above Infinity, so it is out of every range.
      PERFORM _pgrec.require_argument(
        setting.value::numeric BETWEEN (setting.rule ->> 'min')::numeric
                                   AND coalesce(setting.rule ->> 'max', 'Infinity')::numeric,
        setting.name, setting.value, setting.rule ->> 'expected');
    END IF;
  END LOOP;
  PERFORM _pgrec.require_argument(
    array_ndims(model.feature_columns) = 1 AND cardinality(model.feature_columns)
      = (SELECT count(DISTINCT name) FROM unnest(model.feature_columns) name),
    'feature_columns', model.feature_columns::text, 'an array of distinct column names, such as ''{brand,tags}''')
  WHERE model.feature_columns IS NOT NULL;
  PERFORM _pgrec.require_column(
    _pgrec.find_relation(relation_name, 'item_table'), column_name, setting_name, type_classes)
  FROM _pgrec.list_setting_columns(model);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.validate_key_columns(model _pgrec.model)
RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  PERFORM _pgrec.require_argument(model.user_column IS NOT NULL, 'user_column', NULL, 'the name of a column'),
          _pgrec.require_argument(model.item_column <> model.user_column, 'item_column', model.item_column,
                                  'a column other than user_column');
  PERFORM _pgrec.require_argument(
            model.tenant_column NOT IN (model.user_column, model.item_column),
            'tenant_column', model.tenant_column, 'a column other than user_column and item_column'),
          _pgrec.require_argument(
            NOT EXISTS (SELECT FROM _pgrec.list_columns(model.source::regclass)
                        WHERE name = model.tenant_column AND collation_name IS NOT NULL),
            'tenant_column', model.tenant_column, 'a column with a deterministic collation')
  WHERE model.tenant_column IS NOT NULL;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.validate_time_settings(model _pgrec.model)
RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF model.time_unit <> _pgrec.get_default_settings() ->> 'time_unit'
     AND (model.time_type IS NULL OR model.time_type = 'date' OR starts_with(model.time_type, 'timestamp')) THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('time_unit => %L needs a numeric time_column, and %s', model.time_unit,
                       coalesce('"' || model.time_column || '" has type ' || model.time_type, 'the model has none')),
      HINT = 'Give a numeric time_column, or leave time_unit unset. configure(reset => ''{time_unit}'') unsets it.';
  END IF;
  PERFORM _pgrec.require_argument(model.max_age > '0' AND model.max_age <= '1000 years', 'max_age', model.max_age::text,
                                  'a positive interval of up to 1000 years'),
          _pgrec.require_argument(model.time_unit <> 'ordinal', 'time_unit', model.time_unit,
                                  'another unit, because max_age compares times with now()')
  WHERE model.max_age IS NOT NULL;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.validate_event_weights(model _pgrec.model)
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  enum_labels constant text[] := (
    SELECT array_agg(enumlabel::text ORDER BY enumsortorder)
    FROM pg_enum WHERE enumtypid = to_regtype(model.event_type));
BEGIN
  PERFORM _pgrec.require_argument(
    jsonb_typeof(model.event_weights) = 'object' AND model.event_weights <> '{}', 'event_weights',
    model.event_weights::text, 'an object with a number for each event, such as ''{"view": 1, "buy": 5}''');
  PERFORM _pgrec.require_argument(
            CASE jsonb_typeof(value) WHEN 'number' THEN value = '0' OR abs(value::numeric) BETWEEN 1e-15 AND 1e15 END,
            'event_weights', jsonb_build_object(key, value)::text,
            'a number for each event: 0, or of a magnitude from 1e-15 to 1e15'),
          _pgrec.require_argument(enum_labels IS NULL OR key = ANY (enum_labels), 'event_weights', key,
                                  format('keys from type %s: %s', model.event_type, _pgrec.format_choices(enum_labels)))
  FROM jsonb_each(model.event_weights);
END $$;

-- relation_name is item_table or available_items. Its ids, and its tenants if it has any, must match the source's.
CREATE OR REPLACE FUNCTION _pgrec.validate_item_relation(model _pgrec.model, relation_name text, argument_name text)
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  relation constant regclass := _pgrec.find_relation(relation_name, argument_name);
  id_column constant text := _pgrec.find_item_id_column(model, relation);
  id_type constant text := _pgrec.get_column_type(relation, id_column);
  tenant_type constant text := _pgrec.get_column_type(relation, model.tenant_column);
BEGIN
  IF _pgrec.get_public_type(id_type) IS DISTINCT FROM _pgrec.get_key_type(model, 'item') THEN
    RAISE datatype_mismatch USING
      MESSAGE = format('the ids in %s, column "%s", have type %s, but the items of %s have type %s',
                       relation_name, id_column, id_type, model.source, model.item_type),
      HINT = 'Item ids are read from the column that the source''s foreign key references, else from the primary key, '
             'else from the first column. Give a view that selects them first.';
  ELSIF _pgrec.get_public_type(tenant_type) <> _pgrec.get_public_type(model.tenant_type) THEN
    RAISE datatype_mismatch USING
      MESSAGE = format('column "%s" has type %s in %s, but type %s in %s',
                       model.tenant_column, tenant_type, relation_name, model.tenant_type, model.source),
      HINT = format('Give %s => a view that casts the column to %s.', argument_name, model.tenant_type);
  END IF;
  PERFORM _pgrec.require_column(relation, id_column, 'item ids', _pgrec.get_key_type_classes());
END $$;

-- Validates a model whose derived fields are filled.
CREATE OR REPLACE FUNCTION _pgrec.validate_model(model _pgrec.model)
RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  PERFORM _pgrec.validate_key_columns(model), _pgrec.validate_setting_rules(model),
          _pgrec.validate_time_settings(model), _pgrec.require_metric(model, model.metric);
  PERFORM _pgrec.require_ratings(model, format('likes => %L', model.likes)) WHERE model.likes <> 'all';
  PERFORM _pgrec.validate_event_weights(model) WHERE model.event_weights IS NOT NULL;
  PERFORM _pgrec.validate_item_relation(model, relation_name, argument_name)
  FROM (VALUES (model.item_table, 'item_table'),
               (model.available_items, 'available_items')) relations(relation_name, argument_name)
  -- A dropped item_table cannot be reconfigured, so it is an error only where a setting needs it.
  WHERE relation_name IS NOT NULL AND (argument_name = 'available_items' OR to_regclass(relation_name) IS NOT NULL);
END $$;

-- Qualifies the names in settings by the caller's search_path, so call it before entering a function that pins one.
CREATE OR REPLACE FUNCTION _pgrec.qualify_settings(source text, settings jsonb)
RETURNS jsonb LANGUAGE sql
RETURN settings || jsonb_strip_nulls(jsonb_build_object(
  'item_table', _pgrec.get_qualified_name(_pgrec.find_relation(settings ->> 'item_table', 'item_table')),
  'available_items',
  _pgrec.get_qualified_name(_pgrec.find_relation(nullif(settings ->> 'available_items', ''), 'available_items')),
  'row_filter', _pgrec.normalize_row_filter(to_regclass(source), settings ->> 'row_filter')));

-- Returns the model with these settings and with its derived fields updated. A null setting keeps its value. likes
-- and freshness, when unset, get the defaults that depend on the source.
CREATE OR REPLACE FUNCTION _pgrec.merge_settings(model _pgrec.model, settings jsonb)
RETURNS _pgrec.model LANGUAGE plpgsql AS $$
DECLARE
  setting record;
BEGIN
  FOR setting IN SELECT * FROM jsonb_each(_pgrec.qualify_settings(model.source, settings)) WHERE value <> 'null' LOOP
    BEGIN
      model := jsonb_populate_record(model, jsonb_build_object(setting.key, setting.value));
    EXCEPTION WHEN data_exception THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('invalid value for %s: %s', setting.key, setting.value),
        HINT = format('Give %s => a value of type %s.', setting.key,
                      _pgrec.get_column_type('_pgrec.model'::text::regclass, setting.key));
    END;
  END LOOP;
  model.freshness_chosen := model.freshness_chosen OR settings ->> 'freshness' IS NOT NULL;
  model.available_items := coalesce(nullif(model.available_items, ''), model.item_table);
  model.feature_columns := nullif(model.feature_columns, '{}');
  model := _pgrec.derive_fields(model);
  model.likes := coalesce(model.likes, CASE WHEN model.rating_column IS NULL THEN 'all'
                                            WHEN model.rating_type = 'boolean' THEN 'votes' ELSE 'above_mean' END);
  PERFORM _pgrec.validate_model(model);
  model.freshness := _pgrec.resolve_freshness(model);
  RETURN model;
END $$;

-- merge_settings for a model that exists: only the settings that configure takes are accepted, and those named in
-- reset_names return to their defaults first.
CREATE OR REPLACE FUNCTION _pgrec.apply_settings(model _pgrec.model, settings jsonb, reset_names text[] DEFAULT NULL)
RETURNS _pgrec.model LANGUAGE plpgsql AS $$
DECLARE
  names constant text[] := ARRAY(SELECT name FROM _pgrec.list_settings() WHERE invalidates IS NOT NULL);
  reset_name text;
BEGIN
  settings := coalesce(settings, '{}');
  PERFORM _pgrec.require_argument(jsonb_typeof(settings) = 'object', 'settings', settings::text,
                                  'an object, such as ''{"metric": "rp3beta"}''');
  PERFORM _pgrec.require_argument(name = ANY (names), 'settings', name,
                                  'an object whose keys are among ' || array_to_string(names, ', '))
  FROM jsonb_object_keys(settings) name;
  FOREACH reset_name IN ARRAY coalesce(reset_names, '{}') LOOP
    PERFORM _pgrec.require_argument(reset_name = ANY (names), 'reset', reset_name,
                                    'an array of names from ' || array_to_string(names, ', ')),
            _pgrec.require_argument(settings ->> reset_name IS NULL, 'reset', reset_name,
                                    'only settings that the same call does not set');
    model := jsonb_populate_record(model, jsonb_build_object(reset_name, _pgrec.get_default_settings() -> reset_name));
    model.freshness_chosen := model.freshness_chosen AND reset_name <> 'freshness';
  END LOOP;
  RETURN _pgrec.merge_settings(model, settings);
END $$;
