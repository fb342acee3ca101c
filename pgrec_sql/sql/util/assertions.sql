-- Raises invalid_parameter_value unless is_valid. The hint shows the expected values of the argument or setting.
CREATE OR REPLACE FUNCTION _pgrec.require_argument(is_valid boolean, name text, value text, expected text)
RETURNS void LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF is_valid IS NOT TRUE THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('invalid value for %s: %s', name, coalesce(value, 'NULL')),
      HINT = format('Give %s => %s.', name, expected);
  END IF;
END $$;

-- Rejects a negative k, and caps a large one so that callers can multiply it without overflow.
CREATE OR REPLACE FUNCTION _pgrec.validate_k(k int)
RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  max_k constant int := 50000000;
BEGIN
  IF k < 0 THEN
    PERFORM _pgrec.require_argument(false, 'k', k::text, '0 or more, or NULL for all');
  END IF;
  RETURN CASE WHEN k > max_k THEN max_k ELSE k END;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.is_read_committed()
RETURNS boolean LANGUAGE sql STABLE
RETURN current_setting('transaction_isolation') IN ('read committed', 'read uncommitted');

-- Maintenance takes a lock and must then see everything committed before it, which needs a snapshot per statement.
CREATE OR REPLACE FUNCTION _pgrec.require_read_committed()
RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF NOT _pgrec.is_read_committed() THEN
    RAISE invalid_transaction_state USING
      MESSAGE = format('pgrec cannot change a model at isolation level %s',
                       upper(current_setting('transaction_isolation'))),
      HINT = 'Call it after BEGIN ISOLATION LEVEL READ COMMITTED.';
  END IF;
END $$;
