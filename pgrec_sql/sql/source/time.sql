-- The meaning of a model's times.

-- Whether times are points in time, so that they can decay and expire.
CREATE OR REPLACE FUNCTION _pgrec.has_clock_times(model _pgrec.model)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT model.time_column IS NOT NULL AND model.time_unit IS DISTINCT FROM 'ordinal'
$$;

-- Returns the tolerated clock skew in seconds: a time up to this far ahead counts as now.
CREATE OR REPLACE FUNCTION _pgrec.get_max_clock_skew()
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 86400;

-- Returns the time to store, or NULL for one that counts as the oldest. clock_time is NULL for ordinal times.
CREATE OR REPLACE FUNCTION _pgrec.normalize_time(source_time float8, clock_time float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(source_time) < 1e100 AND (source_time > clock_time + _pgrec.get_max_clock_skew()) IS NOT TRUE
            THEN least(source_time, clock_time) END;

-- Returns the time before which rows have expired: now less max_age. Without max_age it is now.
CREATE OR REPLACE FUNCTION _pgrec.get_expiry_cutoff(max_age interval)
RETURNS float8 LANGUAGE sql STABLE
RETURN date_part('epoch', statement_timestamp() - coalesce(max_age, '0'));
