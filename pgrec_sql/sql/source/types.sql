-- One user's source rows as aligned arrays, with repeated rows unmerged. An array is NULL if the model has no such
-- column. times are Unix seconds, or the column's own values for time_unit 'ordinal'.
CREATE TYPE _pgrec.user_rows AS (
  user_key text,
  item_keys text[],
  ratings numeric[],
  times float8[],
  weights numeric[],
  skip_reason pgrec.skip_reason  -- why some or all of the user's rows are left out
);

CREATE TYPE _pgrec.tenant_user_rows AS (tenant_key text, user_rows _pgrec.user_rows);
