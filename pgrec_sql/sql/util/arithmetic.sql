-- Divides with 40 extra digits, so that a mean of means compares as it does in exact arithmetic.
CREATE OR REPLACE FUNCTION _pgrec.compute_mean(total numeric, value_count bigint)
RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN value_count > 1 THEN trim_scale(total * 1.0000000000000000000000000000000000000000 / value_count)
            ELSE total END;

-- Returns a bound on the rounding error of compute_mean for values in this range.
CREATE OR REPLACE FUNCTION _pgrec.compute_rounding_tolerance(min_value numeric, max_value numeric)
RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN greatest(abs(min_value), abs(max_value)) * 1e-30;

-- Returns NULL for NaN, for the infinities and for a number whose square could overflow or underflow a float8.
CREATE OR REPLACE FUNCTION _pgrec.sanitize_number(value numeric)
RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(value) BETWEEN 1e-100 AND 1e100 OR value = 0 THEN value END;

-- Returns 2 ^ exponent, bounded below because PostgreSQL raises an error on underflow.
CREATE OR REPLACE FUNCTION _pgrec.compute_power_of_two(exponent float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN power(2::float8, float8larger(exponent, -1000));
