CREATE OR REPLACE FUNCTION pgrec.verify(
  sample int DEFAULT NULL, fix boolean DEFAULT false, schema text DEFAULT 'public')
RETURNS TABLE (problem text, user_id text, item_id text) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM _pgrec.require_argument(
    sample IS NULL OR sample >= 0, 'sample', sample::text, 'a number of users, or NULL for all');
  RETURN QUERY SELECT * FROM _pgrec.verify_model(
    CASE WHEN fix THEN _pgrec.find_and_lock_model(schema) ELSE _pgrec.find_model(schema) END, sample, fix IS TRUE);
END $$;

COMMENT ON FUNCTION pgrec.verify IS
  'A row for each difference between the stored likes and the source, for all users or a sample. fix repairs them.';
