-- Prepares a temporary dataset to serve the held-out users. Only the lists of their seeds are computed.
-- Callers raise SQLSTATE 'PR000' and catch it, which rolls the dataset back.

-- Returns the model scoped to a temporary dataset of these rows, with no filter that reads the application's tables.
CREATE FUNCTION _pgrec.load_training_copy(model _pgrec.model, training _pgrec.user_rows[])
RETURNS _pgrec.model LANGUAGE plpgsql AS $$
BEGIN
  model := _pgrec.load_temporary_dataset(model, training);
  PERFORM _pgrec.sync_dataset_features(model);
  model.available_items := NULL;
  model.group_column := NULL;
  model.max_per_group := NULL;
  model.boost_column := NULL;
  model.min_item_users := 1;
  RETURN model;
END $$;

CREATE FUNCTION _pgrec.get_training_vector(model _pgrec.model, user_key text)
RETURNS _pgrec.user_vector LANGUAGE sql STABLE PARALLEL SAFE
RETURN _pgrec.get_stored_user_vector(
  (model).dataset_id, (_pgrec.encode_keys((model).dataset_id, 'user', ARRAY[user_key], NULL))[1]);

-- Returns the number of parallel tasks for the lists of these users. Few users do not repay starting the workers.
CREATE FUNCTION _pgrec.count_user_tasks(held_out _pgrec.user_rows[])
RETURNS int LANGUAGE sql STABLE
RETURN least(1 + cardinality(held_out) / 100, 4 * current_setting('max_parallel_workers_per_gather')::int + 1,
             _pgrec.get_max_task_count());

-- Returns the set of items whose lists of this signal the users' profiles read.
CREATE FUNCTION _pgrec.list_held_out_seeds(model _pgrec.model, held_out _pgrec.user_rows[], signal_name text)
RETURNS int[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  max_seeds constant int := (SELECT s.max_seeds FROM _pgrec.list_signals() s WHERE s.name = signal_name);
BEGIN
  RETURN _pgrec.to_set(ARRAY(
    SELECT unnest((_pgrec.select_seeds(vector, _pgrec.find_positive_items(model, vector), max_seeds)).item_ids
                  || (vector).disliked_ids)
    FROM (SELECT _pgrec.get_training_vector(model, h.user_key) AS vector FROM unnest(held_out) h OFFSET 0) users));
END $$;

-- Returns the similarity lists of the users' seeds, indexed by item id. They stay in memory, because tune would
-- otherwise leave a matrix of dead rows for each trial.
CREATE FUNCTION _pgrec.compute_seed_matrix(model _pgrec.model, held_out _pgrec.user_rows[], threshold float8, k int)
RETURNS _pgrec.scored_list[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  matrix _pgrec.scored_list[] :=
    array_fill(ROW(NULL, NULL, NULL)::_pgrec.scored_list, ARRAY[_pgrec.get_last_id(model.dataset_id, 'item')]);
  list _pgrec.scored_list;
BEGIN
  FOR list IN
    SELECT * FROM _pgrec.compute_lists(_pgrec.build_neighbour_query(model, 'item', threshold, k),
                                       _pgrec.list_held_out_seeds(model, held_out, 'similarity'),
                                       _pgrec.compute_key_ranks(model.dataset_id, 'item'))
  LOOP
    matrix[list.id] := list;
  END LOOP;
  RETURN matrix;
END $$;

-- Gives the copy these weights, and the learned lists that they need.
CREATE FUNCTION _pgrec.set_copy_weights(model _pgrec.model, held_out _pgrec.user_rows[], weights _pgrec.signal_weights)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  key_ranks constant int[] := _pgrec.compute_key_ranks(model.dataset_id, 'item');
BEGIN
  PERFORM _pgrec.store_weights(model, weights);
  PERFORM _pgrec.update_learned_lists(model, signal_name, _pgrec.list_held_out_seeds(model, held_out, signal_name),
                                      key_ranks)
  FROM unnest(_pgrec.list_learned_signals(model, false)) signal_name;
END $$;
