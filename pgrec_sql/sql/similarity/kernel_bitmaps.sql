-- Jaccard between items by bitmap intersection (see storage/bitmaps.sql).

-- The queried item's bitmap with the delta applied, and what the delta changes in its intersections with stored rows.
CREATE TYPE _pgrec.bitmap_operand AS (
  blocks varbit[],
  block_width int,
  changed_ids int[],  -- the items whose likers the delta changes
  shared_changes int[],  -- by item id: the change in its likers that are in `blocks`,
  unshared_changes int[]  -- and in its other likers
);

CREATE FUNCTION _pgrec.load_bitmap_operand(dense_index pgrec.dense_indexes, own_id int, delta _pgrec.delta)
RETURNS _pgrec.bitmap_operand LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  block_width constant int := dense_index.block_width;
  blocks varbit[] := coalesce(_pgrec.load_bitmap(dense_index.dataset_id, own_id),
                              _pgrec.compute_bitmap(dense_index.dataset_id, own_id, block_width));
  changed_ids int[] := '{}';
  shared_changes int[];
  unshared_changes int[];
  change record;
BEGIN
  IF delta.users IS NOT NULL THEN
    -- The queried item's changes come first, because the others are classified by its updated bitmap.
    FOR change IN SELECT * FROM _pgrec.list_like_changes(delta.users) c ORDER BY c.item_id <> own_id LOOP
      changed_ids := changed_ids || change.item_id;
      IF change.item_id = own_id THEN
        blocks := _pgrec.set_user_bits(blocks, block_width, ARRAY[change.user_id], (change.step > 0)::int);
      END IF;
      IF _pgrec.get_user_bit(blocks, block_width, change.user_id) = 1 THEN
        shared_changes[change.item_id] := coalesce(shared_changes[change.item_id], 0) + change.step;
      ELSE
        unshared_changes[change.item_id] := coalesce(unshared_changes[change.item_id], 0) + change.step;
      END IF;
    END LOOP;
  END IF;
  RETURN ROW(blocks, block_width, _pgrec.to_set(changed_ids), shared_changes, unshared_changes)::_pgrec.bitmap_operand;
END $$;

-- Adds items that have no bitmap to the list `best`. It counts each one's likers that are not in the operand, and stops
-- once they are too many for the item to enter a list.
CREATE FUNCTION _pgrec.add_unindexed_items(
  query _pgrec.neighbour_query, best _pgrec.scored_list, operand _pgrec.bitmap_operand, item_ids int[],
  like_counts int[], ranks int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  like_count constant int := like_counts[best.id];
  min_score constant float8 := greatest(query.threshold, best.scores[query.max_results], 0);
  unshared_changes constant int[] := operand.unshared_changes;
  user_bits constant varbit :=
    _pgrec.join_blocks(operand.blocks, operand.block_width, _pgrec.get_last_id(query.dataset_id, 'user'));
BEGIN
  RETURN _pgrec.add_jaccard_candidates(query, best, item_ids, ARRAY(
    SELECT max_size - (
      SELECT count(*)::int FROM (
        SELECT FROM (SELECT unnest(l.likers) AS user_id
                     FROM _pgrec.scan_item_likers(query.dataset_id, ARRAY[id], NULL, NULL) l) likers
        WHERE get_bit(user_bits, user_id) = 0 LIMIT greatest(max_size - min_size + 1, 0)) unshared)
    FROM (SELECT id, coalesce(like_counts[id], 0) - coalesce(unshared_changes[id], 0) AS max_size,
                 ceil((like_count + coalesce(like_counts[id], 0)) * _pgrec.compute_required_share(
                   greatest(min_score, least(query.score_cutoffs[best.id], query.score_cutoffs[id]))))::int AS min_size
          FROM (SELECT unnest(item_ids) AS id) items OFFSET 0) bounds
  ), like_counts, ranks);
END $$;

-- Adds the given items to the list `best`.
CREATE FUNCTION _pgrec.add_items_by_id(
  query _pgrec.neighbour_query, best _pgrec.scored_list, operand _pgrec.bitmap_operand, item_ids int[],
  like_counts int[], ranks int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_hashagg = off AS $$
DECLARE
  blocks constant varbit[] := operand.blocks;
  shared_changes constant int[] := operand.shared_changes;
  like_count constant int := like_counts[best.id];
  own_cutoff constant float8 := query.score_cutoffs[best.id];
  indexed record;
BEGIN
  IF own_cutoff IS NOT NULL THEN
    item_ids := ARRAY(
      SELECT id FROM (SELECT unnest(item_ids) AS id) items
      WHERE _pgrec.can_reach_score(like_count, like_counts[id], least(own_cutoff, query.score_cutoffs[id])));
  END IF;
  SELECT array_agg(id) AS ids, array_agg(coalesce(size, 0) + coalesce(shared_changes[id], 0)) AS sizes INTO indexed
  FROM (SELECT id, sum(size)::int AS size
        FROM (SELECT b.item_id AS id, bit_count(b.bits & blocks[b.block])::int AS size FROM pgrec.item_bitmaps b
              WHERE b.item_id = ANY (item_ids) AND b.dataset_id = query.dataset_id
              ORDER BY b.item_id OFFSET 0) block_intersections
        GROUP BY id) intersections;
  best := _pgrec.add_jaccard_candidates(query, best, indexed.ids, indexed.sizes, like_counts, ranks);
  item_ids := _pgrec.subtract_set(item_ids, coalesce(indexed.ids, '{}'));
  IF item_ids = '{}' THEN
    RETURN best;
  END IF;
  RETURN _pgrec.add_unindexed_items(query, best, operand, item_ids, like_counts, ranks);
END $$;

-- Adds the unchanged, indexed items in some ranges of size classes to the list `best`.
CREATE FUNCTION _pgrec.add_size_classes(
  query _pgrec.neighbour_query, best _pgrec.scored_list, operand _pgrec.bitmap_operand, first_classes int[],
  last_classes int[], like_counts int[], ranks int[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_hashagg = off AS $$
DECLARE
  blocks constant varbit[] := operand.blocks;
  like_count constant int := like_counts[best.id];
  own_cutoff constant float8 := query.score_cutoffs[best.id];
  required_share constant float8 :=
    _pgrec.compute_required_share(greatest(query.threshold, best.scores[query.max_results], 1e-9));
  likers_elsewhere int[];  -- by block: the queried item's likers in other blocks
  candidates record;
BEGIN
  FOR block IN array_lower(blocks, 1) .. array_upper(blocks, 1) LOOP
    likers_elsewhere[block] := like_count - bit_count(blocks[block]);
  END LOOP;
  SELECT array_agg(id) AS ids, array_agg(size) AS sizes INTO candidates
  FROM unnest(first_classes, last_classes) classes(first, last), LATERAL (
    SELECT id, sum(size)::int AS size
    FROM (SELECT b.size_class, b.item_id AS id, b.block, bit_count(b.bits & blocks[b.block])::int AS size
          FROM pgrec.item_bitmaps b
          WHERE b.dataset_id = query.dataset_id AND b.size_class BETWEEN classes.first AND classes.last
            AND b.size_class > 0 AND (own_cutoff IS NULL OR _pgrec.can_reach_score(
              like_count, like_counts[b.item_id], least(own_cutoff, query.score_cutoffs[b.item_id])))
          ORDER BY b.size_class, b.item_id OFFSET 0) block_intersections
    -- If this fails for one block, the whole intersection is too small. Most rows never reach the aggregate.
    WHERE CASE WHEN own_cutoff IS NULL
               THEN size + likers_elsewhere[block] >= required_share * (like_count + like_counts[id])
               ELSE _pgrec.compute_jaccard(size + likers_elsewhere[block], like_count, like_counts[id])
                    >= least(own_cutoff, query.score_cutoffs[id]) END
    GROUP BY size_class, id OFFSET 0) intersections
  WHERE size >= required_share * (like_count + like_counts[id])
    AND NOT _pgrec.sorted_set_contains(operand.changed_ids, id);
  RETURN _pgrec.add_jaccard_candidates(query, best, candidates.ids, candidates.sizes, like_counts, ranks);
END $$;

-- The estimated microseconds to intersect one bitmap with each item of a range of size classes.
CREATE FUNCTION _pgrec.estimate_class_range_cost(class_costs float8[], first_class int, last_class int)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(class_costs[greatest(first_class, 1)], 0) - coalesce(class_costs[last_class + 1], 0);

-- The same for one list by the merge or the sort kernel. Merging, which is for few likers, costs more for each.
CREATE FUNCTION _pgrec.estimate_inverted_list_cost(like_count int, liker_cost float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN liker_cost * (like_count + least(0.75::float8 * like_count, 16));

-- Whether the bitmaps are likely to be faster than the inverted lists.
CREATE FUNCTION _pgrec.are_bitmaps_faster(
  query _pgrec.neighbour_query, own_id int, dense_index pgrec.dense_indexes, like_counts int[])
RETURNS boolean LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  typical_class_radius constant int := 17;  -- like counts within a factor of 8
  among_speedup constant int := 4;  -- of the inverted lists, when few of their elements are candidates
  own_class constant int := _pgrec.get_size_class(like_counts[own_id]);
  list_cost constant float8 := _pgrec.estimate_inverted_list_cost(like_counts[own_id], dense_index.liker_cost);
  bitmap_cost constant float8 := dense_index.bitmap_cost;
BEGIN
  IF query.among IS NULL THEN
    RETURN list_cost > _pgrec.estimate_class_range_cost(
      dense_index.class_costs, own_class - typical_class_radius, own_class + typical_class_radius);
  ELSIF list_cost / among_speedup > cardinality(query.among) * bitmap_cost THEN
    RETURN true;
  END IF;
  RETURN list_cost / among_speedup > (
    SELECT sum(least(bitmap_cost, _pgrec.estimate_probe_cost(like_counts[id])))
    FROM (SELECT unnest(query.among) AS id) candidates);
END $$;

-- A score is at most the smaller like count over the larger. So the search starts at the item's own size class and
-- extends in rounds, while the list's last score bounds the like counts that can still enter it.
-- Returns NULL if the rest of the search would cost more than max_cost microseconds.
CREATE FUNCTION _pgrec.find_jaccard_by_bitmaps(
  query _pgrec.neighbour_query, own_id int, dense_index pgrec.dense_indexes, max_cost float8,
  like_counts int[], ranks int[], delta _pgrec.delta)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  radius_growth constant int := 4;
  like_count constant int := like_counts[own_id];
  own_class constant int := _pgrec.get_size_class(like_count);
  operand constant _pgrec.bitmap_operand := _pgrec.load_bitmap_operand(dense_index, own_id, delta);
  changed_ids constant int[] := operand.changed_ids;
  -- In size classes. Without a limit on the results, no round can narrow the next, so one covers every class.
  radius int := CASE WHEN query.max_results IS NULL THEN _pgrec.get_size_class(2147483647) ELSE 1 END;
  first_scanned int := own_class + 1;  -- the classes scanned so far
  last_scanned int := own_class;
  first_class int;
  last_class int;
  min_score float8;
  min_like_count int;
  max_like_count int;
  best _pgrec.scored_list := ROW(own_id, NULL, NULL)::_pgrec.scored_list;
BEGIN
  IF query.among IS NOT NULL OR changed_ids <> '{}' THEN
    best := _pgrec.add_items_by_id(query, best, operand, coalesce(query.among, changed_ids), like_counts, ranks);
  END IF;
  IF query.among IS NOT NULL THEN
    RETURN best;
  END IF;

  LOOP
    min_score := least(greatest(query.threshold, best.scores[query.max_results], 1e-9), 1);
    min_like_count := _pgrec.compute_min_intersection(min_score, like_count, query.min_support);
    max_like_count := least(like_count / min_score + 1, 2e9);
    first_class := least(first_scanned, greatest(own_class - radius, _pgrec.get_size_class(min_like_count)));
    last_class := greatest(last_scanned, least(own_class + radius, _pgrec.get_size_class(max_like_count)));
    EXIT WHEN first_class = first_scanned AND last_class = last_scanned;
    -- A full list tells how far down the search will have to go. Until then, only this round's cost is known.
    IF _pgrec.estimate_class_range_cost(
         dense_index.class_costs,
         CASE WHEN best.scores[query.max_results] IS NULL OR first_scanned > last_scanned THEN first_class
              ELSE _pgrec.get_size_class(min_like_count) END, last_class)
       - _pgrec.estimate_class_range_cost(dense_index.class_costs, first_scanned, last_scanned) > max_cost THEN
      RETURN NULL;
    END IF;

    best := _pgrec.add_size_classes(query, best, operand, ARRAY[first_class, last_scanned + 1],
                                    ARRAY[first_scanned - 1, last_class], like_counts, ranks);
    first_scanned := first_class;
    last_scanned := last_class;
    radius := radius * radius_growth;
  END LOOP;

  IF min_like_count < dense_index.min_like_count THEN
    max_like_count := least(max_like_count, dense_index.min_like_count - 1);
    best := _pgrec.add_unindexed_items(query, best, operand, _pgrec.subtract_set(ARRAY(
      SELECT item.id FROM _pgrec.scan_like_counts(query.dataset_id, 'item', min_like_count) item
      WHERE item.like_count <= max_like_count
    ), changed_ids), like_counts, ranks);
  END IF;
  RETURN best;
END $$;
