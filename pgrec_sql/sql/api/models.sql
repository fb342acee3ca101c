-- Managing models. These functions pin no search_path, so that names mean what they mean to the caller.

CREATE OR REPLACE FUNCTION pgrec.attach(
  source text, user_column text, item_column text, rating_column text DEFAULT NULL, time_column text DEFAULT NULL,
  item_table text DEFAULT NULL, row_filter text DEFAULT NULL, fill boolean DEFAULT true, schema text DEFAULT 'public',
  likes text DEFAULT NULL, min_rating float8 DEFAULT NULL, metric text DEFAULT NULL, shrinkage float8 DEFAULT NULL,
  alpha float8 DEFAULT NULL, beta float8 DEFAULT NULL, min_support int DEFAULT NULL, max_user_items int DEFAULT NULL,
  freshness text DEFAULT NULL, available_items text DEFAULT NULL, ignore_row_security boolean DEFAULT false,
  max_age interval DEFAULT NULL, time_unit text DEFAULT NULL, weight_column text DEFAULT NULL,
  event_column text DEFAULT NULL, event_weights jsonb DEFAULT NULL, feature_columns text[] DEFAULT NULL,
  group_column text DEFAULT NULL, max_per_group int DEFAULT NULL, boost_column text DEFAULT NULL,
  tenant_column text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  settings constant jsonb := (SELECT pg_catalog.to_jsonb(given) FROM (
    SELECT user_column, item_column, rating_column, time_column, item_table, row_filter, likes, min_rating, metric,
           shrinkage, alpha, beta, min_support, max_user_items, freshness, available_items, ignore_row_security,
           max_age, time_unit, weight_column, event_column, event_weights, feature_columns, group_column,
           max_per_group, boost_column, tenant_column) given);
BEGIN
  PERFORM _pgrec.require_argument(source IS NOT NULL, 'source', NULL, 'the name of a table or view');
  source := _pgrec.get_qualified_name(_pgrec.find_relation(source, 'source'));
  PERFORM _pgrec.create_model(schema, source, _pgrec.qualify_settings(source, settings), fill IS NOT FALSE);
END $$;

COMMENT ON FUNCTION pgrec.attach IS
  'Creates a model of a table or view of interactions, and publishes its functions in schema. '
  'With fill => false, refresh_matrix reads the source.';

CREATE OR REPLACE FUNCTION pgrec.configure(
  likes text DEFAULT NULL, min_rating float8 DEFAULT NULL, metric text DEFAULT NULL, shrinkage float8 DEFAULT NULL,
  alpha float8 DEFAULT NULL, beta float8 DEFAULT NULL, min_support int DEFAULT NULL, max_user_items int DEFAULT NULL,
  freshness text DEFAULT NULL, available_items text DEFAULT NULL, fill boolean DEFAULT true,
  schema text DEFAULT 'public', max_age interval DEFAULT NULL, time_unit text DEFAULT NULL,
  weight_column text DEFAULT NULL, event_column text DEFAULT NULL, event_weights jsonb DEFAULT NULL,
  feature_columns text[] DEFAULT NULL, group_column text DEFAULT NULL, max_per_group int DEFAULT NULL,
  boost_column text DEFAULT NULL, row_filter text DEFAULT NULL, time_column text DEFAULT NULL,
  ignore_row_security boolean DEFAULT NULL, reset text[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  settings constant jsonb := (SELECT pg_catalog.to_jsonb(given) FROM (
    SELECT likes, min_rating, metric, shrinkage, alpha, beta, min_support, max_user_items, freshness, available_items,
           max_age, time_unit, weight_column, event_column, event_weights, feature_columns, group_column,
           max_per_group, boost_column, row_filter, time_column, ignore_row_security) given);
BEGIN
  PERFORM _pgrec.reconfigure_model(
    schema, _pgrec.qualify_settings((_pgrec.find_model(schema)).source, settings), fill IS NOT FALSE, reset);
END $$;

COMMENT ON FUNCTION pgrec.configure IS
  'Changes the settings given, and returns those named in reset to their defaults. '
  'Also repairs missing triggers and functions. refresh_matrix then updates the matrices.';

CREATE OR REPLACE FUNCTION pgrec.detach(schema text DEFAULT 'public')
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.drop_model(schema);
END $$;

COMMENT ON FUNCTION pgrec.detach IS
  'Removes a model and all that attach created for it. Fails if an object of the application depends on those.';
