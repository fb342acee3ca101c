-- Sets citus.enable_ddl_propagation for the transaction and returns its previous value; NULL without Citus.
-- While it is on, Citus sends each new function and view to the workers, and warns about those that use local tables.
CREATE OR REPLACE FUNCTION _pgrec.set_ddl_propagation(setting text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  previous_setting constant text := current_setting('citus.enable_ddl_propagation', true);
BEGIN
  IF previous_setting IS NOT NULL THEN
    PERFORM set_config('citus.enable_ddl_propagation', setting, true);
  END IF;
  RETURN previous_setting;
END $$;
