-- Computes and stores the queued lists of the matrices.

-- Returns the list that a rebuild would store for own_id, or NULL if it has none, without ranking every key. The kernel
-- is asked for extra neighbours instead, and only their keys break the ties.
CREATE FUNCTION _pgrec.compute_single_list(query _pgrec.neighbour_query, own_id int, like_counts int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  max_length constant int := query.max_results;
  list _pgrec.scored_list;
  ids int[];
  scores float8[];
  tied_ids int[];
  ranks int[];
BEGIN
  query.max_results := 2 * max_length + 16;
  list := _pgrec.find_neighbours(query, own_id, like_counts, NULL, NULL);
  IF list.id IS NULL THEN
    RETURN NULL;
  ELSIF list.scores[query.max_results] = list.scores[max_length + 1] THEN  -- ties may have been cut off
    query.threshold := greatest(query.threshold, list.scores[query.max_results] * (1 - 1e-9));
    query.max_results := NULL;
    list := _pgrec.find_neighbours(query, own_id, like_counts, NULL, NULL);
  END IF;
  ids := list.neighbour_ids;
  scores := list.scores;
  tied_ids := ARRAY(
    SELECT ids[n] FROM generate_subscripts(scores, 1) n
    WHERE scores[n] IN (scores[n - 1], scores[n + 1]) AND (scores[n] < scores[max_length + 1]) IS NOT true);
  IF tied_ids <> '{}' THEN
    ranks := _pgrec.compute_key_ranks(query.dataset_id, query.entity, tied_ids);
    list.neighbour_ids := ARRAY(SELECT id FROM unnest(ids, scores) e(id, score) ORDER BY score DESC, ranks[id]);
  END IF;
  RETURN _pgrec.remove_own_id(list, max_length);
END $$;

-- Computes one dataset's queued lists until the deadline, but at least one batch. Returns whether it took any.
CREATE FUNCTION _pgrec.process_list_queue(model _pgrec.model, entity pgrec.entity_type, deadline timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  max_batch_limit constant int := 1024;
  keys_per_list constant int := 500;  -- ranking this many keys takes as long as computing one list
  notice_interval constant interval := '5 seconds';
  list_count constant int := _pgrec.get_last_id(model.dataset_id, entity);
  batch_limit int := CASE WHEN deadline = 'infinity' THEN max_batch_limit ELSE 1 END;
  notified_at timestamptz := clock_timestamp();
  started_at timestamptz;
  ids int[];
  ranks int[];
  like_counts int[];
  settings pgrec.matrix_settings;
  query _pgrec.neighbour_query;
  lists _pgrec.scored_list[];
BEGIN
  LOOP
    ids := _pgrec.take_queued_ids(model, entity::text, batch_limit);
    EXIT WHEN ids IS NULL;
    -- The parameters are read after taking the batch, because whoever changes them queues every list again.
    SELECT * INTO settings FROM pgrec.matrix_settings s
    WHERE s.model_id = model.id AND s.entity = process_list_queue.entity;
    query := _pgrec.build_neighbour_query(model, entity, settings.threshold, _pgrec.add_reserve_entries(settings.k));
    IF ranks IS NULL AND cardinality(ids) >= list_count / keys_per_list THEN
      ranks := _pgrec.compute_key_ranks(model.dataset_id, entity);
    END IF;
    started_at := clock_timestamp();
    IF ranks IS NULL THEN
      like_counts := _pgrec.get_like_counts(model.dataset_id, entity, NULL);
      lists := ARRAY(SELECT l FROM unnest(ids) own_id, _pgrec.compute_single_list(query, own_id, like_counts) l
                     WHERE l.id IS NOT NULL);
    ELSIF _pgrec.uses_ratings(query.metric) AND entity = 'item' AND settings.k IS NOT NULL
          AND cardinality(ids) = list_count AND _pgrec.find_max(ids) = list_count THEN
      lists := _pgrec.compute_symmetric_lists(model, query, ids, ranks);
    ELSE
      lists := ARRAY(SELECT l FROM _pgrec.dispatch_lists(model, query, ids, ranks) l);
    END IF;
    PERFORM _pgrec.replace_lists(model.dataset_id, entity, settings.k, ids, lists);

    EXIT WHEN clock_timestamp() >= deadline;
    batch_limit := _pgrec.compute_next_batch_size(batch_limit, started_at, deadline, max_batch_limit);
    IF clock_timestamp() > notified_at + notice_interval AND _pgrec.count_queued_lists(model, entity::text) > 0 THEN
      RAISE NOTICE '% matrix: % of % lists left', entity, _pgrec.count_queued_lists(model, entity::text), list_count;
      notified_at := clock_timestamp();
    END IF;
  END LOOP;
  RETURN started_at IS NOT NULL;
END $$;

-- Does the same for both matrices of all the model's datasets.
CREATE FUNCTION _pgrec.process_list_queues(model _pgrec.model, deadline timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  entity pgrec.entity_type;
  scoped_model _pgrec.model;
  has_worked boolean := false;
BEGIN
  FOREACH entity IN ARRAY enum_range(entity) LOOP
    FOR scoped_model IN SELECT * FROM _pgrec.list_queued_datasets(model, ARRAY[entity::text]) LOOP
      has_worked := _pgrec.process_list_queue(scoped_model, entity, deadline) OR has_worked;
      IF has_worked AND clock_timestamp() >= deadline THEN
        RETURN true;
      END IF;
    END LOOP;
  END LOOP;
  RETURN has_worked;
END $$;
