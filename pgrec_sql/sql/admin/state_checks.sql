-- The health checks on a model's stored state.

CREATE OR REPLACE FUNCTION _pgrec.check_source_state(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('%s has changed without firing a trigger', model.source), _pgrec.format_refresh_remedy(model)
  WHERE _pgrec.has_source_changed(model)
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_last_error(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('Incremental maintenance fails with "%s"', last_error),
         'fix that, and ' || _pgrec.format_refresh_remedy(model)
  FROM pgrec.sync_state WHERE model_id = model.id AND last_error IS NOT NULL
$$;

-- A prepared transaction's locks have no pid. They share its virtual transaction id with the lock on its own xid.
CREATE OR REPLACE FUNCTION _pgrec.check_prepared_transaction(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  WITH prepared_locks AS (
    SELECT * FROM pg_catalog.pg_locks WHERE pid IS NULL AND EXISTS (SELECT FROM pg_catalog.pg_prepared_xacts)
  )
  SELECT format('Prepared transaction %L of role %I holds the model''s lock', gid, owner),
         format('as that role, run COMMIT PREPARED %1$L; or ROLLBACK PREPARED %1$L;', gid)
  FROM prepared_locks model_lock JOIN prepared_locks xid_lock USING (virtualtransaction)
  JOIN pg_catalog.pg_prepared_xacts prepared ON prepared.transaction = xid_lock.transactionid
  WHERE prepared.database = current_database() AND model_lock.locktype = 'advisory' AND model_lock.objid = model.id
    AND model_lock.classid IN (_pgrec.get_lock_class('sync'), _pgrec.get_lock_class('matrix'))
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_backlog(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT 'There is a backlog that commits will not drain', _pgrec.format_refresh_remedy(model)
  WHERE _pgrec.needs_refresh(model) AND NOT _pgrec.is_replicated()
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_stale_lists(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT 'Some lists are out of date', _pgrec.format_refresh_remedy(model)
  WHERE NOT _pgrec.is_replicated() AND (_pgrec.count_ranker_work(model) > 0 OR _pgrec.count_stale_lists(model) > 0)
$$;

-- The number of items that someone likes, or of users who like something, over all tenants.
CREATE OR REPLACE FUNCTION _pgrec.count_ids_with_likes(model _pgrec.model, entity pgrec.entity_type)
RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT coalesce(sum(cardinality(array_remove(_pgrec.get_like_counts(dataset_id, entity, NULL), 0))), 0)
  FROM pgrec.datasets WHERE model_id = model.id
$$;

-- The like rule that suits the stored ratings, for a model whose own rule leaves most users without likes.
CREATE OR REPLACE FUNCTION _pgrec.suggest_like_rule(model _pgrec.model)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN model.likes <> 'above_mean' OR min(lowest) = max(highest) THEN 'all'
              WHEN min(lowest) IN (-1, 0) AND max(highest) = 1 THEN 'votes'
              WHEN sum(rating_sum) > model.min_rating * sum(rating_count) THEN 'at_least'
              ELSE 'all' END
  FROM pgrec.datasets dataset, LATERAL (
    SELECT min(lowest_rating), max(highest_rating) FROM pgrec.user_vectors WHERE dataset_id = dataset.dataset_id
  ) ratings(lowest, highest)
  WHERE dataset.model_id = model.id
$$;

-- Under votes, users who only vote down rightly have no likes.
CREATE OR REPLACE FUNCTION _pgrec.check_like_rule(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format(CASE liking_user_count WHEN 0 THEN 'No user of %s has a like under likes => %L'
                ELSE 'Most users of %s have no like under likes => %L' END, model.source, model.likes),
         _pgrec.format_remedy(model, 'configure', format('likes => %L', _pgrec.suggest_like_rule(model)))
  FROM _pgrec.count_ids_with_likes(model, 'user') liking_user_count
  WHERE model.likes <> 'all' AND (model.likes <> 'votes' OR liking_user_count = 0)
    AND 2 * liking_user_count < (SELECT sum(user_count) FROM pgrec.datasets WHERE model_id = model.id)
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_matrix(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT 'There is no matrix yet', format('run SELECT %I.rebuild_matrix();', model.schema)
  WHERE NOT EXISTS (SELECT FROM pgrec.matrix_settings WHERE model_id = model.id)
$$;

CREATE OR REPLACE FUNCTION _pgrec.check_training(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE plpgsql STABLE AS $$
DECLARE
  min_like_count constant int := 1000;  -- smaller datasets gain little over the default weights
  max_growth constant float8 := 1.5;
  max_age constant interval := '30 days';
BEGIN
  RETURN QUERY
  SELECT CASE WHEN ranker.trained_at IS NULL THEN 'The ranker is not trained' ELSE 'The ranker''s training is old' END,
         format('run SELECT * FROM %I.train_ranker();', model.schema)
  FROM pgrec.datasets dataset LEFT JOIN pgrec.rankers ranker USING (dataset_id)
  WHERE dataset.model_id = model.id AND dataset.like_count >= min_like_count
    AND (ranker.trained_at IS NULL OR dataset.like_count > max_growth * ranker.like_count
         OR ranker.trained_at < now() - max_age AND dataset.like_count <> ranker.like_count);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.check_set_aside(model _pgrec.model)
RETURNS TABLE (problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT format('Some users have keys over %s bytes or rows that cannot be read', _pgrec.get_max_key_bytes()),
         format('run SELECT user_key, problem FROM pgrec.set_aside WHERE dataset_id = %s; to list them.', dataset_id)
  FROM pgrec.datasets JOIN pgrec.set_aside USING (dataset_id) WHERE model_id = model.id AND problem <> 'bot'
$$;
