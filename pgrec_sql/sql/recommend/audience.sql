-- recommend_users: the users who like an item's neighbours.

-- Returns the item's neighbours in ascending id order. Each has its matrix score plus its content score, both as a
-- share of the best of their kind. The item itself has score 1.
CREATE OR REPLACE FUNCTION _pgrec.find_audience_seeds(model _pgrec.model, item_id int)
RETURNS _pgrec.scored_list LANGUAGE plpgsql STABLE AS $$
DECLARE
  max_neighbours constant int := 100;
  lists constant _pgrec.scored_list[] := ARRAY[ROW(item_id, ARRAY[item_id], '{1}')::_pgrec.scored_list]
    || _pgrec.find_content_lists(model, ARRAY[item_id])
    || ARRAY(SELECT ROW(l.id, l.neighbour_ids[:max_neighbours], l.scores[:max_neighbours])::_pgrec.scored_list
             FROM unnest(_pgrec.find_similarity_lists(model, ARRAY[item_id])) l);
  seeds _pgrec.scored_list;
BEGIN
  SELECT array_agg(id), array_agg(score) INTO seeds.neighbour_ids, seeds.scores
  FROM (SELECT id, sum(score) AS score
        FROM (SELECT unnest(l.neighbour_ids) AS id, unnest(l.scores) / l.scores[1] AS score FROM unnest(lists) l) terms
        GROUP BY id ORDER BY id) summed;
  RETURN seeds;
END $$;

-- Returns the users who may dislike one of item_ids. Postings do not tell a dislike from another interaction.
CREATE OR REPLACE FUNCTION _pgrec.find_possible_dislikers(model _pgrec.model, item_ids int[])
RETURNS int[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN _pgrec.to_set(ARRAY(
    SELECT unnest(chunk.other_user_ids) FROM pgrec.item_posting_chunks chunk
    WHERE chunk.item_id = ANY (item_ids) AND chunk.dataset_id = model.dataset_id
      AND _pgrec.can_have_dislikes(model)));
END $$;

-- Returns what each seed adds to each user's score: its own score, negated for a dislike, and decayed by the age of
-- the user's interaction unless reference_time is NULL. Only the vectors of disliker_ids are read.
CREATE OR REPLACE FUNCTION _pgrec.scan_audience_terms(
  dataset_id int, seed_ids int[], seed_scores float8[], disliker_ids int[], reference_time float8)
RETURNS TABLE (user_id int, seed_id int, term float8) LANGUAGE sql STABLE AS $$
  SELECT user_id, seed_id, seed_score * CASE WHEN reference_time IS NULL THEN 1 ELSE
    -- A half-life of 30 days. least() ignores a NULL time, which therefore gets the maximum of 40 half-lives.
    0.5::float8 ^ greatest(least((reference_time - event_time) / (30 * 86400), 40), 0) END
  FROM (SELECT unnest(chunk.like_user_ids), chunk.item_id, seed_scores[width_bucket(chunk.item_id, seed_ids)],
               unnest(chunk.like_times)
        FROM pgrec.item_posting_chunks chunk
        WHERE chunk.item_id = ANY (seed_ids) AND chunk.dataset_id = scan_audience_terms.dataset_id
        UNION ALL
        SELECT vector.id, item_id, -seed_scores[width_bucket(item_id, seed_ids)],
               vector.times[width_bucket(item_id, vector.item_ids)]
        FROM pgrec.user_vectors vector, unnest(_pgrec.intersect_sets(vector.disliked_ids, seed_ids)) item_id
        WHERE vector.id = ANY (disliker_ids) AND vector.dataset_id = scan_audience_terms.dataset_id
       ) interactions(user_id, seed_id, seed_score, event_time)
$$;

CREATE OR REPLACE FUNCTION _pgrec.recommend_users(model _pgrec.model, item_key text, k int, include_seen boolean)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  filter constant _pgrec.list_filter := _pgrec.build_list_filter(model, 'user', k);
  own_id constant int := (_pgrec.encode_keys(model.dataset_id, 'item', ARRAY[item_key], NULL))[1];
  reference_time constant float8 := _pgrec.get_trend_time(model);
  seeds _pgrec.scored_list;
  disliker_ids int[];
  excluded_ids int[];
  users _pgrec.scored_list;
  entries _pgrec.entry[];
BEGIN
  PERFORM _pgrec.require_bounded_k(k);
  IF own_id IS NULL THEN
    RETURN '{}';
  END IF;
  seeds := _pgrec.find_audience_seeds(model, own_id);
  disliker_ids := _pgrec.find_possible_dislikers(model, seeds.neighbour_ids);
  excluded_ids := CASE WHEN include_seen
    THEN ARRAY(SELECT t.user_id
               FROM _pgrec.scan_audience_terms(model.dataset_id, ARRAY[own_id], '{1}', disliker_ids, NULL) t
               WHERE t.term < 0)
    ELSE ARRAY(SELECT unnest(r.users) FROM _pgrec.scan_item_ratings(model.dataset_id, ARRAY[own_id], NULL, NULL) r) END;

  SELECT array_agg(user_id), array_agg(score) INTO users.neighbour_ids, users.scores
  FROM (SELECT t.user_id, _pgrec.round_to_40_bits(sum(t.term)) AS score
        FROM _pgrec.scan_audience_terms(
          model.dataset_id, seeds.neighbour_ids, seeds.scores, disliker_ids, reference_time) t
        GROUP BY t.user_id HAVING sum(t.term) > 0 ORDER BY score DESC) scored;
  entries := _pgrec.select_entries(model, _pgrec.build_list_source(users), _pgrec.exclude_ids(filter, excluded_ids));

  RETURN (SELECT _pgrec.set_reasons(model, entries, array_agg(user_id), array_agg(seed_id))
          FROM (SELECT t.*, rank() OVER (PARTITION BY t.user_id ORDER BY t.term DESC) AS term_rank
                FROM _pgrec.scan_audience_terms(model.dataset_id, seeds.neighbour_ids, seeds.scores, NULL,
                                                reference_time) t
                WHERE (t.user_id IN (SELECT unnest(_pgrec.get_entry_ids(entries)))) IS TRUE) ranked
          WHERE term_rank = 1);
END $$;
