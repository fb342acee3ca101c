-- The functions of schema pgrec that roles with maintain access may call. Their wrappers in api/ pass current_user.

CREATE OR REPLACE FUNCTION _pgrec.start_rebuild(schema text, threshold float8, k int, caller name)
RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN _pgrec.queue_rebuild((_pgrec.authorize_caller(_pgrec.find_model(schema), caller, 'maintain')), threshold, k);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.start_training(schema text, caller name)
RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  model constant _pgrec.model := _pgrec.authorize_caller(_pgrec.find_model(schema), caller, 'maintain');
BEGIN
  PERFORM _pgrec.queue_training(model);
  RETURN _pgrec.count_remaining_work(model) + _pgrec.count_ranker_work(model);
END $$;
