-- From one user's source rows to their vector. docs/formulas.md states the rules.

-- Returns each user with the number of their rows, and of the rows of the users before them.
CREATE OR REPLACE FUNCTION _pgrec.scan_user_rows(users _pgrec.user_rows[])
RETURNS TABLE (user_rows _pgrec.user_rows, row_count int, row_offset int) LANGUAGE sql IMMUTABLE AS $$
  SELECT entry, cardinality(entry.item_keys),
         sum(cardinality(entry.item_keys)) OVER (ROWS UNBOUNDED PRECEDING)::int - cardinality(entry.item_keys)
  FROM unnest(users) entry
$$;

-- Returns the item id of each of these users' rows, concatenated. Keys that are not stored get consecutive ids after
-- last_item_id. Each distinct key is looked up once, in the order of the dictionary's index.
CREATE OR REPLACE FUNCTION _pgrec.assign_item_ids(
  model _pgrec.model, users _pgrec.user_rows[], last_item_id int, OUT row_item_ids int[], OUT new_item_keys text[])
LANGUAGE plpgsql STABLE SET enable_hashagg = off AS $$
DECLARE
  item_key text;
  item_id int;
  row_indexes int[];
  row_index int;
BEGIN
  row_item_ids := array_fill(0, ARRAY[coalesce((SELECT sum(cardinality(item_keys))::int FROM unnest(users)), 0)]);
  FOR item_key, row_indexes, item_id IN
    SELECT given.key, array_agg(given.index), (
      SELECT stored.id FROM _pgrec.scan_dictionary(model.dataset_id, 'item') stored
      WHERE stored.key COLLATE "C" = given.key)
    FROM (SELECT unnest((user_rows).item_keys) COLLATE "C" AS key,
                 generate_series(row_offset + 1, row_offset + row_count) AS index
          FROM _pgrec.scan_user_rows(users)) given
    GROUP BY given.key
  LOOP
    IF item_id IS NULL THEN
      new_item_keys := array_append(new_item_keys, item_key);
      item_id := last_item_id + cardinality(new_item_keys);
    END IF;
    FOREACH row_index IN ARRAY row_indexes LOOP
      row_item_ids[row_index] := item_id;
    END LOOP;
  END LOOP;
END $$;

-- Returns a vector with one entry for each item of a user who has several rows for some. row_item_ids is aligned with
-- user_rows. Rows of negative weight, such as returns, add no repeat and give the time only if no other row does.
CREATE OR REPLACE FUNCTION _pgrec.merge_repeated_rows(user_rows _pgrec.user_rows, row_item_ids int[], clock_time float8)
RETURNS _pgrec.user_vector LANGUAGE plpgsql STABLE AS $$
DECLARE
  is_timed constant boolean := user_rows.times IS NOT NULL;
  vector _pgrec.user_vector;
BEGIN
  SELECT array_agg(item_id), array_agg(rating) FILTER (WHERE user_rows.ratings IS NOT NULL),
         array_agg(event_time) FILTER (WHERE is_timed), array_agg(greatest(repeat_count, 1)),
         array_agg(weight) FILTER (WHERE user_rows.weights IS NOT NULL)
  INTO vector.item_ids, vector.ratings, vector.times, vector.repeat_counts, vector.weights
  FROM (
    SELECT item_id, sum(weight) AS weight, coalesce(max(item_time), max(event_time)) AS event_time,
           _pgrec.compute_mean(sum(rating) FILTER (WHERE is_latest_rating),
                               count(rating) FILTER (WHERE is_latest_rating)) AS rating,
           CASE WHEN NOT is_timed THEN count(*) FILTER (WHERE is_positive)
                WHEN clock_time IS NULL THEN count(DISTINCT event_time) FILTER (WHERE is_positive)
                ELSE sum(DISTINCT _pgrec.compute_decay(event_time, item_time, 'repeat')) FILTER (WHERE is_positive)
           END AS repeat_count
    FROM (SELECT *, rank() OVER item = 1 AS is_latest_rating,
                 max(event_time) FILTER (WHERE is_positive) OVER item AS item_time
          FROM (SELECT *, _pgrec.normalize_time(source_time, clock_time) AS event_time,
                       coalesce(weight > 0, true) AS is_positive
                FROM (SELECT unnest(row_item_ids) AS item_id, unnest(user_rows.ratings) AS rating,
                             unnest(user_rows.times) AS source_time, unnest(user_rows.weights) AS weight) source_rows
               ) normalized
          WINDOW item AS (PARTITION BY item_id ORDER BY rating IS NULL, source_time DESC NULLS LAST
                          ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) ranked
    GROUP BY item_id ORDER BY item_id) merged;
  RETURN vector;
END $$;

-- Returns the cutoff at which these rows must be read again: when the oldest passes max_age, or when the clock changes
-- the meaning of a future time.
CREATE OR REPLACE FUNCTION _pgrec.compute_expiry_time(source_times float8[], max_age interval, clock_time float8)
RETURNS float8 LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF max_age IS NULL AND (clock_time < ANY (source_times)) IS NOT TRUE THEN
    RETURN NULL;
  END IF;
  RETURN (
    SELECT least(min(source_time) FILTER (WHERE max_age IS NOT NULL),
                 min(CASE WHEN source_time > clock_time + _pgrec.get_max_clock_skew()
                            THEN source_time - _pgrec.get_max_clock_skew()
                          WHEN source_time > clock_time THEN source_time END)
                   - (_pgrec.get_expiry_cutoff(NULL) - _pgrec.get_expiry_cutoff(max_age)))
    FROM unnest(source_times) source_time);
END $$;

-- Returns item_ids, the arrays aligned with it, and expiry_time. row_item_ids is aligned with user_rows, and
-- clock_time is now, or NULL without clock times.
CREATE OR REPLACE FUNCTION _pgrec.build_user_vector(
  user_rows _pgrec.user_rows, row_item_ids int[], max_age interval, clock_time float8)
RETURNS _pgrec.user_vector LANGUAGE plpgsql STABLE AS $$
DECLARE
  item_ids constant int[] := _pgrec.to_set(row_item_ids);
  has_ratings constant boolean := user_rows.ratings IS NOT NULL;
  has_times constant boolean := user_rows.times IS NOT NULL;
  has_weights constant boolean := user_rows.weights IS NOT NULL;
  vector _pgrec.user_vector;
BEGIN
  IF cardinality(item_ids) < cardinality(row_item_ids) THEN
    vector := _pgrec.merge_repeated_rows(user_rows, row_item_ids, clock_time);
  ELSIF NOT (has_ratings OR has_times OR has_weights) THEN
    vector.item_ids := item_ids;
    RETURN vector;
  ELSE
    SELECT array_agg(rating) FILTER (WHERE has_ratings),
           array_agg(_pgrec.normalize_time(source_time, clock_time)) FILTER (WHERE has_times),
           array_agg(weight) FILTER (WHERE has_weights)
    INTO vector.ratings, vector.times, vector.weights
    FROM (SELECT unnest(row_item_ids), unnest(user_rows.ratings) AS rating, unnest(user_rows.times) AS source_time,
                 unnest(user_rows.weights) AS weight ORDER BY 1) sorted_rows;
  END IF;
  vector.item_ids := item_ids;
  vector.float_ratings := vector.ratings;
  IF clock_time IS NOT NULL THEN
    vector.expiry_time := _pgrec.compute_expiry_time(user_rows.times, max_age, clock_time);
  END IF;
  RETURN vector;
END $$;

-- Returns target with the elements after prefix_length and before suffix_start replaced by source[source_index], or
-- by nothing if source_index is NULL. A NULL array stands for one of default_value throughout.
CREATE OR REPLACE FUNCTION _pgrec.splice_array(
  target anyarray, target_length int, prefix_length int, suffix_start int, source anyarray, source_index int,
  default_value anyelement)
RETURNS anyarray LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF target IS NULL AND source IS NULL THEN
    RETURN NULL;
  ELSIF target IS NULL THEN
    target := array_fill(default_value, ARRAY[target_length]);
  END IF;
  RETURN target[:prefix_length]
      || CASE WHEN source_index IS NOT NULL THEN ARRAY[coalesce(source[source_index], default_value)] END
      || target[suffix_start:];
END $$;

-- Returns vector with its entries for scope_ids replaced by those in partial, which was read for those items only.
CREATE OR REPLACE FUNCTION _pgrec.splice_user_vector(
  vector _pgrec.user_vector, partial _pgrec.user_vector, scope_ids int[])
RETURNS _pgrec.user_vector LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  item_id int;
  length int;
  prefix int;
  suffix int;
  index int;
BEGIN
  FOREACH item_id IN ARRAY scope_ids LOOP
    length := cardinality(vector.item_ids);
    prefix := width_bucket(item_id - 1, vector.item_ids);
    suffix := width_bucket(item_id, vector.item_ids) + 1;
    index := _pgrec.search_sorted_set(partial.item_ids, item_id);
    vector.item_ids := _pgrec.splice_array(vector.item_ids, length, prefix, suffix, partial.item_ids, index, NULL);
    vector.ratings := _pgrec.splice_array(vector.ratings, length, prefix, suffix, partial.ratings, index, NULL);
    vector.float_ratings :=
      _pgrec.splice_array(vector.float_ratings, length, prefix, suffix, partial.float_ratings, index, NULL);
    vector.times := _pgrec.splice_array(vector.times, length, prefix, suffix, partial.times, index, NULL);
    vector.repeat_counts :=
      _pgrec.splice_array(vector.repeat_counts, length, prefix, suffix, partial.repeat_counts, index, 1::float8);
    vector.weights := _pgrec.splice_array(vector.weights, length, prefix, suffix, partial.weights, index, 1::float8);
  END LOOP;
  vector.expiry_time := least(vector.expiry_time, partial.expiry_time);
  RETURN vector;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.can_have_dislikes(model _pgrec.model)
RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN (model).likes = 'votes' OR coalesce((model).weight_column, (model).event_column) IS NOT NULL;

-- Adds the summaries, and applies the like rule to fill liked_ids and disliked_ids.
CREATE OR REPLACE FUNCTION _pgrec.classify_items(model _pgrec.model, vector _pgrec.user_vector)
RETURNS _pgrec.user_vector LANGUAGE plpgsql STABLE AS $$
DECLARE
  like_threshold numeric;  -- a like is a rating above this
BEGIN
  vector.rating_count := 0;
  vector.rating_sum := 0;
  vector.lowest_rating := NULL;
  vector.highest_rating := NULL;
  vector.latest_time := NULL;
  IF vector.ratings IS NOT NULL THEN
    SELECT count(rating), coalesce(sum(rating), 0), min(rating), max(rating)
    INTO vector.rating_count, vector.rating_sum, vector.lowest_rating, vector.highest_rating
    FROM (SELECT unnest(vector.ratings) AS rating) rated;
  END IF;
  IF vector.rating_count = 0 THEN
    vector.ratings := NULL;
    vector.float_ratings := NULL;
  END IF;
  IF 1 = ALL (vector.repeat_counts) THEN
    vector.repeat_counts := NULL;
  END IF;
  IF _pgrec.has_clock_times(model) THEN
    vector.latest_time := (SELECT max(event_time) FROM (SELECT unnest(vector.times) AS event_time) timed);
  END IF;

  vector.liked_ids := vector.item_ids;
  vector.disliked_ids := '{}';
  IF model.likes <> 'all' THEN
    like_threshold := CASE model.likes
      WHEN 'above_mean' THEN _pgrec.compute_mean(vector.rating_sum, vector.rating_count)
                             + _pgrec.compute_rounding_tolerance(vector.lowest_rating, vector.highest_rating)
      WHEN 'at_least' THEN model.min_rating - 1e-200
      WHEN 'votes' THEN 0 END;
    vector.liked_ids := ARRAY(
      SELECT item_id FROM (SELECT unnest(vector.item_ids) AS item_id, unnest(vector.ratings) AS rating) rated
      WHERE rating > like_threshold);
  ELSIF model.rating_column IS NULL AND vector.weights IS NOT NULL THEN
    vector.liked_ids := ARRAY(
      SELECT item_id FROM unnest(vector.item_ids, vector.weights) weighted(item_id, weight) WHERE weight > 0);
  END IF;
  IF _pgrec.can_have_dislikes(model) AND (0 > ANY (vector.ratings) OR 0 > ANY (vector.weights)) THEN
    vector.disliked_ids := _pgrec.subtract_set(ARRAY(
      SELECT item_id FROM unnest(vector.item_ids, vector.ratings, vector.weights) entry(item_id, rating, weight)
      WHERE weight < 0 OR model.likes = 'votes' AND rating < 0), vector.liked_ids);
  END IF;
  RETURN vector;
END $$;
