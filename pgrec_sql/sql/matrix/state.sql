-- The bookkeeping of the matrices. pgrec.matrix_settings has a row for each matrix that a model has ever built, and
-- pgrec.matrices has that matrix's progress in each dataset. A dataset with no row there needs all of its lists.

-- Returns the item matrix's parameters, or the defaults before the first rebuild.
CREATE FUNCTION _pgrec.get_matrix_parameters(dataset_id int, OUT threshold float8, OUT k int)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  SELECT s.threshold, s.k INTO threshold, k FROM pgrec.matrix_settings s
  WHERE s.entity = 'item' AND s.model_id = coalesce(
    (SELECT d.model_id FROM pgrec.datasets d WHERE d.dataset_id = get_matrix_parameters.dataset_id), dataset_id);
  IF NOT FOUND THEN
    threshold := 0;
    k := 100;
  END IF;
END $$;

-- Returns the model's datasets, without evaluation's temporary copies.
CREATE FUNCTION _pgrec.list_dataset_ids(model _pgrec.model)
RETURNS int[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(SELECT d.dataset_id FROM pgrec.datasets d WHERE d.model_id = model.id AND d.dataset_id > 0);
END $$;

-- Returns the model's matrices that have work other than queued lists, least recently refreshed first. An idle tenant
-- costs one index lookup.
CREATE FUNCTION _pgrec.list_stale_matrices(model _pgrec.model)
RETURNS SETOF pgrec.matrices LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY
  SELECT d.dataset_id, s.entity, coalesce(m.batch_number, 0), coalesce(m.all_outdated, true),
         coalesce(m.unpropagated_ids, '{}'), m.new_liker_ids, coalesce(m.outdated_ids, '{}'), m.refreshed_at
  FROM pgrec.matrix_settings s
  JOIN pgrec.datasets d ON d.model_id = s.model_id AND d.dataset_id > 0
  LEFT JOIN LATERAL (
    SELECT * FROM pgrec.matrices m WHERE m.dataset_id = d.dataset_id AND m.entity = s.entity OFFSET 0) m ON true
  WHERE s.model_id = model.id AND (m.all_outdated IS NOT false OR m.batch_number <> d.batch_count
                                   OR cardinality(m.unpropagated_ids) + cardinality(m.outdated_ids) > 0)
  ORDER BY m.refreshed_at NULLS FIRST, d.dataset_id, s.entity;
END $$;

CREATE FUNCTION _pgrec.save_matrix(matrix pgrec.matrices)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  matrix.refreshed_at := clock_timestamp();
  IF matrix.unpropagated_ids = '{}' THEN
    matrix.new_liker_ids := NULL;
  END IF;
  DELETE FROM pgrec.matrices m WHERE m.dataset_id = matrix.dataset_id AND m.entity = matrix.entity;
  INSERT INTO pgrec.matrices SELECT matrix.*;
END $$;

-- Marks every list of one of the model's matrices, or of both, as outdated. Requires the matrix lock.
CREATE FUNCTION _pgrec.invalidate_matrices(model _pgrec.model, target_entity pgrec.entity_type DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  dataset_ids constant int[] := _pgrec.list_dataset_ids(model);
BEGIN
  UPDATE pgrec.matrices m SET all_outdated = true
  WHERE m.dataset_id = ANY (dataset_ids) AND m.entity = coalesce(target_entity, m.entity);
END $$;

-- Estimates how many lists of one of the model's matrices, or of both, are known to be outdated.
CREATE FUNCTION _pgrec.count_stale_lists(model _pgrec.model, target_entity pgrec.entity_type DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
  list_kinds constant text[] := CASE WHEN target_entity IS NULL THEN '{item,user}' ELSE ARRAY[target_entity::text] END;
BEGIN
  RETURN (
    SELECT coalesce(sum(least(list_count, greatest(_pgrec.get_last_id(dataset_id, entity), 1))), 0)
    FROM (SELECT dataset_id, entity, sum(list_count) AS list_count
          FROM (SELECT m.dataset_id, m.entity, coalesce(cardinality(_pgrec.union_sets(
                         m.unpropagated_ids || m.outdated_ids, _pgrec.find_changed_ids(model.metric, m, d.batch_count))
                       ), d.last_item_id + d.last_user_id + 1) AS list_count
                FROM _pgrec.list_stale_matrices(model) m JOIN pgrec.datasets d USING (dataset_id)
                WHERE m.entity::text = ANY (list_kinds)
                UNION ALL
                SELECT d.dataset_id, list_kind::pgrec.entity_type, _pgrec.count_queued_lists(d, list_kind)
                FROM _pgrec.list_queued_datasets(model, list_kinds) d, unnest(list_kinds) list_kind) parts
          GROUP BY dataset_id, entity) matrices);
END $$;

-- Describes one of the model's matrices, over all datasets. All columns are NULL if it was never built.
CREATE FUNCTION _pgrec.get_matrix_status(
  model _pgrec.model, entity pgrec.entity_type,
  OUT threshold float8, OUT k int, OUT pair_count bigint, OUT stale_list_count bigint)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  SELECT s.threshold, s.k INTO threshold, k
  FROM pgrec.matrix_settings s WHERE s.model_id = model.id AND s.entity = get_matrix_status.entity;
  IF FOUND THEN
    pair_count := _pgrec.count_pairs(_pgrec.list_dataset_ids(model), entity);
    stale_list_count := _pgrec.count_stale_lists(model, entity);
  END IF;
END $$;
