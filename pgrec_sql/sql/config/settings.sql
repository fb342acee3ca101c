-- The registry of settings. A new setting takes a row here, a field in _pgrec.model and an argument in api/models.sql.
--
-- invalidates is the stored state that a change makes obsolete: 'interactions' (the source is read again), 'scores'
-- (the matrices are stale), 'features' or 'nothing'. It is NULL for a setting that only attach can give.
-- rule holds the validation, with any of these keys:
--   column_of, types   the setting names a column of 'source' or 'item_table', in one of these type classes
--   choices            the valid values
--   min, max, expected the valid range, and its description for the error's hint
--   requires           another setting that must have a value
CREATE OR REPLACE FUNCTION _pgrec.list_settings()
RETURNS TABLE (name text, default_value jsonb, invalidates text, rule jsonb) LANGUAGE sql STABLE AS $$
  WITH classes(key, number, scalar) AS (
    VALUES (_pgrec.get_key_type_classes(), ARRAY['integer', 'numeric(p, 0)', 'fractional number'],
            _pgrec.get_key_type_classes() || ARRAY['fractional number', 'boolean', 'enum', 'date', 'timestamp'])
  )
  SELECT setting.* FROM classes, LATERAL (VALUES
    ('user_column', NULL::jsonb, NULL, jsonb_build_object('column_of', 'source', 'types', key)),
    ('item_column', NULL, NULL, jsonb_build_object('column_of', 'source', 'types', key)),
    ('tenant_column', NULL, NULL, jsonb_build_object('column_of', 'source', 'types', array_remove(key, 'citext'))),
    ('rating_column', NULL, NULL, jsonb_build_object('column_of', 'source', 'types', number || '{boolean}')),
    ('item_table', NULL, NULL, '{}'),
    ('row_filter', NULL, 'interactions', '{}'),
    ('time_column', NULL, 'interactions',
     jsonb_build_object('column_of', 'source', 'types', '{timestamp,date}' || number)),
    ('time_unit', '"seconds"', 'interactions', '{"choices": ["seconds", "milliseconds", "days", "ordinal"]}'),
    ('max_age', NULL, 'interactions', '{"requires": "time_column"}'),
    ('weight_column', NULL, 'interactions', jsonb_build_object('column_of', 'source', 'types', number)),
    ('event_column', NULL, 'interactions',
     '{"column_of": "source", "types": ["text", "citext", "enum"], "requires": "event_weights"}'),
    ('event_weights', NULL, 'interactions', '{"requires": "event_column"}'),
    ('likes', NULL, 'interactions', '{"choices": ["above_mean", "at_least", "votes", "all"]}'),
    ('min_rating', '3', 'interactions', '{"min": -1e308, "max": 1e308, "expected": "a finite number"}'),
    ('max_user_items', '10000', 'interactions', '{"min": 1, "expected": "1 or more"}'),
    ('metric', '"jaccard"', 'scores', jsonb_build_object('choices', ARRAY(SELECT name FROM _pgrec.list_metrics()))),
    ('shrinkage', '100', 'scores', '{"min": 0, "max": 1e15, "expected": "a number from 0 to 1e15"}'),
    ('alpha', '0.7', 'scores', '{"min": 0, "max": 10, "expected": "a number from 0 to 10"}'),
    ('beta', '0.3', 'scores', '{"min": 0, "max": 10, "expected": "a number from 0 to 10"}'),
    ('min_support', '1', 'scores', '{"min": 1, "expected": "1 or more"}'),
    ('feature_columns', NULL, 'features',
     jsonb_build_object('column_of', 'item_table', 'types', scalar || '{array,tsvector}', 'requires', 'item_table')),
    ('group_column', NULL, 'nothing',
     jsonb_build_object('column_of', 'item_table', 'types', scalar, 'requires', 'item_table')),
    ('max_per_group', NULL, 'nothing', '{"min": 1, "expected": "1 or more", "requires": "group_column"}'),
    ('boost_column', NULL, 'nothing',
     jsonb_build_object('column_of', 'item_table', 'types', number, 'requires', 'item_table')),
    ('available_items', NULL, 'nothing', '{}'),
    ('freshness', NULL, 'nothing', '{"choices": ["immediate", "deferred", "manual"]}'),
    ('ignore_row_security', 'false', 'nothing', '{}')) setting
$$;

CREATE OR REPLACE FUNCTION _pgrec.get_default_settings()
RETURNS jsonb LANGUAGE sql STABLE
RETURN (SELECT jsonb_object_agg(name, default_value) FROM _pgrec.list_settings());

-- The settings that configure can change, by name.
CREATE OR REPLACE FUNCTION _pgrec.get_settings(model _pgrec.model)
RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_object_agg(name, value) FROM _pgrec.list_settings() JOIN jsonb_each(to_jsonb(model)) ON key = name
  WHERE invalidates IS NOT NULL
$$;

-- A row for each column that the model's settings name.
CREATE OR REPLACE FUNCTION _pgrec.list_setting_columns(model _pgrec.model)
RETURNS TABLE (setting_name text, relation_name text, column_name text, type_classes text[]) LANGUAGE sql STABLE AS $$
  SELECT name, fields ->> (rule ->> 'column_of'), column_name #>> '{}',
         ARRAY(SELECT jsonb_array_elements_text(rule -> 'types'))
  FROM to_jsonb(model) fields, _pgrec.list_settings(), jsonb_path_query(fields -> name, 'lax $[*]') column_name
  WHERE rule ? 'column_of' AND fields ->> name IS NOT NULL
$$;

-- The derived fields on which the stored interactions depend.
CREATE OR REPLACE FUNCTION _pgrec.get_value_types(model _pgrec.model)
RETURNS text[] LANGUAGE sql IMMUTABLE AS $$
  SELECT ARRAY[model.rating_type, model.weight_type, model.time_type, model.user_collation, model.item_collation]
$$;

-- The kinds of stored state that are obsolete after old_model becomes new_model: see list_settings.
CREATE OR REPLACE FUNCTION _pgrec.list_invalidations(old_model _pgrec.model, new_model _pgrec.model)
RETURNS text[] LANGUAGE sql STABLE AS $$
  SELECT ARRAY(
    SELECT invalidates FROM _pgrec.list_settings(), to_jsonb(old_model) old_fields, to_jsonb(new_model) new_fields
    WHERE old_fields -> name <> new_fields -> name AND (name <> 'min_rating' OR new_model.likes = 'at_least')
    UNION
    SELECT 'interactions'
    WHERE _pgrec.get_value_types(old_model) <> _pgrec.get_value_types(new_model))
$$;
