-- Updates the stored lists for some changed ids, without computing the other ids' lists: a changed id's scores are also
-- its scores in their lists. Every score written is exact for the current likes, so repeating a change is harmless.

-- Returns, in id order, the entries that each list of patched_ids and of the scored neighbours may admit.
-- A list of `scored` has the scores of its id in its neighbours' lists, and if is_symmetric also in its own.
CREATE FUNCTION _pgrec.group_new_entries(
  scored _pgrec.scored_list[], is_symmetric boolean, score_cutoffs float8[], patched_ids int[])
RETURNS _pgrec.scored_list[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN ARRAY(
    WITH pairs AS NOT MATERIALIZED (
      SELECT s.id, unnest(s.neighbour_ids) AS other_id, unnest(s.scores) AS score FROM unnest(scored) s)
    SELECT ROW(list_id, array_agg(id) FILTER (WHERE id IS NOT NULL),
               array_agg(score) FILTER (WHERE id IS NOT NULL))::_pgrec.scored_list
    -- A pair of two changed ids may have been scored from both sides.
    FROM (SELECT list_id, id, max(score) AS score
          FROM (SELECT other_id, id, score FROM pairs WHERE score >= score_cutoffs[other_id]
                UNION ALL
                SELECT id, other_id, score FROM pairs WHERE is_symmetric AND score >= score_cutoffs[id]
                UNION ALL
                SELECT unnest(patched_ids), NULL, NULL) entries(list_id, id, score)
          GROUP BY list_id, id) distinct_entries
    GROUP BY list_id ORDER BY list_id);
END $$;

-- A stored list and the entries to merge into it. The entries outside first_index to last_index keep their order, so a
-- patch neither sorts them nor reads their keys.
CREATE TYPE _pgrec.list_patch AS (
  id int, score_cutoff float8, ids int[], scores float8[], first_index int, last_index int, new_ids int[],
  new_scores float8[],
  is_covered boolean  -- by its row in pgrec.list_members, also after the patch
);

-- Finds the indexes that cover the entries of removed_ids, and every entry that new_entries could displace or tie with.
CREATE FUNCTION _pgrec.plan_patch(list pgrec.neighbour_lists, removed_ids int[], new_entries _pgrec.scored_list)
RETURNS _pgrec.list_patch LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  held_ids constant int[] := _pgrec.intersect_sets(list.neighbour_ids, removed_ids);
  first_index int;
  last_index int;
  removed_id int;
  new_score float8;
BEGIN
  FOREACH removed_id IN ARRAY held_ids LOOP
    first_index := least(first_index, _pgrec.find_index(list.neighbour_ids, removed_id));
    last_index := greatest(last_index, _pgrec.find_index(list.neighbour_ids, removed_id));
  END LOOP;
  first_index := coalesce(first_index, cardinality(list.scores) + 1);
  last_index := coalesce(last_index, cardinality(list.scores));
  FOREACH new_score IN ARRAY coalesce(new_entries.scores, '{}') LOOP
    WHILE list.scores[first_index - 1] <= new_score LOOP
      first_index := first_index - 1;
    END LOOP;
    WHILE list.scores[last_index + 1] >= new_score LOOP
      last_index := last_index + 1;
    END LOOP;
  END LOOP;
  RETURN ROW(list.id, list.score_cutoff, list.neighbour_ids, list.scores, first_index, last_index,
             new_entries.neighbour_ids, new_entries.scores,
             list.is_indexed AND _pgrec.subtract_set(coalesce(new_entries.neighbour_ids, '{}'), held_ids) = '{}'
            )::_pgrec.list_patch;
END $$;

-- Replaces the entries that involve changed_ids by new_entries, from group_new_entries. A list admits only what ranks
-- above its cutoff, so it can shrink. Returns the ids of the lists that are left with fewer than k entries.
CREATE FUNCTION _pgrec.patch_lists(
  query _pgrec.neighbour_query, k int, changed_ids int[], new_entries _pgrec.scored_list[])
RETURNS int[] LANGUAGE plpgsql AS $$
DECLARE
  list_length constant int := coalesce(_pgrec.add_reserve_entries(k), 2147483647);
  list_ids constant int[] := ARRAY(SELECT e.id FROM unnest(new_entries) e);
  patches _pgrec.list_patch[];
  ranks int[];
  lists _pgrec.scored_list[];
  score_cutoffs float8[];
  covered_ids int[];
  short_ids int[];
  changed_id int;
  is_changed boolean[];  -- by id
BEGIN
  FOREACH changed_id IN ARRAY changed_ids LOOP
    is_changed[changed_id] := true;
  END LOOP;
  patches := ARRAY(
    SELECT _pgrec.plan_patch(l, CASE WHEN is_changed[l.id] THEN l.neighbour_ids ELSE changed_ids END,
                             new_entries[width_bucket(l.id, (SELECT _pgrec.flatten_array(list_ids)))])
    FROM unnest(_pgrec.get_stored_lists(query.dataset_id, query.entity, list_ids)) l);
  ranks := _pgrec.compute_key_ranks(query.dataset_id, query.entity, _pgrec.to_set(ARRAY(
    SELECT unnest(p.ids[p.first_index:p.last_index] || p.new_ids) FROM unnest(patches) p)));
  SELECT array_agg(ROW(id, ids[:list_length], scores[:list_length])::_pgrec.scored_list),
         array_agg(coalesce(scores[list_length], score_cutoff)), array_agg(id) FILTER (WHERE is_covered),
         array_agg(id) FILTER (WHERE score_cutoff IS NOT NULL AND cardinality(scores) < k)
  INTO lists, score_cutoffs, covered_ids, short_ids
  FROM (
    SELECT p.id, p.score_cutoff, p.is_covered,
           p.ids[:p.first_index - 1] || sorted.ids || p.ids[p.last_index + 1:] AS ids,
           p.scores[:p.first_index - 1] || sorted.scores || p.scores[p.last_index + 1:] AS scores
    FROM unnest(patches) p, LATERAL (
      SELECT array_agg(id) AS ids, array_agg(score) AS scores
      FROM (SELECT * FROM (
              SELECT * FROM (SELECT unnest(p.ids[p.first_index:p.last_index]) AS id,
                                    unnest(p.scores[p.first_index:p.last_index]) AS score
                             WHERE is_changed[p.id] IS NULL) old_entries
              WHERE is_changed[id] IS NULL
              UNION ALL
              SELECT * FROM (SELECT unnest(p.new_ids), unnest(p.new_scores)) e(id, score)
              -- An entry at the cutoff must not rank after every old one there. A purged key has no rank.
              WHERE score IS DISTINCT FROM p.score_cutoff OR ranks[id] <= (
                SELECT max(ranks[old.id]) FROM unnest(p.ids, p.scores) old(id, score)
                WHERE old.score = p.score_cutoff)) entries
            ORDER BY score DESC, ranks[id] LIMIT list_length) top) sorted
    OFFSET 0) patched;
  PERFORM _pgrec.write_lists(query.dataset_id, query.entity, k, lists, score_cutoffs, covered_ids);
  RETURN short_ids;
END $$;

-- Whether reading all of a matrix's lists costs little beside propagating id_count ids.
CREATE FUNCTION _pgrec.is_bulk_change(id_count int, list_count int)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN id_count >= list_count / 128;

-- Propagates the scores of the first id_count unpropagated ids. Returns the ids whose lists must be computed in full.
-- Requires the matrix lock, and an empty queue for this matrix.
CREATE FUNCTION _pgrec.propagate_scores(
  model _pgrec.model, settings pgrec.matrix_settings, matrix pgrec.matrices, id_count int)
RETURNS int[] LANGUAGE plpgsql AS $$
DECLARE
  changed_ids constant int[] := matrix.unpropagated_ids[:id_count];
  is_symmetric constant boolean := (SELECT m.is_symmetric FROM _pgrec.list_metrics() m WHERE m.name = model.metric);
  is_bulk constant boolean :=
    _pgrec.is_bulk_change(cardinality(changed_ids), _pgrec.get_last_id(model.dataset_id, settings.entity));
  holder_ids constant int[] :=
    _pgrec.find_containing_lists(model.dataset_id, settings.entity, changed_ids, NOT is_bulk);
  query _pgrec.neighbour_query := _pgrec.build_neighbour_query(model, settings.entity, settings.threshold, NULL);
  scored _pgrec.scored_list[];
  score_cutoffs float8[];
  patched_own_ids int[];  -- the changed ids whose own lists follow from `scored`
BEGIN
  IF matrix.new_liker_ids IS NOT NULL THEN
    SELECT array_agg(derived), array_agg((derived).id), array_agg(candidate_set)
    INTO scored, query.restricted_ids, query.candidate_sets
    FROM _pgrec.find_affected_pairs(query, matrix, changed_ids, holder_ids);
  END IF;
  query.inward := true;
  IF is_bulk THEN
    query.score_cutoffs := _pgrec.get_score_cutoffs(
      model.dataset_id, settings.entity, _pgrec.list_ids(model.dataset_id, settings.entity), settings.threshold);
  END IF;
  scored := scored || ARRAY(SELECT l FROM _pgrec.dispatch_lists(model, query, changed_ids, NULL) l);
  score_cutoffs := coalesce(query.score_cutoffs, _pgrec.get_score_cutoffs(
    model.dataset_id, settings.entity,
    _pgrec.to_set(changed_ids || ARRAY(SELECT unnest(s.neighbour_ids) FROM unnest(scored) s)), settings.threshold));

  patched_own_ids := ARRAY(SELECT s.id FROM unnest(scored) s WHERE is_symmetric AND score_cutoffs[s.id] < 'Infinity');
  RETURN _pgrec.subtract_set(changed_ids, patched_own_ids) || ARRAY(
    SELECT unnest(_pgrec.patch_lists(query, settings.k, changed_ids, array_agg(e ORDER BY (e).id)))
    FROM (SELECT e, row_number() OVER () / _pgrec.get_list_chunk_size() AS chunk_index
          FROM unnest(_pgrec.group_new_entries(scored, is_symmetric, score_cutoffs, patched_own_ids || holder_ids)) e
          WHERE is_symmetric OR e.id NOT IN (SELECT unnest(changed_ids))) entries
    GROUP BY chunk_index);
END $$;
