-- train_ranker, start_training and the ranker's part of a refresh. Except where stated, `model` covers all tenants.

-- Returns the rankers of the model's datasets. An empty dataset may have no row in pgrec.datasets.
CREATE FUNCTION _pgrec.scan_rankers(model_id int)
RETURNS TABLE (
  ranker pgrec.rankers, tenant_key text, user_count bigint, item_count int, like_count bigint, has_work boolean)
LANGUAGE sql STABLE AS $$
  SELECT r, d.tenant_key, coalesce(d.user_count, 0), coalesce(d.last_item_id, 0), coalesce(d.like_count, 0),
         r.needs_lists OR r.needs_fit OR r.batch_number <> coalesce(d.batch_count, 0)
  FROM pgrec.rankers r
  LEFT JOIN LATERAL (SELECT * FROM pgrec.datasets d WHERE d.dataset_id = r.dataset_id OFFSET 0) d ON true
  WHERE r.model_id = scan_rankers.model_id AND r.dataset_id > 0
$$;

-- Returns the number of lists to compute, plus 1 for each dataset that is still to be checked or fitted.
CREATE FUNCTION _pgrec.count_ranker_work(model _pgrec.model)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT count(*) + coalesce(sum(item_count) FILTER (WHERE (ranker).needs_lists), 0)
          FROM _pgrec.scan_rankers(model.id) WHERE has_work)
       + (SELECT coalesce(sum(_pgrec.count_queued_learned_lists(queued)), 0)
          FROM _pgrec.list_queued_datasets(model, _pgrec.get_learned_signal_names()) queued);
END $$;

-- Marks all learned lists as outdated, after a change of settings. Needs the matrix lock.
CREATE FUNCTION _pgrec.invalidate_learned_lists(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE pgrec.rankers r SET needs_lists = true WHERE r.model_id = model.id;
END $$;

-- Computes queued lists of any tenant, with no lock: see process_learned_lists. Returns whether it took any.
CREATE FUNCTION _pgrec.process_training_queue(model _pgrec.model, deadline timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  queued _pgrec.model;
  has_worked boolean := false;
BEGIN
  FOR queued IN SELECT * FROM _pgrec.list_queued_datasets(model, _pgrec.get_learned_signal_names()) LOOP
    EXIT WHEN has_worked AND clock_timestamp() >= deadline;
    has_worked := _pgrec.process_learned_lists(queued, deadline) OR has_worked;
  END LOOP;
  RETURN has_worked;
END $$;

CREATE FUNCTION _pgrec.report_default_weights(subject text, reason text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE '% keeps the default weights: %', subject, reason
  USING HINT = 'The default weights use the item matrix: see rebuild_matrix. Train again when there are more rows.';
END $$;

-- Fits and stores the weights of the dataset that `model` is scoped to.
CREATE FUNCTION _pgrec.fit_ranker(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  max_pairs constant int := 1000000;
  fit constant record := _pgrec.fit_weights(model, _pgrec.read_sampled_rows(model, 0, max_pairs));
BEGIN
  PERFORM _pgrec.store_weights(model, fit.weights);
  IF fit.fallback_reason IS NOT NULL THEN
    PERFORM _pgrec.report_default_weights(coalesce('tenant ' || quote_literal(model.tenant_key), 'the ranker'),
                                          fit.fallback_reason);
  END IF;
END $$;

-- Ends the training of the datasets that are too small to fit, without computing their lists.
CREATE FUNCTION _pgrec.skip_small_datasets(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  skipped_count int := 0;
BEGIN
  FOR model.dataset_id IN
    SELECT (ranker).dataset_id FROM _pgrec.scan_rankers(model.id)
    WHERE (ranker).needs_fit AND (ranker).needs_lists AND user_count < _pgrec.get_min_fitted_users()
  LOOP
    PERFORM _pgrec.store_weights(model, NULL);
    skipped_count := skipped_count + 1;
  END LOOP;
  IF skipped_count > 0 THEN
    PERFORM _pgrec.report_default_weights(
      CASE WHEN model.tenant_column IS NULL THEN 'the ranker' ELSE format('each of %s tenants', skipped_count) END,
      format('it has fewer than %s users', _pgrec.get_min_fitted_users()));
  END IF;
END $$;

-- Queues outdated lists, computes them, and fits the weights that wait for them: one such step, and more until the
-- deadline, which does not interrupt a fit. Needs the matrix lock.
CREATE FUNCTION _pgrec.update_rankers(model _pgrec.model, deadline timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  pending record;
BEGIN
  PERFORM _pgrec.skip_small_datasets(model);
  FOR pending IN SELECT (ranker).*, tenant_key FROM _pgrec.scan_rankers(model.id) WHERE has_work LOOP
    model.dataset_id := pending.dataset_id;
    model.tenant_key := pending.tenant_key;
    CONTINUE WHEN _pgrec.count_queued_learned_lists(model) > 0;  -- other connections have taken those
    -- Without a deadline all of this commits together, so the fit can come first and spare the lists of unused signals.
    IF pending.needs_lists AND deadline < 'infinity' THEN
      PERFORM _pgrec.enqueue_learned_lists(model);
      EXIT WHEN clock_timestamp() >= deadline;
      PERFORM _pgrec.process_learned_lists(model, deadline);
      EXIT WHEN clock_timestamp() >= deadline;
    END IF;
    -- The fit comes before renewing lists; otherwise continuous writes would postpone it for ever.
    IF pending.needs_fit THEN
      PERFORM _pgrec.fit_ranker(model);
    END IF;
    PERFORM _pgrec.enqueue_learned_lists(model);
    EXIT WHEN clock_timestamp() >= deadline;
    PERFORM _pgrec.process_learned_lists(model, deadline);
  END LOOP;
END $$;

-- The ranker's part of a refresh, after the sync. It leaves the work to any other holder of the matrix lock, and
-- waits for the end of a resync, before which the stored likes are incomplete. Returns the remaining work.
CREATE FUNCTION _pgrec.refresh_rankers(model _pgrec.model, deadline timestamptz)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  poll_seconds constant float8 := 0.01;
BEGIN
  IF _pgrec.count_ranker_work(model) = 0 THEN
    RETURN 0;
  ELSIF NOT _pgrec.is_resyncing(model.id) AND _pgrec.lock_model(model.id, 'matrix', '-infinity') THEN
    PERFORM _pgrec.update_rankers(_pgrec.get_model(model.id), deadline);
  END IF;
  -- If time and work both remain, other connections have that work. Pausing keeps the caller's loop from spinning.
  IF _pgrec.count_ranker_work(model) > 0 AND clock_timestamp() < deadline THEN
    PERFORM pg_sleep(poll_seconds);
  END IF;
  RETURN _pgrec.count_ranker_work(model);
END $$;

-- Marks every dataset for training, after applying the backlog until the deadline. Returns whether all of it was.
CREATE FUNCTION _pgrec.request_training(model _pgrec.model, deadline timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  is_synced boolean;
BEGIN
  PERFORM _pgrec.require_read_committed(), _pgrec.lock_model(model.id, 'matrix');
  model := _pgrec.get_model(model.id);
  -- This waits for the batches that others have taken, so none of their lists is stored later than the new ones.
  PERFORM _pgrec.clear_list_queue(queued, signal_name)
  FROM _pgrec.list_queued_datasets(model, _pgrec.get_learned_signal_names()) queued,
       unnest(_pgrec.get_learned_signal_names()) signal_name;
  is_synced := _pgrec.sync_model(model, deadline, true);
  PERFORM _pgrec.sync_item_features(model, deadline);
  INSERT INTO pgrec.rankers (dataset_id, model_id, needs_fit)
  SELECT dataset.dataset_id, model.id, true FROM _pgrec.list_datasets(model) dataset
  ON CONFLICT (dataset_id) DO UPDATE SET needs_lists = true, needs_fit = true;
  RETURN is_synced;
END $$;

-- Trains in the caller's transaction. With tenants, each has its own weights, and their means are returned.
CREATE FUNCTION _pgrec.train_ranker(model _pgrec.model)
RETURNS TABLE (signal text, include_seen boolean, weight float8) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.request_training(model, 'infinity');
  model := _pgrec.get_model(model.id);
  PERFORM _pgrec.update_rankers(model, 'infinity');
  RETURN QUERY
  SELECT w.signal, w.include_seen, avg(w.weight)
  FROM _pgrec.list_datasets(model) dataset, _pgrec.list_ranker_weights(dataset) w
  GROUP BY w.signal, w.include_seen ORDER BY w.include_seen, _pgrec.get_signal_index(w.signal);
END $$;

-- The same as work for refresh_matrix, which any number of connections can share.
CREATE FUNCTION _pgrec.queue_training(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF _pgrec.request_training(model, clock_timestamp() + interval '200 ms') THEN
    PERFORM _pgrec.update_rankers(_pgrec.get_model(model.id), '-infinity');
  END IF;
END $$;
