-- refresh_matrix: one round of all the maintenance that a model needs.

-- Restores triggers that are missing or in the wrong mode, as ENABLE TRIGGER leaves them. Returns true if it did.
-- Disabled triggers are left alone, as during a load, and so are tables that the owner cannot alter.
CREATE OR REPLACE FUNCTION _pgrec.repair_triggers(model _pgrec.model)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  lock_wait constant interval := '1 s';
BEGIN
  IF NOT EXISTS (SELECT FROM _pgrec.list_uncaptured_tables(model)) OR _pgrec.has_disabled_trigger(model)
     OR _pgrec.is_replicated() OR NOT _pgrec.lock_model(model.id, 'matrix', '-infinity') THEN
    RETURN false;
  END IF;
  PERFORM _pgrec.sync_triggers(_pgrec.get_model(model.id), lock_wait);
  RETURN true;
EXCEPTION WHEN lock_not_available OR insufficient_privilege THEN
  RETURN false;
END $$;

-- Works for about max_seconds, or without limit for NULL, and returns the amount of work left.
CREATE OR REPLACE FUNCTION _pgrec.refresh_model(model _pgrec.model, max_seconds float8)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  deadline timestamptz := 'infinity';
  remaining_work bigint;
BEGIN
  PERFORM _pgrec.require_read_committed(), _pgrec.require_argument(
    max_seconds IS NULL OR max_seconds >= 0 AND max_seconds <> 'NaN', 'max_seconds', max_seconds::text,
    '0 or more, or NULL for no limit');
  IF max_seconds < 1e9 THEN
    deadline := clock_timestamp() + max_seconds * interval '1 second';
  END IF;
  IF _pgrec.is_replicated() THEN
    RETURN 0;
  -- The repair blocks the application's writes until this transaction ends, so the resync is left to the next call.
  ELSIF _pgrec.repair_triggers(model) THEN
    RETURN greatest(_pgrec.count_remaining_work(model), 1);
  END IF;
  -- With queued batches in hand, waiting for the matrix lock could deadlock: its holder may be waiting for them.
  IF _pgrec.process_training_queue(model, deadline)
     AND (clock_timestamp() >= deadline OR NOT _pgrec.lock_model(model.id, 'matrix', '-infinity')) THEN
    RETURN greatest(_pgrec.count_remaining_work(model) + _pgrec.count_ranker_work(model), 1);
  END IF;
  remaining_work := _pgrec.refresh_matrices(model, deadline);
  remaining_work := remaining_work + _pgrec.sync_item_features(model, deadline);
  RETURN remaining_work + _pgrec.refresh_rankers(model, deadline);
END $$;
