-- Detaches the configured model, but not a model of another source in the same schema.
IF EXISTS (
  SELECT FROM pgrec.status s WHERE s.schema = {schema} AND to_regclass(s.source::text) = to_regclass({source})
) THEN
  PERFORM pgrec.detach(schema => {schema});
END IF;
