-- Jaccard for many items of a small, dense catalog. sum(numeric) adds base-10000 digits in a vectorized C loop. So each
-- user's likes are packed into one numeric with a digit, a counter, for each item id, and the sum over an item's likers
-- holds its intersection size with every item. The numerics are built in memory, for one task.

-- What a like adds to a counter. The remainders give the thresholds a resolution of a quarter of a like.
CREATE FUNCTION _pgrec.get_counter_increment()
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 4;

-- The search tries minimum scores from this descending series, whose last level is 0.
CREATE FUNCTION _pgrec.get_level_score(level int)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN level < 30 THEN 0.85::float8 ^ level ELSE 0 END;

-- A pair reaches min_score only if its counter is at least the sum of this value for its two like counts.
CREATE FUNCTION _pgrec.compute_counter_threshold(min_score float8, like_count int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(2047, floor(_pgrec.get_counter_increment() * _pgrec.compute_required_share(min_score) * like_count));

-- The estimated microseconds for the lists of all items.
CREATE FUNCTION _pgrec.estimate_packed_cost(item_count int, like_count bigint)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN item_count * (300 + 0.0006::float8 * like_count);

-- Whether packing the dataset pays for the lists of like_total likes in all, and fits in memory.
CREATE FUNCTION _pgrec.should_pack_counters(query _pgrec.neighbour_query, like_total bigint)
RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  max_item_count constant int := 30000;  -- a numeric has at most 32768 digits
  max_bytes constant bigint := 128 << 20;
  min_like_total constant int := 20000;
BEGIN
  RETURN query.metric = 'jaccard' AND query.entity = 'item' AND query.max_results IS NOT NULL
    AND query.among IS NULL AND query.restricted_ids IS NULL AND EXISTS (
      SELECT FROM pgrec.datasets d LEFT JOIN pgrec.dense_indexes i USING (dataset_id)
      WHERE d.dataset_id = query.dataset_id AND d.last_item_id <= max_item_count
        AND 2::bigint * d.last_user_id * d.last_item_id <= max_bytes
        AND _pgrec.should_use_kernel(
              'packed_counters', like_total > greatest(d.like_count / 5, min_like_total)
              AND _pgrec.estimate_packed_cost(d.last_item_id, d.like_count) < i.liker_cost * d.like_count));
END $$;

-- Returns those of `ids` that this kernel should compute, by ascending like count. For the least liked, searching all
-- the counters costs more than merging their few co-occurrences.
CREATE FUNCTION _pgrec.select_packed_ids(query _pgrec.neighbour_query, ids int[], like_counts int[])
RETURNS int[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  max_like_count constant int := 511;  -- keeps a counter below 2048; bitmaps are faster beyond it
  search_cost constant float8 := 0.05 * cardinality(like_counts) + 12.0 * query.max_results;
  liker_cost constant float8 := (SELECT i.liker_cost FROM pgrec.dense_indexes i WHERE i.dataset_id = query.dataset_id);
BEGIN
  RETURN ARRAY(
    SELECT id FROM unnest(ids) id
    WHERE like_counts[id] BETWEEN 1 AND max_like_count
      AND _pgrec.should_use_kernel('packed_counters', 2.5 * liker_cost * like_counts[id] > search_cost)
    ORDER BY like_counts[id]);
END $$;

-- Returns each user's packed likes, by user id. Item 1 is the most significant digit.
CREATE FUNCTION _pgrec.pack_user_likes(dataset_id int, item_count int)
RETURNS numeric[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  user_count constant int := _pgrec.get_last_id(dataset_id, 'user');
  increments constant numeric[] := ARRAY(
    SELECT format('%se%s', _pgrec.get_counter_increment(), 4 * (item_count - id))::numeric
    FROM generate_series(1, item_count) id);
  packed_likes numeric[] := array_fill(NULL::numeric, ARRAY[user_count]);
  vector record;
  counters numeric;
BEGIN
  FOR vector IN
    SELECT u.id, u.liked_ids, cardinality(u.liked_ids) AS like_count
    FROM _pgrec.scan_user_vectors(dataset_id, _pgrec.list_ids(dataset_id, 'user'), NULL, NULL) u
  LOOP
    -- The last id goes first, because sum() reallocates its state whenever a term extends the range of digits.
    SELECT sum(increments[item_id]) INTO counters
    FROM (SELECT unnest(vector.liked_ids[vector.like_count:] || vector.liked_ids[:vector.like_count - 1])) l(item_id);
    packed_likes[vector.id] := counters;  -- with a subquery on its right side, this would copy the whole array
  END LOOP;
  RETURN packed_likes;
END $$;

-- Returns the packed threshold of every item for min_score.
CREATE FUNCTION _pgrec.pack_thresholds(like_counts int[], min_score float8)
RETURNS numeric LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  RETURN (SELECT string_agg(lpad(_pgrec.compute_counter_threshold(min_score, like_count)::text, 4, '0'), '')::numeric
          FROM (SELECT unnest(like_counts) AS like_count) items);
END $$;

-- Returns the ids whose counter is at least 4096 and at most max_counter. `digits` has two big-endian bytes an id, so
-- a byte search for each possible high byte skips the others without a step of the executor.
CREATE FUNCTION _pgrec.find_large_counters(digits bytea, max_counter int)
RETURNS int[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  pattern bytea;
  byte_index int;
  distance int;
  ids int[] := '{}';
BEGIN
  FOR high_byte IN 4096 / 256 .. max_counter / 256 LOOP
    pattern := set_byte('\x00', 0, high_byte);
    byte_index := 0;
    LOOP
      distance := position(pattern IN substr(digits, byte_index + 1));
      EXIT WHEN distance = 0;
      byte_index := byte_index + distance;
      IF byte_index % 2 = 1 THEN
        ids := ids || (byte_index + 1) / 2;
      END IF;
    END LOOP;
  END LOOP;
  RETURN ids;
END $$;

-- Returns the lists of `ids`, from select_packed_ids. For each, it subtracts the
-- thresholds of a level from the counters, scores the items that reach them, and descends if the list's last score is
-- below that level's. It starts at the previous id's level, so ids should be ordered by like count.
CREATE FUNCTION _pgrec.find_jaccard_by_packed_counters(
  query _pgrec.neighbour_query, ids int[], like_counts int[], ranks int[])
RETURNS SETOF _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  header_bytes constant int := 8;  -- of numeric_send
  increment constant int := _pgrec.get_counter_increment();
  item_count constant int := _pgrec.get_last_id(query.dataset_id, 'item');
  packed_likes constant numeric[] := _pgrec.pack_user_likes(query.dataset_id, item_count);
  packed_ones constant numeric := repeat('0001', item_count)::numeric;
  packed_thresholds numeric[];  -- by level
  level int := 0;
  min_score float8;
  own_id int;
  counters numeric;
  bias int;
  digits bytea;
  candidate_ids int[];
  best _pgrec.scored_list;
BEGIN
  FOREACH own_id IN ARRAY ids LOOP
    SELECT sum(packed_likes[user_id]) INTO counters
    FROM (SELECT unnest(l.likers) AS user_id
          FROM _pgrec.scan_item_likers(query.dataset_id, ARRAY[own_id], NULL, NULL) l) likers;
    LOOP
      min_score := _pgrec.get_level_score(level);
      IF packed_thresholds[level] IS NULL THEN
        packed_thresholds[level] := _pgrec.pack_thresholds(like_counts[:item_count], min_score);
      END IF;
      -- Every digit stays positive, so no borrow crosses counters and numeric_send omits none.
      bias := 4096 - greatest(_pgrec.compute_counter_threshold(min_score, like_counts[own_id]), 1);
      digits := substr(numeric_send(counters + bias * packed_ones - packed_thresholds[level]), header_bytes + 1);
      candidate_ids := _pgrec.find_large_counters(digits, bias + increment * like_counts[own_id]);
      IF cardinality(candidate_ids) >= query.max_results OR min_score <= greatest(query.threshold, 0) THEN
        best := _pgrec.add_jaccard_candidates(query, ROW(own_id, NULL, NULL)::_pgrec.scored_list, candidate_ids, ARRAY(
          SELECT (256 * get_byte(digits, 2 * id - 2) + get_byte(digits, 2 * id - 1) - bias
                  + _pgrec.compute_counter_threshold(min_score, like_counts[id])) / increment
          FROM (SELECT unnest(candidate_ids) AS id) candidates), like_counts, ranks);
        EXIT WHEN best.scores[query.max_results] >= min_score OR min_score <= greatest(query.threshold, 0);
      END IF;
      level := level + 1;
    END LOOP;
    RETURN NEXT best;
    level := greatest(level - 1 - (cardinality(candidate_ids) > 4 * query.max_results)::int, 0);
  END LOOP;
END $$;
