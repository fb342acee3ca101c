-- The queue of lists to compute, by dataset and list kind: 'item' or 'user' for a matrix, or a learned list's kind.
-- A connection takes batches by deleting them, so one that is cancelled or crashes returns exactly what it had taken.

-- Queues `ids` in batches of about equal work. Requires the matrix lock, and an empty queue for this kind.
CREATE FUNCTION _pgrec.enqueue_lists(model _pgrec.model, list_kind text, entity pgrec.entity_type, ids int[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  work_per_batch constant int := 1000;
  like_counts constant int[] := _pgrec.get_like_counts(model.dataset_id, entity, NULL);
BEGIN
  INSERT INTO pgrec.list_queue (dataset_id, list_kind, number, ids)
  SELECT model.dataset_id, list_kind, number, array_agg(id)
  FROM (SELECT id, sum(_pgrec.estimate_list_work(like_counts[id])) OVER (ROWS UNBOUNDED PRECEDING) / work_per_batch
        FROM unnest(ids) id) numbered(id, number)
  GROUP BY number;
END $$;

-- Waits for the batches that other connections have taken, so none of their lists is written after the caller's.
CREATE FUNCTION _pgrec.clear_list_queue(model _pgrec.model, list_kind text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM pgrec.list_queue q WHERE q.dataset_id = model.dataset_id AND q.list_kind = clear_list_queue.list_kind;
END $$;

-- Removes up to batch_limit batches that no other connection has taken. Returns their ids, or NULL if there are none.
CREATE FUNCTION _pgrec.take_queued_ids(model _pgrec.model, list_kind text, batch_limit int)
RETURNS int[] LANGUAGE plpgsql AS $$
DECLARE
  taken_ids int[];
BEGIN
  WITH taken AS (
    DELETE FROM pgrec.list_queue q WHERE q.ctid = ANY (ARRAY(
      SELECT free.ctid FROM pgrec.list_queue free
      WHERE free.dataset_id = model.dataset_id AND free.list_kind = take_queued_ids.list_kind
      ORDER BY free.number LIMIT batch_limit FOR UPDATE SKIP LOCKED))
    RETURNING q.ids)
  SELECT array_agg(id) INTO taken_ids FROM taken, unnest(taken.ids) id;
  RETURN taken_ids;
END $$;

CREATE FUNCTION _pgrec.count_queued_lists(model _pgrec.model, list_kind text)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT coalesce(sum(cardinality(q.ids)), 0) FROM pgrec.list_queue q
          WHERE q.dataset_id = model.dataset_id AND q.list_kind = count_queued_lists.list_kind);
END $$;

-- Returns the model scoped to each of its datasets that has queued lists of any of list_kinds.
CREATE FUNCTION _pgrec.list_queued_datasets(model _pgrec.model, list_kinds text[])
RETURNS SETOF _pgrec.model LANGUAGE plpgsql STABLE AS $$
BEGIN
  FOR model.dataset_id, model.tenant_key IN
    SELECT d.dataset_id, d.tenant_key
    FROM (SELECT DISTINCT q.dataset_id FROM pgrec.list_queue q WHERE q.list_kind = ANY (list_kinds)) queued, LATERAL (
      SELECT * FROM pgrec.datasets d WHERE d.dataset_id = queued.dataset_id OFFSET 0) d
    WHERE d.model_id = model.id ORDER BY d.dataset_id
  LOOP
    RETURN NEXT model;
  END LOOP;
END $$;
