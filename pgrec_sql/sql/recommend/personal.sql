-- Lists for a user or a cart: the ranker's scores, through the filter stage, then padding.

-- Whether the ranker distinguishes the items that no seed points to. If not, padding orders them by like count.
CREATE OR REPLACE FUNCTION _pgrec.can_score_every_item(profile _pgrec.ranking_profile)
RETURNS boolean LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  RETURN EXISTS (SELECT FROM _pgrec.list_signals() s
                 WHERE s.name IN ('popularity', 'trend_short', 'trend_long')
                   AND (profile.weights).unseen[s.signal_index] <> 0);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.build_ranker_source(
  model _pgrec.model, profile _pgrec.ranking_profile, item_ids int[])
RETURNS _pgrec.candidate_source LANGUAGE sql STABLE PARALLEL SAFE
RETURN _pgrec.build_list_source(_pgrec.score_items(model, profile, item_ids), true);

-- Returns the entries that the ranker gives a positive score, without `because`.
CREATE OR REPLACE FUNCTION _pgrec.select_ranked_entries(
  model _pgrec.model, profile _pgrec.ranking_profile, filter _pgrec.list_filter)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  -- Lists up to this length start from the same candidates, so that a longer one extends a shorter one.
  stable_length constant int := 200;
  item_ids int[];
  entries _pgrec.entry[];
BEGIN
  IF profile.is_empty THEN
    RETURN '{}';
  ELSIF filter.among_ids IS NULL THEN
    item_ids := _pgrec.select_candidates(
      model, profile, filter.excluded_ids, CASE WHEN filter.k IS NOT NULL THEN greatest(filter.k, stable_length) END);
  ELSIF _pgrec.can_score_every_item(profile) THEN
    item_ids := filter.among_ids;
  ELSE
    item_ids := _pgrec.intersect_sets(filter.among_ids, _pgrec.select_candidates(model, profile, '{}', NULL));
  END IF;
  filter.applies_boosts := true;
  entries := _pgrec.select_entries(model, _pgrec.build_ranker_source(model, profile, item_ids), filter);

  IF filter.among_ids IS NULL AND cardinality(entries) < filter.k THEN
    item_ids := _pgrec.subtract_set(_pgrec.select_candidates(model, profile, filter.excluded_ids, NULL), item_ids);
    IF item_ids <> '{}' THEN
      filter.max_score := entries[cardinality(entries)].score;
      entries := entries
        || _pgrec.select_entries(model, _pgrec.build_ranker_source(model, profile, item_ids), filter, entries);
    END IF;
  END IF;
  RETURN entries;
END $$;

-- Returns the whole list: ranked entries with `because`, then padding, in which the neighbours of dislikes come last.
CREATE OR REPLACE FUNCTION _pgrec.recommend_for_profile(
  model _pgrec.model, profile _pgrec.ranking_profile, filter _pgrec.list_filter)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  seed_lists constant _pgrec.seed_list[] := profile.seed_lists;
  entries _pgrec.entry[];
  top_seeds record;
  demoted_ids int[];
BEGIN
  profile.seed_lists := NULL;  -- every call copies the profile, and these are most of its size
  entries := _pgrec.select_ranked_entries(model, profile, filter);
  IF entries <> '{}' THEN
    top_seeds := _pgrec.find_top_seeds(profile, seed_lists, _pgrec.get_entry_ids(entries));
    entries := _pgrec.set_reasons(model, entries, top_seeds.explained_ids, top_seeds.seed_ids);
  END IF;
  IF cardinality(entries) < filter.k AND cardinality(entries) IS DISTINCT FROM cardinality(filter.among_ids) THEN
    demoted_ids := (profile.signal_sums[_pgrec.get_signal_index('dislike')]).neighbour_ids;
    IF demoted_ids IS NOT NULL THEN
      entries := _pgrec.pad_entries(model, entries, _pgrec.exclude_ids(filter, demoted_ids));
    END IF;
    entries := _pgrec.pad_entries(model, entries, filter);
  END IF;
  RETURN entries;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.recommend_for_vector(
  model _pgrec.model, vector _pgrec.user_vector, k int, include_seen boolean,
  among_keys text[] DEFAULT NULL, excluded_keys text[] DEFAULT NULL)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  filter constant _pgrec.list_filter := _pgrec.exclude_ids(
    _pgrec.build_list_filter(model, 'item', k, among_keys, excluded_keys),
    CASE WHEN include_seen THEN vector.disliked_ids ELSE vector.item_ids END);
BEGIN
  include_seen := include_seen AND _pgrec.sets_overlap(filter.among_ids, vector.item_ids) IS NOT FALSE;
  RETURN _pgrec.recommend_for_profile(
    model, _pgrec.build_user_profile(model, vector, include_seen => include_seen), filter);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.recommend_for_user(
  model _pgrec.model, user_key text, k int, among_keys text[], excluded_keys text[], include_seen boolean)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN _pgrec.recommend_for_vector(
    model, _pgrec.get_current_user_vector(model, user_key), k, include_seen, among_keys, excluded_keys);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.recommend_for_items(
  model _pgrec.model, item_keys text[], k int, among_keys text[], excluded_keys text[])
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  filter constant _pgrec.list_filter := _pgrec.build_list_filter(model, 'item', k, among_keys, excluded_keys);
  cart_ids int[];
BEGIN
  PERFORM _pgrec.require_array_length('ids', item_keys, _pgrec.get_max_subject_count());
  cart_ids := coalesce(_pgrec.encode_keys(model.dataset_id, 'item', item_keys, NULL), '{}');
  RETURN _pgrec.recommend_for_profile(
    model, _pgrec.build_cart_profile(model, cart_ids), _pgrec.exclude_ids(filter, cart_ids));
END $$;
