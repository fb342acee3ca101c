-- The interactions by item. An item's users are split into chunks, because PostgreSQL rewrites a whole array, and all
-- of its GIN entries, to change one element.

-- Whether chunks also hold their likers' keys, for the fast path of the computed column like_user_ids.
CREATE OR REPLACE FUNCTION _pgrec.stores_liker_numbers(model _pgrec.model)
RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN (model).item_table IS NOT NULL AND (model).user_type IN ('smallint', 'integer');

-- Returns one row: a stored user's key, if is_needed and it fits an int.
CREATE OR REPLACE FUNCTION _pgrec.scan_user_number(dataset_id int, user_id int, is_needed boolean)
RETURNS TABLE (user_number int) LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN is_needed THEN (
    SELECT stored.number::int FROM pgrec.keys stored
    WHERE stored.id = user_id AND stored.dataset_id = scan_user_number.dataset_id AND stored.entity = 'user'
      AND stored.number + 0 BETWEEN -2147483648 AND 2147483647) END
  OFFSET 0
$$;

-- Returns one row for each item that a user has seen. The time is NULL without clock times.
CREATE OR REPLACE FUNCTION _pgrec.list_postings(
  item_ids int[], liked_ids int[], float_ratings float8[], times float8[], latest_time float8)
RETURNS TABLE (item_id int, is_liked boolean, rating float8, event_time float8) LANGUAGE sql IMMUTABLE AS $$
  SELECT item_id, cardinality(liked_ids) = cardinality(item_ids) OR _pgrec.sorted_set_contains(liked_ids, item_id),
         rating, event_time
  FROM (SELECT unnest(item_ids) AS item_id, unnest(float_ratings) AS rating,
               unnest(CASE WHEN latest_time IS NOT NULL THEN times END) AS event_time) postings
$$;

-- Transposes the changes of a delta's users, whose keys are stored.
CREATE OR REPLACE FUNCTION _pgrec.group_changes_by_item(model _pgrec.model, users _pgrec.user_vector[])
RETURNS _pgrec.item_delta[] LANGUAGE plpgsql STABLE SET enable_sort = off AS $$
DECLARE
  has_numbers constant boolean := _pgrec.stores_liker_numbers(model);
BEGIN
  RETURN ARRAY(
    SELECT ROW(item_id, sum(like_count_change), _pgrec.to_set(array_agg(user_id) FILTER (WHERE was_seen)),
               array_agg(user_id) FILTER (WHERE is_liked), array_agg(rating) FILTER (WHERE is_liked),
               array_agg(event_time) FILTER (WHERE is_liked), array_agg(user_number) FILTER (WHERE is_liked),
               array_agg(user_id) FILTER (WHERE NOT is_liked), array_agg(rating) FILTER (WHERE NOT is_liked)
           )::_pgrec.item_delta
    FROM (SELECT vector.id AS user_id, user_number, change.*
          FROM unnest(users) vector, _pgrec.scan_user_number(model.dataset_id, vector.id, has_numbers), LATERAL (
            -- Every item of a new user is a change, which needs no searching.
            SELECT posting.*, posting.is_liked::int AS like_count_change, false AS was_seen
            FROM _pgrec.list_postings(
              vector.item_ids, vector.liked_ids, vector.float_ratings, vector.times, vector.latest_time) posting
            WHERE vector.previous_item_ids = '{}'
            UNION ALL
            -- is_liked is NULL for an item that the user no longer has.
            SELECT item_id, CASE WHEN index > 0 THEN _pgrec.sorted_set_contains(vector.liked_ids, item_id) END,
                   vector.float_ratings[index], CASE WHEN vector.latest_time IS NOT NULL THEN vector.times[index] END,
                   _pgrec.sorted_set_contains(vector.gained_ids, item_id)::int
                     - _pgrec.sorted_set_contains(vector.lost_ids, item_id)::int,
                   _pgrec.sorted_set_contains(vector.previous_item_ids, item_id)
            FROM unnest(vector.changed_ids) item_id,
                 LATERAL (SELECT _pgrec.search_sorted_set(vector.item_ids, item_id) AS index) found
            WHERE vector.previous_item_ids <> '{}') change) changes
    GROUP BY item_id);
END $$;

-- Returns all stored user vectors transposed, as the changes to an empty item side. The flags omit unused arrays.
CREATE OR REPLACE FUNCTION _pgrec.scan_vectors_by_item(
  dataset_id int, user_ids int[], has_ratings boolean, has_times boolean, has_numbers boolean)
RETURNS TABLE (item_delta _pgrec.item_delta, posting_count bigint) LANGUAGE sql STABLE AS $$
  SELECT ROW(item_id, count(*) FILTER (WHERE is_liked), NULL, array_agg(user_id) FILTER (WHERE is_liked),
             array_agg(rating) FILTER (WHERE has_ratings AND is_liked),
             array_agg(event_time) FILTER (WHERE has_times AND is_liked),
             array_agg(user_number) FILTER (WHERE has_numbers AND is_liked),
             array_agg(user_id) FILTER (WHERE NOT is_liked),
             array_agg(rating) FILTER (WHERE has_ratings AND NOT is_liked)
         )::_pgrec.item_delta, count(*)
  -- The slices detoast each array once, and the outer OFFSET 0 keeps the arrays out of the sort.
  FROM (SELECT user_id, user_number, posting.*
        FROM (SELECT vector.id AS user_id, vector.item_ids[:], vector.liked_ids[:], vector.float_ratings, vector.times,
                     vector.latest_time, user_number
              FROM pgrec.user_vectors vector,
                   _pgrec.scan_user_number(scan_vectors_by_item.dataset_id, vector.id, has_numbers)
              WHERE vector.id = ANY (user_ids) AND vector.dataset_id = scan_vectors_by_item.dataset_id
              OFFSET 0) vectors,
             _pgrec.list_postings(item_ids, liked_ids, float_ratings, times, latest_time) posting OFFSET 0) postings
  GROUP BY item_id
$$;

CREATE OR REPLACE FUNCTION _pgrec.remove_element(elements anyarray, index int)
RETURNS anyarray LANGUAGE sql IMMUTABLE AS $$
  SELECT elements[:index - 1] || elements[index + 1:]
$$;

-- Returns item with the members of chunk added, except for its removed users.
CREATE OR REPLACE FUNCTION _pgrec.absorb_posting_chunk(item _pgrec.item_delta, chunk pgrec.item_posting_chunks)
RETURNS _pgrec.item_delta LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  user_ids int[] := chunk.like_user_ids || chunk.other_user_ids;
  like_count int := cardinality(chunk.like_user_ids);
  -- A chunk lacks the arrays that the model did not need when it was written.
  like_times float8[] := coalesce(chunk.like_times, array_fill(NULL::float8, ARRAY[like_count]));
  like_user_numbers int[] := coalesce(chunk.like_user_numbers, array_fill(NULL::int, ARRAY[like_count]));
  ratings float8[] := chunk.ratings;
  removed_user_id int;
  index int;
BEGIN
  FOREACH removed_user_id IN ARRAY coalesce(_pgrec.intersect_sets(user_ids, item.removed_user_ids), '{}') LOOP
    index := _pgrec.find_index(user_ids, removed_user_id);
    user_ids := _pgrec.remove_element(user_ids, index);
    ratings := _pgrec.remove_element(ratings, index);
    IF index <= like_count THEN
      like_times := _pgrec.remove_element(like_times, index);
      like_user_numbers := _pgrec.remove_element(like_user_numbers, index);
      like_count := like_count - 1;
    END IF;
  END LOOP;
  item.like_user_ids := user_ids[:like_count] || item.like_user_ids;
  item.like_user_numbers := like_user_numbers || item.like_user_numbers;
  item.like_ratings := ratings[:like_count] || item.like_ratings;
  item.like_times := like_times || item.like_times;
  item.other_user_ids := user_ids[like_count + 1:] || item.other_user_ids;
  item.other_ratings := ratings[like_count + 1:] || item.other_ratings;
  RETURN item;
END $$;

-- Deletes the chunks that the changes rewrite, and returns the changes with those chunks' remaining members added.
-- Only chunks that hold a removed user, and small ones, are rewritten, so the cost is independent of the item's size.
CREATE OR REPLACE FUNCTION _pgrec.absorb_posting_chunks(model _pgrec.model, items _pgrec.item_delta[])
RETURNS _pgrec.item_delta[] LANGUAGE plpgsql AS $$
DECLARE
  -- Large batches merge almost nothing, or a bulk write would rewrite the same small chunks in every batch.
  max_merged_size constant int := CASE WHEN cardinality(items) < 2000 THEN 24 ELSE 2 END;
  merged_items _pgrec.item_delta[] := items;
  absorbed record;
  row_ids tid[];
BEGIN
  FOR absorbed IN
    SELECT item.ordinality::int AS index, found.* FROM unnest(items) WITH ORDINALITY item, LATERAL (
      SELECT chunk.ctid AS row_id, chunk FROM pgrec.item_posting_chunks chunk
      WHERE chunk.item_id = item.item_id AND chunk.dataset_id = model.dataset_id
        AND chunk.member_count <= CASE WHEN item.removed_user_ids IS NULL THEN max_merged_size ELSE 2147483647 END
        AND (chunk.member_count <= max_merged_size
             -- sets_overlap sorts its arguments, which costs more than one scan.
             OR CASE cardinality(item.removed_user_ids)
                WHEN 1 THEN _pgrec.find_index(chunk.like_user_ids || chunk.other_user_ids, item.removed_user_ids[1]) > 0
                ELSE _pgrec.sets_overlap(chunk.like_user_ids || chunk.other_user_ids, item.removed_user_ids) END)
      OFFSET 0) found
  LOOP
    merged_items[absorbed.index] := _pgrec.absorb_posting_chunk(merged_items[absorbed.index], absorbed.chunk);
    row_ids := array_append(row_ids, absorbed.row_id);
  END LOOP;
  DELETE FROM pgrec.item_posting_chunks chunk WHERE chunk.ctid = ANY (row_ids);
  RETURN merged_items;
END $$;

-- Stores the added users of each item as new chunks, each with its sums of ratings and of decayed likes.
CREATE OR REPLACE FUNCTION _pgrec.insert_posting_chunks(model _pgrec.model, items _pgrec.item_delta[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  chunk_size constant int := 128;
  has_ratings constant boolean := model.rating_column IS NOT NULL;
  has_times constant boolean := _pgrec.has_clock_times(model);
  has_numbers constant boolean := _pgrec.stores_liker_numbers(model);
BEGIN
  INSERT INTO pgrec.item_posting_chunks (
    dataset_id, item_id, member_count, first_user_id, like_user_ids, other_user_ids, ratings, like_times,
    like_user_numbers, rating_count, rating_sum, latest_time, short_count, long_count)
  SELECT model.dataset_id, item_id, cardinality(like_user_ids) + cardinality(other_user_ids),
         coalesce(like_user_ids[1], other_user_ids[1]), like_user_ids, other_user_ids, ratings, like_times,
         like_user_numbers, rating_total.*, trend_total.*
  FROM (SELECT item_id, like_user_ids[start + 1:start + chunk_size], like_times[start + 1:start + chunk_size],
               other_user_ids[start + 1 - like_count:start + chunk_size - like_count],
               ratings[start + 1:start + chunk_size], like_user_numbers[start + 1:start + chunk_size]
        FROM (SELECT *, cardinality(like_user_ids) AS like_count,
                     generate_series(0, cardinality(like_user_ids) + cardinality(other_user_ids) - 1,
                                     chunk_size) AS start
              FROM (SELECT item.item_id, coalesce(item.like_user_ids, '{}') AS like_user_ids,
                           coalesce(item.other_user_ids, '{}') AS other_user_ids,
                           CASE WHEN has_ratings THEN item.like_ratings || item.other_ratings END AS ratings,
                           CASE WHEN has_times THEN item.like_times END AS like_times,
                           CASE WHEN has_numbers THEN coalesce(item.like_user_numbers, '{}') END AS like_user_numbers
                    FROM unnest(items) item OFFSET 0) whole_items) starts OFFSET 0) chunks,
       LATERAL (SELECT count(rating), coalesce(sum(rating), 0)
                FROM (SELECT unnest(ratings) AS rating) rated) rating_total,
       _pgrec.sum_decayed_likes(like_times) trend_total;
END $$;

-- Moves new GIN entries from the pending list into the tree. Commits never do this, because its cost is unbounded.
-- Each time the memory is full, it inserts most users again.
CREATE OR REPLACE FUNCTION _pgrec.flush_posting_index()
RETURNS void LANGUAGE plpgsql SET maintenance_work_mem = '256MB' AS $$
BEGIN
  PERFORM gin_clean_pending_list('pgrec.item_posting_chunks_by_user');
END $$;
