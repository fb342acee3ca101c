-- Divides source rows into a training set and a hold-out. docs/quality.md has the method.

CREATE FUNCTION _pgrec.compute_draw(seed int, key text)
RETURNS bytea LANGUAGE sql STABLE PARALLEL SAFE
RETURN _pgrec.hash_key(seed::text || ':' || key);

-- Returns the current rows of the model's tenant, without bots. If the dataset has more than max_pairs pairs, returns
-- those of a share of the users, chosen by seed.
CREATE FUNCTION _pgrec.read_sampled_rows(model _pgrec.model, seed int, max_pairs int)
RETURNS _pgrec.user_rows[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  hash_range constant int := 1 << 20;
  user_share constant float8 := coalesce((
    SELECT max_pairs::float8 / greatest(d.like_count, d.rating_count, 1) FROM pgrec.datasets d
    WHERE d.dataset_id = model.dataset_id), 1);
  user_keys constant text[] := ARRAY(
    SELECT key FROM unnest(_pgrec.list_source_users(model)) key
    WHERE hashtextextended(key COLLATE "C", seed) & (hash_range - 1) < user_share * hash_range);
BEGIN
  RETURN ARRAY(
    SELECT r FROM unnest(_pgrec.read_source(model, user_keys, NULL)) r
    WHERE cardinality(r.item_keys) <= model.max_user_items
       OR (SELECT count(DISTINCT key) FROM unnest(r.item_keys) key) BETWEEN 1 AND model.max_user_items);
END $$;

-- Returns the time by which rows are ordered: -Infinity for one that counts as the oldest.
CREATE FUNCTION _pgrec.get_split_time(model _pgrec.model, source_time float8)
RETURNS float8 LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(_pgrec.normalize_time(source_time, CASE WHEN _pgrec.has_clock_times(model)
                                                        THEN date_part('epoch', statement_timestamp()) END),
                '-Infinity');

-- Returns the time of the earliest row among the latest share `holdout`, but never the earliest time of all.
-- Returns NULL if all rows have the same time, or none.
CREATE FUNCTION _pgrec.find_cutoff_time(model _pgrec.model, users _pgrec.user_rows[], holdout float8)
RETURNS float8 LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (
    WITH times AS MATERIALIZED (
      SELECT _pgrec.get_split_time(model, time) AS time FROM (SELECT unnest(r.times) AS time FROM unnest(users) r) rows
    )
    SELECT min(time) FROM times
    WHERE time > (SELECT min(time) FROM times)
      AND time >= (SELECT percentile_disc(holdout) WITHIN GROUP (ORDER BY time DESC) FROM times));
END $$;

-- Returns whether each of the user's rows is held out: those from cutoff_time on or, if that is NULL, those of the
-- share `holdout` of their items that has the smallest draws.
CREATE FUNCTION _pgrec.mark_held_out_rows(
  model _pgrec.model, user_rows _pgrec.user_rows, cutoff_time float8, holdout float8, seed int)
RETURNS boolean[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF cutoff_time IS NOT NULL THEN
    RETURN ARRAY(SELECT _pgrec.get_split_time(model, time) >= cutoff_time FROM unnest(user_rows.times) time);
  END IF;
  RETURN ARRAY(
    SELECT item_rank <= least(max(item_rank) OVER () - 1, floor(max(item_rank) OVER () * holdout + 0.5))
    FROM (SELECT row_index,
                 dense_rank() OVER (ORDER BY _pgrec.compute_draw(seed, user_rows.user_key || ':' || key)) AS item_rank
          FROM unnest(user_rows.item_keys) WITH ORDINALITY r(key, row_index)) ranked
    ORDER BY row_index);
END $$;

CREATE FUNCTION _pgrec.remove_held_out_rows(user_rows _pgrec.user_rows, is_held_out boolean[])
RETURNS _pgrec.user_rows LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF true = ANY (is_held_out) THEN
    SELECT array_agg(r.key), array_agg(r.rating) FILTER (WHERE user_rows.ratings IS NOT NULL),
           array_agg(r.time) FILTER (WHERE user_rows.times IS NOT NULL),
           array_agg(r.weight) FILTER (WHERE user_rows.weights IS NOT NULL)
    INTO user_rows.item_keys, user_rows.ratings, user_rows.times, user_rows.weights
    FROM unnest(user_rows.item_keys, user_rows.ratings, user_rows.times, user_rows.weights, is_held_out)
         r(key, rating, time, weight, is_removed)
    WHERE NOT r.is_removed;
  END IF;
  RETURN user_rows;
END $$;

-- Returns the held-out items that a list should find, with their mean ratings. Items whose held-out rows are a vote
-- down, or weigh nothing, are left out; so are those that have training rows too, unless include_seen.
CREATE FUNCTION _pgrec.select_relevant_items(
  model _pgrec.model, user_rows _pgrec.user_rows, is_held_out boolean[], include_seen boolean)
RETURNS _pgrec.user_rows LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  relevant _pgrec.user_rows;
BEGIN
  SELECT user_rows.user_key, array_agg(key), array_agg(rating)
  INTO relevant.user_key, relevant.item_keys, relevant.ratings
  FROM (SELECT r.key, avg(r.rating) FILTER (WHERE r.is_test) AS rating, sum(r.weight) FILTER (WHERE r.is_test) AS weight
        FROM unnest(user_rows.item_keys, user_rows.ratings, user_rows.weights, is_held_out)
             r(key, rating, weight, is_test)
        GROUP BY r.key HAVING bool_and(r.is_test) OR include_seen AND bool_or(r.is_test)) items
  WHERE (weight <= 0 OR model.likes = 'votes' AND rating <= 0) IS NOT TRUE;
  RETURN relevant;
END $$;

-- The users held out are the `sample` (NULL: all) with the smallest draws, of those who have both training rows and
-- relevant items.
CREATE FUNCTION _pgrec.split_rows(
  model _pgrec.model, users _pgrec.user_rows[], holdout float8, seed int, sample int, include_seen boolean)
RETURNS _pgrec.data_split LANGUAGE plpgsql STABLE AS $$
DECLARE
  cutoff_time constant float8 := _pgrec.find_cutoff_time(model, users, holdout);
  training _pgrec.user_rows[] := '{}';
  held_out _pgrec.user_rows[] := '{}';
  user_rows _pgrec.user_rows;
  relevant _pgrec.user_rows;
  is_held_out boolean[];
BEGIN
  FOR user_rows IN SELECT * FROM unnest(users) r ORDER BY _pgrec.compute_draw(seed, r.user_key) LOOP
    is_held_out := _pgrec.mark_held_out_rows(model, user_rows, cutoff_time, holdout, seed);
    CONTINUE WHEN true = ALL (is_held_out);
    training := array_append(training, _pgrec.remove_held_out_rows(user_rows, is_held_out));
    CONTINUE WHEN cardinality(held_out) = sample OR false = ALL (is_held_out);
    relevant := _pgrec.select_relevant_items(model, user_rows, is_held_out, include_seen);
    IF relevant.item_keys IS NOT NULL THEN
      held_out := array_append(held_out, relevant);
    END IF;
  END LOOP;
  RETURN ROW(training, held_out);
END $$;
