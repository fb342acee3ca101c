-- Changing a model.

-- Takes both of a model's locks, and returns its definition as of then.
CREATE OR REPLACE FUNCTION _pgrec.find_and_lock_model(schema text)
RETURNS _pgrec.model LANGUAGE plpgsql AS $$
DECLARE
  model_id constant int := (_pgrec.find_model(schema)).id;
BEGIN
  PERFORM _pgrec.require_read_committed(), _pgrec.lock_model(model_id, 'matrix'), _pgrec.lock_model(model_id, 'sync');
  RETURN _pgrec.get_model(model_id);
END $$;

-- A subscriber of pgrec's own tables receives each model's state, which must match the publisher's definitions.
CREATE OR REPLACE FUNCTION _pgrec.require_unreplicated()
RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF _pgrec.is_replicated() THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = 'cannot create or change a model while a subscription writes to the tables in schema pgrec',
      HINT = 'Drop the subscription first, or publish only the application''s own tables.';
  END IF;
END $$;

-- Raises if the source has changed in a way that no setting can follow.
CREATE OR REPLACE FUNCTION _pgrec.require_compatible_source(model _pgrec.model)
RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  finding record;
BEGIN
  FOR finding IN SELECT * FROM _pgrec.check_source(model) LOOP
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = format('the model in schema "%s" no longer matches its source', model.schema),
      HINT = format('%s: %s', finding.problem, finding.remedy);
  END LOOP;
END $$;

-- Makes model, a result of merge_settings, the definition in place of old_model. It also repairs missing triggers and
-- published objects, and follows compatible changes of column types. Needs both of the model's locks.
CREATE OR REPLACE FUNCTION _pgrec.apply_definition(
  old_model _pgrec.model, model _pgrec.model, fill boolean, must_resync boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  invalidations text[];
BEGIN
  PERFORM _pgrec.require_unreplicated(), _pgrec.require_row_security_consent(model);
  invalidations := _pgrec.list_invalidations(old_model, model);
  must_resync := must_resync OR 'interactions' = ANY (invalidations)
    OR EXISTS (SELECT FROM _pgrec.list_uncaptured_tables(model));
  IF invalidations && '{interactions,scores}' THEN
    PERFORM _pgrec.invalidate_matrices(model), _pgrec.invalidate_learned_lists(model);
  END IF;
  IF _pgrec.get_like_list_type(model) <> _pgrec.get_like_list_type(old_model) THEN
    PERFORM _pgrec.drop_model_objects(model, '{item_likes,like_user_ids}');
  END IF;
  PERFORM _pgrec.save_model(model), _pgrec.publish_model(model), _pgrec.sync_triggers(model);
  IF must_resync THEN
    PERFORM _pgrec.fill_model(model, fill);
  ELSIF model.freshness = 'manual' AND old_model.freshness <> 'manual' THEN
    PERFORM _pgrec.record_source_state(model);
  ELSIF model.freshness = 'immediate' AND fill THEN
    PERFORM _pgrec.sync_model(model, 'infinity', may_start_resync => false) WHERE NOT _pgrec.is_resyncing(model.id);
  END IF;
  IF fill AND 'features' = ANY (invalidations) THEN
    PERFORM _pgrec.sync_item_features(model, 'infinity');
  END IF;
END $$;

-- The names in settings are qualified.
CREATE OR REPLACE FUNCTION _pgrec.reconfigure_model(
  schema text, settings jsonb, fill boolean, reset_names text[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  old_model constant _pgrec.model := _pgrec.find_and_lock_model(schema);
  model _pgrec.model;
BEGIN
  PERFORM _pgrec.require_compatible_source(old_model);
  model := _pgrec.apply_settings(old_model, settings, reset_names);
  IF fill AND 'likes' = ANY (reset_names) AND _pgrec.has_only_votes(model) THEN
    model.likes := 'votes';
  END IF;
  PERFORM _pgrec.apply_definition(old_model, model, fill);
END $$;
