-- An item's trend is its likers, each decayed by the age of their latest interaction with it. It is stored as
-- log2 of the sum of 2 ^ (time / half_life), which neither overflows nor needs rewriting as time passes.

-- Returns a half-life in seconds: 'short' and 'long' for the trends, 'repeat' for a user's repeated interactions.
CREATE OR REPLACE FUNCTION _pgrec.get_half_life(kind text)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 86400 * CASE kind WHEN 'short' THEN 2 WHEN 'long' THEN 14 WHEN 'repeat' THEN 90 END;

-- Returns the weight at reference_time of one interaction at event_time.
CREATE OR REPLACE FUNCTION _pgrec.compute_decay(event_time float8, reference_time float8, half_life_kind text)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN _pgrec.compute_power_of_two((event_time - reference_time) / _pgrec.get_half_life(half_life_kind));

-- Returns the latest of like_times, and the likes' decayed counts as of then.
CREATE OR REPLACE FUNCTION _pgrec.sum_decayed_likes(like_times float8[])
RETURNS TABLE (latest_time float8, short_count float8, long_count float8) LANGUAGE sql IMMUTABLE AS $$
  SELECT max(latest.like_time), sum(_pgrec.compute_decay(event_time, latest.like_time, 'short')),
         sum(_pgrec.compute_decay(event_time, latest.like_time, 'long'))
  FROM (SELECT max(like_time) AS like_time FROM unnest(like_times) like_time) latest, unnest(like_times) event_time
  WHERE like_times IS NOT NULL
$$;

-- Returns the stored form of a count that is decayed to latest_time.
CREATE OR REPLACE FUNCTION _pgrec.compute_trend(latest_time float8, decayed_count float8, half_life_kind text)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN latest_time / _pgrec.get_half_life(half_life_kind) + ln(decayed_count) / ln(2::float8);

-- Returns the decayed count that a stored trend stands for at reference_time.
CREATE OR REPLACE FUNCTION _pgrec.decay_trend(trend float8, half_life_seconds float8, reference_time float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN _pgrec.compute_power_of_two(trend - reference_time / half_life_seconds);

-- Returns the time of the latest stored interaction, from which decay is measured; NULL without clock times.
CREATE OR REPLACE FUNCTION _pgrec.get_reference_time(dataset_id int)
RETURNS float8 LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  RETURN (SELECT vector.latest_time FROM pgrec.user_vectors vector
          WHERE vector.dataset_id = get_reference_time.dataset_id AND vector.latest_time IS NOT NULL
          ORDER BY vector.latest_time DESC LIMIT 1);
END $$;

-- Recomputes these items' trends from their chunks' partial sums. Subtracting a removed like from the total instead
-- would lose all precision when that like dominates it.
CREATE OR REPLACE FUNCTION _pgrec.update_trends(model _pgrec.model, item_ids int[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  WITH totals AS (
    SELECT changed.item_id, total.* FROM unnest(item_ids) changed(item_id), LATERAL (
      SELECT max(item_time) AS item_time,
             sum(short_count * _pgrec.compute_decay(latest_time, item_time, 'short')) AS short_count,
             sum(long_count * _pgrec.compute_decay(latest_time, item_time, 'long')) AS long_count
      FROM (SELECT chunk.latest_time, chunk.short_count, chunk.long_count, max(chunk.latest_time) OVER () AS item_time
            FROM pgrec.item_posting_chunks chunk
            WHERE chunk.item_id = changed.item_id AND chunk.dataset_id = model.dataset_id) chunks) total
  ), deleted AS (
    DELETE FROM pgrec.item_trends trend
    WHERE trend.item_id = ANY (ARRAY(SELECT item_id FROM totals WHERE item_time IS NULL))
      AND trend.dataset_id + 0 = model.dataset_id  -- + 0 rules out the indexes by trend
  )
  INSERT INTO pgrec.item_trends AS trend (item_id, dataset_id, short_trend, long_trend)
  SELECT item_id, model.dataset_id, _pgrec.compute_trend(item_time, short_count, 'short'),
         _pgrec.compute_trend(item_time, long_count, 'long')
  FROM totals WHERE item_time IS NOT NULL
  ON CONFLICT (item_id, dataset_id) DO UPDATE SET short_trend = excluded.short_trend, long_trend = excluded.long_trend
  WHERE (trend.short_trend, trend.long_trend) <> (excluded.short_trend, excluded.long_trend);
END $$;
