CREATE OR REPLACE FUNCTION pgrec.version()
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '0.2.0';

COMMENT ON FUNCTION pgrec.version IS 'The release of pgrec that is installed.';
