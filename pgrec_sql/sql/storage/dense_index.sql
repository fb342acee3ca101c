-- The dense index: bitmaps for the items of a dataset that have at least min_like_count likers, and the cost estimates
-- by which a Jaccard query chooses between them and the inverted lists. All costs are in microseconds.

-- The cost of intersecting one candidate with a bitmap in memory, by testing a bit for each of its likers.
CREATE FUNCTION _pgrec.estimate_probe_cost(like_count int)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 3 + 0.07::float8 * like_count;

-- Chooses the parameters of a dataset's index. min_like_count is NULL if bitmaps would not pay.
CREATE FUNCTION _pgrec.plan_dense_index(dataset pgrec.datasets)
RETURNS pgrec.dense_indexes LANGUAGE plpgsql STABLE AS $$
DECLARE
  max_block_width constant int := 15360;  -- keeps a row below the size at which PostgreSQL compresses it
  max_bytes_per_like constant int := 16;
  min_speedup constant int := 3;  -- for the most liked item, over the inverted lists
  user_count constant int := dataset.last_user_id;
  block_count constant int := user_count / max_block_width + 1;
  max_bitmap_count constant bigint := max_bytes_per_like * dataset.like_count * 8 / user_count;
  like_counts constant int[] := ARRAY(
    SELECT n FROM (SELECT unnest(_pgrec.get_like_counts(dataset.dataset_id, 'item', NULL)) AS n) counts
    WHERE n > 0 ORDER BY n DESC);
  plan pgrec.dense_indexes;
BEGIN
  plan.dataset_id := dataset.dataset_id;
  plan.batch_number := dataset.batch_count;
  plan.like_count := dataset.like_count;
  plan.block_width := (user_count / block_count / 8 + 1) * 8;
  plan.bitmap_cost := 0.5 * block_count + user_count / 9000.0;
  -- A liker costs one fetch, and a step for each of their likes. Users with many likes are met more often.
  SELECT 3 + 0.08 * sum(n::float8 * n) / sum(n) INTO plan.liker_cost
  FROM (SELECT unnest(_pgrec.get_like_counts(dataset.dataset_id, 'user', NULL)) AS n) counts WHERE n > 0;

  SELECT min(n) INTO plan.min_like_count
  FROM unnest(like_counts) n
  WHERE _pgrec.estimate_probe_cost(n) > plan.bitmap_cost
    AND n > coalesce(like_counts[least(max_bitmap_count, cardinality(like_counts)) + 1], 0);
  plan.class_costs := ARRAY(
    SELECT coalesce(sum(cost) OVER (ORDER BY size_class DESC), 0)
    FROM generate_series(1, _pgrec.get_size_class(like_counts[1])) size_class LEFT JOIN (
      SELECT _pgrec.get_size_class(n) AS size_class,
             sum(CASE WHEN n >= plan.min_like_count THEN plan.bitmap_cost ELSE _pgrec.estimate_probe_cost(n) END)
      FROM unnest(like_counts) n GROUP BY 1) classes(size_class, cost) USING (size_class)
    ORDER BY size_class);
  -- A search that finds scores of 0.05 can skip the items with under a twentieth of the likers.
  IF min_speedup * plan.class_costs[_pgrec.get_size_class(like_counts[1] / 20)] > like_counts[1] * plan.liker_cost THEN
    plan.min_like_count := NULL;
  END IF;
  RETURN plan;
END $$;

-- Requires the sync lock.
CREATE FUNCTION _pgrec.clear_dense_index(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM pgrec.dense_indexes i WHERE i.dataset_id = model.dataset_id;
  DELETE FROM pgrec.item_bitmaps b WHERE b.dataset_id = model.dataset_id AND b.size_class > 0;
END $$;

-- Replaces the dataset's index by one with the parameters in `plan`. Requires the sync lock.
CREATE FUNCTION _pgrec.build_dense_index(model _pgrec.model, plan pgrec.dense_indexes)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.clear_dense_index(model);
  INSERT INTO pgrec.dense_indexes SELECT plan.*;
  -- In the order of item_bitmaps_by_size_class, so that a scan reads each page once.
  PERFORM _pgrec.insert_bitmaps(model.dataset_id, plan.block_width, array_agg(id::int), array_agg(like_count))
  FROM (SELECT * FROM unnest(_pgrec.get_like_counts(model.dataset_id, 'item', NULL)) WITH ORDINALITY c(like_count, id)
        WHERE like_count >= plan.min_like_count ORDER BY _pgrec.get_size_class(like_count), id) items;
END $$;

-- Whether a dataset with like_count likes needs a new plan. planned_like_count is NULL if it never had one. A stale
-- index is still exact: only its parameters and estimates no longer fit the data.
CREATE FUNCTION _pgrec.is_dense_index_stale(like_count bigint, planned_like_count bigint)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN abs(like_count - coalesce(planned_like_count, 0)) > greatest(planned_like_count / 4, 2000);

-- Rebuilds the dataset's index if it is stale and there is time before `deadline`. Commits never call this.
CREATE FUNCTION _pgrec.rebuild_stale_dense_index(model _pgrec.model, deadline timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  build_time_per_like constant interval := '1 microsecond';
  dataset pgrec.datasets;
BEGIN
  PERFORM FROM pgrec.datasets d LEFT JOIN pgrec.dense_indexes i USING (dataset_id)
  WHERE d.dataset_id = model.dataset_id AND _pgrec.is_dense_index_stale(d.like_count, i.like_count)
    AND clock_timestamp() + d.like_count * build_time_per_like < deadline;
  IF NOT FOUND OR NOT _pgrec.lock_model(model.id, 'sync', deadline) THEN
    RETURN;
  END IF;
  SELECT * INTO dataset FROM pgrec.datasets d WHERE d.dataset_id = model.dataset_id;
  IF dataset.like_count > 0 THEN
    PERFORM _pgrec.build_dense_index(model, _pgrec.plan_dense_index(dataset));
  ELSE
    PERFORM _pgrec.clear_dense_index(model);
  END IF;
END $$;

-- Does the same for each of the model's datasets.
CREATE FUNCTION _pgrec.rebuild_stale_dense_indexes(model _pgrec.model, deadline timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  FOR model.dataset_id IN
    SELECT d.dataset_id FROM pgrec.datasets d
    WHERE d.model_id = model.id AND _pgrec.is_dense_index_stale(
      d.like_count, (SELECT i.like_count FROM pgrec.dense_indexes i WHERE i.dataset_id = d.dataset_id))
  LOOP
    PERFORM _pgrec.rebuild_stale_dense_index(model, deadline);
  END LOOP;
END $$;

-- Applies a delta to the index, after the posting lists and the like counts. Requires the sync lock.
-- Invariant: an item has a bitmap if and only if it has min_like_count likers, and its blocks have its size class.
CREATE FUNCTION _pgrec.update_dense_index(model _pgrec.model, delta _pgrec.delta)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  target_dataset_id constant int := model.dataset_id;
  block_width int;
  min_like_count int;
  item record;
  updated_ids int[];
  updated_like_counts int[];
BEGIN
  SELECT i.block_width, i.min_like_count INTO block_width, min_like_count
  FROM pgrec.dense_indexes i WHERE i.dataset_id = target_dataset_id;
  IF min_like_count IS NULL THEN
    RETURN;
  END IF;
  FOR item IN
    SELECT id, like_count, like_count - step AS old_like_count
    FROM (SELECT c.item_id AS id, sum(c.step)::int AS step, (
            SELECT p.counts[_pgrec.get_like_count_index(c.item_id)] FROM pgrec.like_counts p
            WHERE p.dataset_id = target_dataset_id AND p.entity = 'item'
              AND p.page = _pgrec.get_like_count_page(c.item_id))
          FROM _pgrec.list_like_changes(delta.users) c
          GROUP BY c.item_id ORDER BY c.item_id) items(id, step, like_count)
    WHERE greatest(like_count, like_count - step) >= min_like_count
  LOOP
    IF item.like_count < min_like_count THEN
      DELETE FROM pgrec.item_bitmaps b WHERE b.item_id = item.id AND b.dataset_id = target_dataset_id;
    ELSIF item.old_like_count < min_like_count THEN
      PERFORM _pgrec.insert_bitmaps(target_dataset_id, block_width, ARRAY[item.id], ARRAY[item.like_count]);
    ELSE
      updated_ids := updated_ids || item.id;
      updated_like_counts := updated_like_counts || item.like_count;
      IF _pgrec.get_size_class(item.like_count) <> _pgrec.get_size_class(item.old_like_count) THEN
        UPDATE pgrec.item_bitmaps b SET size_class = _pgrec.get_size_class(item.like_count)
        WHERE b.item_id = item.id AND b.dataset_id = target_dataset_id;
      END IF;
    END IF;
  END LOOP;
  IF updated_ids IS NOT NULL THEN
    PERFORM _pgrec.update_bitmaps(target_dataset_id, block_width, updated_ids, updated_like_counts, delta);
  END IF;
END $$;

-- Returns the items whose stored bitmap violates that invariant, or differs from their posting list.
CREATE FUNCTION _pgrec.find_wrong_bitmaps(target_dataset_id int)
RETURNS SETOF int LANGUAGE plpgsql STABLE AS $$
DECLARE
  like_counts constant int[] := _pgrec.get_like_counts(target_dataset_id, 'item', NULL);
BEGIN
  RETURN QUERY
  SELECT id FROM pgrec.dense_indexes i, generate_series(1, cardinality(like_counts)) id, LATERAL (
    SELECT CASE WHEN like_counts[id] >= i.min_like_count
                THEN _pgrec.compute_bitmap(target_dataset_id, id, i.block_width) END AS blocks OFFSET 0) expected
  WHERE i.dataset_id = target_dataset_id AND i.min_like_count IS NOT NULL AND (
    SELECT coalesce(sum(bit_count(b.bits)), 0) <> CASE WHEN expected.blocks IS NULL THEN 0 ELSE like_counts[id] END
        OR bool_or(b.size_class <> _pgrec.get_size_class(like_counts[id]) OR b.bits <> expected.blocks[b.block]
                   OR expected.blocks[b.block] IS NULL AND bit_count(b.bits) > 0)
    FROM pgrec.item_bitmaps b WHERE b.item_id = id AND b.dataset_id = target_dataset_id);
END $$;
