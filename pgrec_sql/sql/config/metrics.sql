-- The registry of similarity metrics. A new metric takes a row here and a kernel in similarity/.
CREATE OR REPLACE FUNCTION _pgrec.list_metrics()
RETURNS TABLE (name text, uses_ratings boolean, is_symmetric boolean) LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  VALUES ('jaccard', false, true),
         ('cosine', true, true),
         ('pearson', true, true),
         ('rp3beta', false, false)
$$;

CREATE OR REPLACE FUNCTION _pgrec.require_ratings(model _pgrec.model, feature text)
RETURNS void LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF model.rating_column IS NULL THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('%s needs ratings, and the model on %s has no rating column', feature, model.source),
      HINT = format('Attach with rating_column => ''<column>'', or use likes => ''all'' and metric => %s.',
                    _pgrec.format_choices(ARRAY(SELECT name FROM _pgrec.list_metrics() WHERE NOT uses_ratings)));
  END IF;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.require_metric(model _pgrec.model, metric text)
RETURNS void LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  needs_ratings constant boolean := (SELECT uses_ratings FROM _pgrec.list_metrics() WHERE name = metric);
BEGIN
  IF needs_ratings IS NULL THEN
    PERFORM _pgrec.require_choice('metric', metric, ARRAY(SELECT name FROM _pgrec.list_metrics()));
  ELSIF needs_ratings THEN
    PERFORM _pgrec.require_ratings(model, metric);
  END IF;
END $$;
