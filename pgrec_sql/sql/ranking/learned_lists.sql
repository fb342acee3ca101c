-- Computes, stores and renews the lists of the 'affinity' and 'sequence' signals, through the list queue.

CREATE FUNCTION _pgrec.get_learned_signal_names()
RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY['affinity', 'sequence'];

-- Returns the learned signals that have a weight or, with include_unused, that could get one.
CREATE FUNCTION _pgrec.list_learned_signals(model _pgrec.model, include_unused boolean)
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  weights constant _pgrec.signal_weights := _pgrec.get_signal_weights(model);
BEGIN
  RETURN ARRAY(SELECT s.name FROM _pgrec.list_signals() s
               WHERE s.name = ANY (_pgrec.get_learned_signal_names()) AND _pgrec.is_signal_available(model, s.name)
                 AND (include_unused OR _pgrec.is_signal_used(weights, s.signal_index)));
END $$;

-- Replaces the lists of item_ids. An item that nobody likes has none.
CREATE FUNCTION _pgrec.update_learned_lists(model _pgrec.model, signal_name text, item_ids int[], key_ranks int[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  reference_time constant float8 := _pgrec.get_trend_time(model);
  like_counts constant int[] := _pgrec.get_like_counts(model.dataset_id, 'item', NULL);
  query _pgrec.neighbour_query := _pgrec.build_neighbour_query(model, 'item', 0, NULL);
  lists _pgrec.scored_list[];
BEGIN
  query.metric := signal_name;
  lists := ARRAY(SELECT list FROM _pgrec.dispatch_lists(model, query, item_ids, key_ranks) list);
  DELETE FROM pgrec.learned_lists l
  WHERE l.item_id = ANY (item_ids) AND l.dataset_id = model.dataset_id AND l.signal = signal_name;
  INSERT INTO pgrec.learned_lists (item_id, dataset_id, signal, reference_time, like_count, neighbour_ids, scores)
  SELECT list.id, model.dataset_id, signal_name, reference_time, coalesce(like_counts[list.id], 0),
         list.neighbour_ids, list.scores
  FROM unnest(lists) list;
END $$;

-- Sets the weights (NULL: the defaults), and deletes the lists that they do not use, which nothing would renew.
CREATE FUNCTION _pgrec.store_weights(model _pgrec.model, weights _pgrec.signal_weights)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO pgrec.rankers (dataset_id, model_id, trained_at, like_count, unseen_weights, seen_weights)
  SELECT model.dataset_id, model.id, clock_timestamp(), coalesce(sum(d.like_count), 0),
         _pgrec.omit_unavailable_weights(model, weights.unseen), _pgrec.omit_unavailable_weights(model, weights.seen)
  FROM pgrec.datasets d WHERE d.dataset_id = model.dataset_id
  ON CONFLICT (dataset_id) DO UPDATE
  SET (needs_fit, trained_at, like_count, unseen_weights, seen_weights)
    = (false, excluded.trained_at, excluded.like_count, excluded.unseen_weights, excluded.seen_weights);
  PERFORM _pgrec.delete_other_learned_lists(model, _pgrec.list_learned_signals(model, false));
END $$;

CREATE FUNCTION _pgrec.delete_other_learned_lists(model _pgrec.model, kept_signals text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  item_ids constant int[] := _pgrec.list_ids(model.dataset_id, 'item');
BEGIN
  DELETE FROM pgrec.learned_lists l
  WHERE l.item_id = ANY (item_ids) AND l.dataset_id = model.dataset_id AND l.signal <> ALL (kept_signals);
END $$;

-- Returns those of changed_ids whose list is missing, was computed before min_time (NULL: no limit), or whose like
-- count has grown enough to renew it.
CREATE FUNCTION _pgrec.find_outdated_lists(model _pgrec.model, signal_name text, changed_ids int[], min_time float8)
RETURNS int[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  max_growth constant float8 := 1.1;
  like_counts constant int[] := _pgrec.get_like_counts(model.dataset_id, 'item', NULL);
BEGIN
  RETURN _pgrec.subtract_set(changed_ids, ARRAY(
    SELECT l.item_id FROM pgrec.learned_lists l
    WHERE l.item_id = ANY (changed_ids) AND l.dataset_id = model.dataset_id AND l.signal = signal_name
      AND like_counts[l.item_id] <= max_growth * l.like_count AND (l.reference_time < min_time) IS NOT TRUE));
END $$;

-- Queues the lists that the unread applied batches have outdated. An item that lost a like is always
-- renewed, so that no list keeps an erased user's history. Needs the matrix lock, and no learned list in the queue.
CREATE FUNCTION _pgrec.enqueue_learned_lists(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  ranker constant pgrec.rankers := (SELECT r FROM pgrec.rankers r WHERE r.dataset_id = model.dataset_id);
  signal_names constant text[] := _pgrec.list_learned_signals(model, ranker.needs_fit);
  -- A popular item grows slowly, and its list would lack the items that have started trending since.
  min_time constant float8 := _pgrec.get_trend_time(model) - _pgrec.get_half_life('short');
  changes record;
BEGIN
  IF signal_names <> '{}' THEN
    PERFORM _pgrec.sync_replicas(model);
  END IF;
  WITH unread AS (
    SELECT * FROM pgrec.applied_batches b WHERE b.dataset_id = model.dataset_id AND b.batch_number > ranker.batch_number
  )
  SELECT d.batch_count,
         ranker.needs_lists OR (SELECT count(*) FROM unread) <> d.batch_count - ranker.batch_number AS is_all_outdated,
         _pgrec.to_set(ARRAY(SELECT unnest(liked_item_ids) FROM unread)) AS changed_ids,
         _pgrec.to_set(ARRAY(SELECT item_id FROM unread, unnest(liked_item_ids, new_liker_ids) change(item_id, user_id)
                              WHERE user_id IS NULL)) AS unliked_ids
  INTO changes FROM pgrec.datasets d WHERE d.dataset_id = model.dataset_id;

  IF changes.is_all_outdated THEN
    PERFORM _pgrec.delete_other_learned_lists(model, signal_names);
  END IF;
  PERFORM _pgrec.enqueue_lists(model, signal_name, 'item', CASE
    WHEN changes.is_all_outdated THEN _pgrec.list_ids(model.dataset_id, 'item')
    ELSE _pgrec.union_sets(changes.unliked_ids,
                           _pgrec.find_outdated_lists(model, signal_name, changes.changed_ids, min_time)) END)
  FROM unnest(signal_names) signal_name;
  UPDATE pgrec.rankers r SET batch_number = coalesce(changes.batch_count, 0), needs_lists = false
  WHERE r.dataset_id = model.dataset_id;
END $$;

CREATE FUNCTION _pgrec.count_queued_learned_lists(model _pgrec.model)
RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT sum(_pgrec.count_queued_lists(model, signal_name))::bigint
  FROM unnest(_pgrec.get_learned_signal_names()) signal_name
$$;

-- Returns the items whose lists a refresh should have renewed or deleted. Returns none while renewals are pending.
CREATE FUNCTION _pgrec.find_wrong_learned_lists(model _pgrec.model)
RETURNS SETOF int LANGUAGE plpgsql STABLE AS $$
DECLARE
  like_counts constant int[] := _pgrec.get_like_counts(model.dataset_id, 'item', NULL);
  item_ids constant int[] := _pgrec.list_ids(model.dataset_id, 'item');
BEGIN
  IF _pgrec.count_queued_learned_lists(model) = 0 AND EXISTS (
    SELECT FROM pgrec.rankers r JOIN pgrec.datasets d USING (dataset_id)
    WHERE dataset_id = model.dataset_id AND r.batch_number = d.batch_count AND NOT r.needs_lists)
  THEN
    RETURN QUERY
    SELECT id FROM unnest(_pgrec.list_learned_signals(model, false)) signal_name,
                   unnest(_pgrec.find_outdated_lists(model, signal_name, item_ids, NULL)) id
    WHERE like_counts[id] > 0
    UNION
    SELECT l.item_id FROM pgrec.learned_lists l
    WHERE l.item_id = ANY (item_ids) AND l.dataset_id = model.dataset_id AND l.like_count > like_counts[l.item_id];
  END IF;
END $$;

-- Computes the dataset's queued lists that no other connection has taken: one batch, and more until the deadline.
-- Returns whether it took any.
CREATE FUNCTION _pgrec.process_learned_lists(model _pgrec.model, deadline timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  max_batch_count constant int := 128;
  batch_count int;
  signal_name text;
  item_ids int[];
  key_ranks int[];
  started_at timestamptz;
BEGIN
  FOREACH signal_name IN ARRAY _pgrec.get_learned_signal_names() LOOP
    batch_count := CASE WHEN deadline = 'infinity' THEN max_batch_count ELSE 1 END;
    WHILE key_ranks IS NULL OR clock_timestamp() < deadline LOOP
      item_ids := _pgrec.take_queued_ids(model, signal_name, batch_count);
      EXIT WHEN item_ids IS NULL;
      key_ranks := coalesce(key_ranks, _pgrec.compute_key_ranks(model.dataset_id, 'item'));
      started_at := clock_timestamp();
      PERFORM _pgrec.update_learned_lists(model, signal_name, item_ids, key_ranks);
      batch_count := _pgrec.compute_next_batch_size(batch_count, started_at, deadline, max_batch_count);
    END LOOP;
  END LOOP;
  RETURN key_ranks IS NOT NULL;
END $$;
