-- The filter stage, through which every list passes: among, exclude, privacy, availability, boosts, ties, groups, k.

-- Validates a caller's k, among and exclude, and encodes their keys.
CREATE OR REPLACE FUNCTION _pgrec.build_list_filter(
  model _pgrec.model, entity pgrec.entity_type, k int,
  among_keys text[] DEFAULT NULL, excluded_keys text[] DEFAULT NULL, delta _pgrec.delta DEFAULT NULL)
RETURNS _pgrec.list_filter LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  filter _pgrec.list_filter := ROW(entity, _pgrec.validate_k(k), NULL, NULL, '{}', false, NULL);
BEGIN
  IF among_keys IS NOT NULL OR excluded_keys IS NOT NULL THEN
    PERFORM _pgrec.require_array_length('among', among_keys, _pgrec.get_max_filter_length()),
            _pgrec.require_array_length('exclude', excluded_keys, _pgrec.get_max_filter_length());
    filter.excluded_ids := coalesce(_pgrec.encode_keys(model.dataset_id, entity, excluded_keys, delta), '{}');
  END IF;
  IF delta.users IS NOT NULL THEN
    filter.among_ids := _pgrec.encode_keys(model.dataset_id, entity, among_keys, delta);
  ELSIF among_keys IS NOT NULL THEN
    SELECT coalesce(array_agg(id), '{}'), array_agg(key) INTO filter.among_ids, filter.among_keys
    -- + 0 keeps the planner from reading the primary key for its order.
    FROM (SELECT * FROM _pgrec.scan_dictionary(model.dataset_id, entity) d
          WHERE d.key COLLATE "C" = ANY (among_keys) ORDER BY d.id + 0) known;
  END IF;
  RETURN filter;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.exclude_ids(filter _pgrec.list_filter, ids int[])
RETURNS _pgrec.list_filter LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  filter.excluded_ids := _pgrec.to_set(filter.excluded_ids || array_remove(ids, NULL));
  RETURN filter;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.get_entry_ids(entries _pgrec.entry[])
RETURNS int[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  RETURN ARRAY(SELECT e.id FROM unnest(entries) e);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.decode_candidates(
  model _pgrec.model, filter _pgrec.list_filter, ids int[], delta _pgrec.delta)
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  among_keys constant text[] := filter.among_keys;
BEGIN
  IF among_keys IS NULL THEN
    RETURN _pgrec.decode_ids(model.dataset_id, filter.entity, ids, delta);
  END IF;
  RETURN ARRAY(SELECT among_keys[width_bucket(unnest(ids), filter.among_ids)]);
END $$;

-- Returns the candidates that may follow `entries`, in order, until the list has filter.k rows. It stops at
-- score_bound, which an unfetched candidate could reach.
CREATE OR REPLACE FUNCTION _pgrec.accept_candidates(
  model _pgrec.model, entries _pgrec.entry[], candidates _pgrec.scored_list, score_bound float8,
  filter _pgrec.list_filter, hidden_ids int[], delta _pgrec.delta)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  key_type constant text := _pgrec.get_key_type(model, filter.entity);
  keys constant text[] := _pgrec.decode_candidates(model, filter, candidates.neighbour_ids, delta);
  earlier_keys text[];
  attributes record;
  boosts float8[];
  group_ids int[];
  group_sizes int[];
  candidate record;
  accepted _pgrec.entry[] := '{}';
BEGIN
  IF filter.entity = 'item' AND _pgrec.has_item_attributes(model) THEN
    -- Group ids are numbered for each call, so the earlier entries are looked up again, after the candidates.
    IF model.max_per_group IS NOT NULL THEN
      earlier_keys := ARRAY(SELECT e.key FROM unnest(entries) e);
    END IF;
    attributes := _pgrec.read_item_attributes(model, keys || earlier_keys);
    boosts := attributes.boosts[:cardinality(keys)];
    group_ids := attributes.group_ids[:cardinality(keys)];
    IF earlier_keys <> '{}' THEN
      group_sizes := _pgrec.count_group_members(attributes.group_ids[cardinality(keys) + 1:]);
    END IF;
  END IF;
  FOR candidate IN
    SELECT id, key, CASE WHEN filter.applies_boosts THEN score * coalesce(boost, 1) ELSE score END AS score, group_id
    FROM (SELECT unnest(candidates.neighbour_ids) AS id, unnest(keys) AS key, unnest(candidates.scores) AS score,
                 unnest(boosts) AS boost, unnest(group_ids) AS group_id) fetched
    WHERE boost IS DISTINCT FROM 0 AND id NOT IN (SELECT unnest(hidden_ids))
    ORDER BY score DESC, _pgrec.get_key_number(key, key_type), key COLLATE "C"
  LOOP
    EXIT WHEN candidate.score <= score_bound OR cardinality(entries) + cardinality(accepted) >= filter.k;
    CONTINUE WHEN candidate.score > filter.max_score;
    IF candidate.group_id IS NOT NULL THEN
      CONTINUE WHEN group_sizes[candidate.group_id] >= model.max_per_group;
      group_sizes[candidate.group_id] := coalesce(group_sizes[candidate.group_id], 0) + 1;
    END IF;
    accepted := accepted || ROW(candidate.id, candidate.key, candidate.score, NULL)::_pgrec.entry;
  END LOOP;
  RETURN accepted;
END $$;

-- Returns an array of member counts, indexed by group id.
CREATE OR REPLACE FUNCTION _pgrec.count_group_members(group_ids int[])
RETURNS int[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  group_id int;
  group_sizes int[] := '{}';
BEGIN
  FOREACH group_id IN ARRAY coalesce(array_remove(group_ids, NULL), '{}') LOOP
    group_sizes[group_id] := coalesce(group_sizes[group_id], 0) + 1;
  END LOOP;
  RETURN group_sizes;
END $$;

-- Returns how many candidates each round of the over-fetch loop fetches; NULL is all.
CREATE OR REPLACE FUNCTION _pgrec.list_fetch_limits(missing_count int, has_group_limit boolean)
RETURNS int[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  reserve_count constant int := 3 + missing_count / 8;  -- covers a few ties and unavailable items
  group_factor constant int := 4;  -- similar items tend to share a group, so most of them are dropped
  second_limit constant int := 16 * missing_count + 100;
BEGIN
  RETURN ARRAY[CASE WHEN has_group_limit THEN group_factor * missing_count ELSE missing_count + reserve_count END,
               second_limit, NULL];
END $$;

-- Returns the entries from `source` that follow `entries` in a list of filter.k rows. This is the over-fetch loop: it
-- fetches a few extra candidates, then many, then all, until no unfetched candidate can change the result.
CREATE OR REPLACE FUNCTION _pgrec.select_entries(
  model _pgrec.model, source _pgrec.candidate_source, filter _pgrec.list_filter,
  entries _pgrec.entry[] DEFAULT '{}', delta _pgrec.delta DEFAULT NULL)
RETURNS _pgrec.entry[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  missing_count constant int := filter.k - cardinality(entries);
  is_boosted constant boolean := filter.applies_boosts AND model.boost_column IS NOT NULL;
  -- Scoring a finite list in full is cheaper than finding a bound on its boosts.
  fetch_limits constant int[] := CASE WHEN is_boosted AND source.kind = 'list' THEN '{NULL}'
    ELSE _pgrec.list_fetch_limits(missing_count, filter.entity = 'item' AND model.max_per_group IS NOT NULL) END;
  fetch_limit int;
  candidates _pgrec.scored_list;
  score_bound float8;
  hidden_ids int[];
  selected _pgrec.entry[] := '{}';
BEGIN
  IF missing_count <= 0 THEN
    RETURN selected;
  ELSIF entries <> '{}' THEN
    filter := _pgrec.exclude_ids(filter, _pgrec.get_entry_ids(entries));
  END IF;
  FOREACH fetch_limit IN ARRAY fetch_limits LOOP
    candidates := _pgrec.fetch_candidates(model, source, filter, fetch_limit, delta);
    EXIT WHEN candidates.neighbour_ids IS NULL;
    score_bound := candidates.scores[fetch_limit];
    IF is_boosted AND score_bound IS NOT NULL THEN
      SELECT (b.candidates).neighbour_ids, (b.candidates).scores, score_bound * b.boost_bound
      INTO candidates.neighbour_ids, candidates.scores, score_bound
      FROM _pgrec.add_boosted_candidates(model, source, filter, candidates) b;
    END IF;
    IF model.min_item_users > 1 AND filter.entity = 'item' AND source.kind <> 'trending' THEN
      hidden_ids := _pgrec.subtract_set(
        candidates.neighbour_ids,
        _pgrec.filter_shared_items(model, candidates.neighbour_ids, delta, source.uses_features));
    END IF;
    selected := _pgrec.accept_candidates(model, entries, candidates, score_bound, filter, hidden_ids, delta);
    EXIT WHEN score_bound IS NULL OR cardinality(selected) = missing_count;
  END LOOP;
  RETURN selected;
END $$;

-- Appends to `fetched` as many of the items with the highest boosts. No other item's boost exceeds boost_bound.
CREATE OR REPLACE FUNCTION _pgrec.add_boosted_candidates(
  model _pgrec.model, source _pgrec.candidate_source, filter _pgrec.list_filter, fetched _pgrec.scored_list,
  OUT candidates _pgrec.scored_list, OUT boost_bound float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  item_keys text[];
  item_ids int[];
BEGIN
  SELECT * INTO item_keys, boost_bound FROM _pgrec.read_highest_boosts(model, cardinality(fetched.neighbour_ids));
  item_ids := _pgrec.encode_keys(model.dataset_id, 'item', _pgrec.canonicalize_keys(model, 'item', item_keys), NULL);
  filter.among_ids := coalesce(_pgrec.intersect_sets(filter.among_ids, item_ids), item_ids);
  candidates := _pgrec.fetch_candidates(model, source, _pgrec.exclude_ids(filter, fetched.neighbour_ids), NULL, NULL);
  candidates.neighbour_ids := fetched.neighbour_ids || candidates.neighbour_ids;
  candidates.scores := fetched.scores || candidates.scores;
END $$;
