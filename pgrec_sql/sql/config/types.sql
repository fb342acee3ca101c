-- A table under a view source, and the query that maps its changed rows to user ids.
CREATE TYPE _pgrec.watch AS (
  id int,
  base_table text,
  users text,
  search_path text,  -- in which the users query is resolved
  columns text[]  -- the columns that the users query reads; only they are logged
);

-- A model's definition, scoped to one dataset. Tables and columns are held by name, because an oid would not survive a
-- restore and a dependency would block the application's DDL.
CREATE TYPE _pgrec.model AS (
  id int,
  schema text,
  source text,
  watches _pgrec.watch[],

  -- Settings: see settings.sql.
  user_column text,
  item_column text,
  tenant_column text,
  rating_column text,
  item_table text,
  row_filter text,
  time_column text,
  time_unit text,
  max_age interval,
  weight_column text,
  event_column text,
  event_weights jsonb,
  likes text,
  min_rating numeric,
  max_user_items int,
  metric text,
  shrinkage float8,
  alpha float8,
  beta float8,
  min_support int,
  feature_columns text[],
  group_column text,
  max_per_group int,
  boost_column text,
  available_items text,
  freshness text,
  ignore_row_security boolean,

  -- Derived from the catalog: see derived_fields.sql.
  user_type text,
  item_type text,
  tenant_type text,
  rating_type text,
  time_type text,
  weight_type text,
  event_type text,
  user_collation text,  -- the qualified name of the column's collation if it is nondeterministic, else NULL
  item_collation text,
  item_id_column text,  -- in item_table
  available_id_column text,  -- in available_items
  indexed_by_tenant boolean,  -- the source's index leads with (tenant, user), not with the user

  -- Recorded by attach, configure and distribute.
  freshness_chosen boolean,  -- if false, freshness follows the source and its watches
  made_schema boolean,
  made_index text,
  indexed_by_prefix boolean,  -- made_index is on a prefix of a text column, so that any value fits
  distributed boolean,

  -- Set for each call.
  dataset_id int,
  tenant_key text,
  min_item_users int  -- items with fewer users have no neighbours for this caller
);
