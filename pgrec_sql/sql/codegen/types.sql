-- A row of the registry in published_functions.sql.
CREATE TYPE _pgrec.published_function AS (
  name text,
  access_level text,
  arguments text[],
  result text[],
  call text,
  comment text
);

-- A row of the registry in published_views.sql.
CREATE TYPE _pgrec.published_view AS (
  name text,
  access_level text,
  entity pgrec.entity_type,
  query text,
  comment text
);
