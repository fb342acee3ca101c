-- Builds a ranking_profile: reads the seeds' lists once, and sums them by signal.

-- `matrix` is NULL, or evaluation's own similarity lists, indexed by item id.
CREATE FUNCTION _pgrec.find_signal_lists(
  model _pgrec.model, signal_name text, item_ids int[], matrix _pgrec.scored_list[])
RETURNS _pgrec.scored_list[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  IF signal_name = 'content' THEN
    RETURN _pgrec.find_content_lists(model, item_ids);
  END IF;
  item_ids := _pgrec.filter_shared_by_signal(model, signal_name, item_ids);
  IF signal_name = 'similarity' AND matrix IS NOT NULL THEN
    RETURN ARRAY(SELECT matrix[id] FROM unnest(item_ids) id);
  ELSIF signal_name = 'similarity' THEN
    RETURN _pgrec.find_similarity_lists(model, item_ids);
  END IF;
  RETURN ARRAY(SELECT ROW(l.item_id, l.neighbour_ids, l.scores)::_pgrec.scored_list FROM pgrec.learned_lists l
               WHERE l.item_id = ANY (item_ids) AND l.dataset_id = model.dataset_id AND l.signal = signal_name);
END $$;

-- Attaches to each list the weight of its seed. With is_relative, the list's best neighbour gets all of that weight.
-- A list is whole where the length of its prefix is NULL.
CREATE FUNCTION _pgrec.weight_seed_lists(
  lists _pgrec.scored_list[], seeds _pgrec.seed_set, signal_index int, rank_exponent float8, prefix_length int,
  is_relative boolean)
RETURNS _pgrec.seed_list[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  RETURN ARRAY(
    SELECT ROW(signal_index, l.id,
               seeds.weights[seed_index] * seeds.recency_ranks[seed_index] ^ -rank_exponent
                 / CASE WHEN is_relative THEN l.scores[1] ELSE 1 END,
               coalesce(l.neighbour_ids[:length], l.neighbour_ids), coalesce(l.scores[:length], l.scores)
           )::_pgrec.seed_list
    FROM (SELECT *, _pgrec.find_index(seeds.item_ids, id) AS seed_index FROM unnest(lists) OFFSET 0) l,
         LATERAL (SELECT ceil(prefix_length / sqrt(nullif(seeds.recency_ranks[seed_index], 1)))::int AS length) prefix
    WHERE l.scores[1] > 0 AND seeds.weights[seed_index] > 0);
END $$;

-- Returns the weighted sum of the lists, largest first.
CREATE FUNCTION _pgrec.sum_seed_lists(lists _pgrec.seed_list[])
RETURNS _pgrec.scored_list LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET enable_sort = off AS $$
DECLARE
  sums _pgrec.scored_list;
BEGIN
  SELECT array_agg(id), array_agg(total) INTO sums.neighbour_ids, sums.scores
  FROM (SELECT id, sum(weight * score) AS total
        FROM (SELECT unnest(l.neighbour_ids) AS id, unnest(l.scores) AS score, l.weight FROM unnest(lists) l) terms
        GROUP BY id ORDER BY total DESC) ordered;
  RETURN sums;
END $$;

-- Removes the items that model.min_item_users hides from the caller.
CREATE FUNCTION _pgrec.remove_private_items(model _pgrec.model, signal_name text, sums _pgrec.scored_list)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  shared_ids constant int[] := _pgrec.filter_shared_by_signal(model, signal_name, sums.neighbour_ids);
BEGIN
  SELECT array_agg(id), array_agg(total) INTO sums.neighbour_ids, sums.scores
  FROM unnest(sums.neighbour_ids, sums.scores) term(id, total) WHERE _pgrec.sorted_set_contains(shared_ids, id);
  RETURN sums;
END $$;

-- `dislikes` is NULL if there are none. Their lists, of every kind that scores unseen items, go into the one signal
-- 'dislike'. Without include_seen, the signals that score only seen items are omitted.
CREATE FUNCTION _pgrec.build_profile(
  model _pgrec.model, seeds _pgrec.seed_set, dislikes _pgrec.seed_set, matrix _pgrec.scored_list[],
  include_seen boolean)
RETURNS _pgrec.ranking_profile LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  weights constant _pgrec.signal_weights := _pgrec.get_signal_weights(model);
  signal record;
  dislike_signal record;
  lists _pgrec.seed_list[];
  all_lists _pgrec.seed_list[] := '{}';
  dislike_lists _pgrec.seed_list[];
  sums _pgrec.scored_list[] := array_fill(NULL::_pgrec.scored_list, ARRAY[cardinality(weights.unseen)]);
BEGIN
  FOR signal IN
    SELECT * FROM _pgrec.list_signals() s
    WHERE s.max_seeds IS NOT NULL AND _pgrec.is_signal_used(weights, s.signal_index)
      AND (include_seen OR weights.unseen[s.signal_index] > 0)
  LOOP
    lists := _pgrec.weight_seed_lists(
      _pgrec.find_signal_lists(model, signal.name, seeds.item_ids[:signal.max_seeds], matrix),
      seeds, signal.signal_index, signal.rank_exponent, signal.prefix_length, false);
    all_lists := all_lists || lists;
    sums[signal.signal_index] := _pgrec.sum_seed_lists(lists);
    IF model.min_item_users > 1 AND signal.name <> 'content' THEN
      sums[signal.signal_index] := _pgrec.remove_private_items(model, signal.name, sums[signal.signal_index]);
    END IF;
    IF dislikes.item_ids IS NOT NULL AND weights.unseen[signal.signal_index] > 0 THEN
      SELECT * INTO dislike_signal FROM _pgrec.list_signals() s WHERE s.name = 'dislike';
      dislike_lists := dislike_lists || _pgrec.weight_seed_lists(
        _pgrec.find_signal_lists(model, signal.name, dislikes.item_ids[:signal.max_seeds], matrix),
        dislikes, dislike_signal.signal_index, dislike_signal.rank_exponent, signal.prefix_length, true);
    END IF;
  END LOOP;
  IF dislike_lists IS NOT NULL THEN
    all_lists := all_lists || dislike_lists;
    sums[dislike_signal.signal_index] := _pgrec.sum_seed_lists(dislike_lists);
  END IF;
  RETURN ROW(seeds.item_ids = '{}' AND all_lists = '{}', '{}'::int[], weights, all_lists, sums);
END $$;

CREATE FUNCTION _pgrec.get_max_seeds()
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT max(s.max_seeds) FROM _pgrec.list_signals() s);

-- A caller that scores only unseen items may pass include_seen => false, which omits the signals that only seen
-- items have, such as 'repeat'.
CREATE FUNCTION _pgrec.build_user_profile(
  model _pgrec.model, vector _pgrec.user_vector, matrix _pgrec.scored_list[] DEFAULT NULL,
  include_seen boolean DEFAULT true)
RETURNS _pgrec.ranking_profile LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  max_dislikes constant int := 50;
  repeat_index constant int := _pgrec.get_signal_index('repeat');
  positive_ids constant int[] := _pgrec.find_positive_items(model, vector);
  profile _pgrec.ranking_profile := _pgrec.build_profile(
    model, _pgrec.select_seeds(vector, positive_ids, _pgrec.get_max_seeds()),
    CASE WHEN vector.disliked_ids <> '{}' THEN _pgrec.select_seeds(vector, vector.disliked_ids, max_dislikes) END,
    matrix, include_seen);
BEGIN
  profile.seen_ids := coalesce(vector.item_ids, '{}');
  IF include_seen AND (profile.weights).seen[repeat_index] <> 0 THEN
    profile.signal_sums[repeat_index] := _pgrec.sum_repeats(model, vector, positive_ids);
  END IF;
  RETURN profile;
END $$;

-- The order of a cart means nothing: its items are seeds of equal weight. A cart states what the visitor wants now, so
-- the signals that are the same for everyone count for less than in a user's list.
CREATE FUNCTION _pgrec.build_cart_profile(model _pgrec.model, item_ids int[])
RETURNS _pgrec.ranking_profile LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  seedless_scale constant float8 := 0.25;
  profile _pgrec.ranking_profile := _pgrec.build_profile(
    model, _pgrec.select_seeds(NULL, _pgrec.to_set(item_ids), _pgrec.get_max_seeds()), NULL, NULL, false);
  weights _pgrec.signal_weights := profile.weights;
BEGIN
  weights.unseen := ARRAY(
    SELECT weights.unseen[s.signal_index] * CASE WHEN s.rank_exponent IS NULL THEN seedless_scale ELSE 1 END
    FROM _pgrec.list_signals() s);
  profile.weights := weights;
  RETURN profile;
END $$;
