-- Reads and writes pgrec.neighbour_lists. Citus may shard the table, so each statement on it has no join and only
-- scalar or array parameters, and its function is listed in citus/sharded_tables.sql.
--
-- A stored list is always a prefix of its id's true ranking. score_cutoff is NULL if that is the whole ranking above
-- the threshold. Otherwise the list has every neighbour that scores above score_cutoff, and of those that tie with it,
-- the first by key.

-- The length of a stored list. The reserve entries after the first k replace neighbours that drop out.
CREATE FUNCTION _pgrec.add_reserve_entries(k int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN k + 3 + k / 16;

-- Returns the first k entries of the lists of `ids`.
CREATE FUNCTION _pgrec.get_served_lists(dataset_id int, entity pgrec.entity_type, ids int[])
RETURNS _pgrec.scored_list[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(
    SELECT ROW(l.id, l.neighbour_ids[:l.served_count], l.scores[:l.served_count])::_pgrec.scored_list
    FROM pgrec.neighbour_lists l
    WHERE l.id = ANY (ids) AND l.dataset_id = get_served_lists.dataset_id AND l.entity = get_served_lists.entity);
END $$;

-- How many stored lists a refresh holds in memory at a time.
CREATE FUNCTION _pgrec.get_list_chunk_size()
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 2048;

CREATE FUNCTION _pgrec.get_stored_lists(
  dataset_id int, entity pgrec.entity_type, ids int[], OUT lists pgrec.neighbour_lists[])
LANGUAGE plpgsql STABLE AS $$
BEGIN
  -- Citus cannot plan this query as the right side of an assignment.
  SELECT ARRAY(
    SELECT l FROM pgrec.neighbour_lists l
    WHERE l.id = ANY (ids) AND l.dataset_id = get_stored_lists.dataset_id AND l.entity = get_stored_lists.entity
  ) INTO lists;
END $$;

-- Returns, by id, the lowest score that each list of `ids` admits. It is infinite for any other id.
CREATE FUNCTION _pgrec.get_score_cutoffs(dataset_id int, entity pgrec.entity_type, ids int[], threshold float8)
RETURNS float8[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  score_cutoffs float8[] := array_fill('Infinity'::float8, ARRAY[coalesce(_pgrec.find_max(ids), 0)]);
  list record;
BEGIN
  FOR list IN SELECT l.id, l.score_cutoff FROM pgrec.neighbour_lists l
              WHERE l.id = ANY (ids) AND l.dataset_id = get_score_cutoffs.dataset_id
                AND l.entity = get_score_cutoffs.entity
  LOOP
    score_cutoffs[list.id] := coalesce(list.score_cutoff, threshold);
  END LOOP;
  RETURN score_cutoffs;
END $$;

-- Returns the ids of the lists that contain any of `ids`, and perhaps of some that once did. Lists that are not
-- indexed are scanned, and so are all lists unless use_index: a GIN search compares each match with every key.
CREATE FUNCTION _pgrec.find_containing_lists(dataset_id int, entity pgrec.entity_type, ids int[], use_index boolean)
RETURNS int[] LANGUAGE plpgsql STABLE SET enable_bitmapscan = on AS $$
DECLARE
  scanned_ids int[];
  indexed_ids int[];
BEGIN
  SELECT array_agg(l.id) INTO scanned_ids FROM pgrec.neighbour_lists l
  WHERE l.dataset_id = find_containing_lists.dataset_id AND l.entity = find_containing_lists.entity
    AND l.is_indexed <= (NOT use_index) AND l.served_count >= 0 AND _pgrec.sets_overlap(l.neighbour_ids, ids);
  IF use_index THEN
    -- The addition and the casts leave the GIN index as the only access path.
    SELECT array_agg(m.id) INTO indexed_ids FROM pgrec.list_members m
    WHERE m.neighbour_ids OPERATOR(pg_catalog.&&) ids
      AND m.dataset_id + 0 = find_containing_lists.dataset_id AND m.entity::text = find_containing_lists.entity::text;
  END IF;
  RETURN _pgrec.to_set(coalesce(scanned_ids || indexed_ids, '{}'));
END $$;

CREATE FUNCTION _pgrec.count_pairs(dataset_ids int[], entity pgrec.entity_type)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT coalesce(sum(l.served_count), 0) FROM pgrec.neighbour_lists l
          WHERE l.dataset_id = ANY (dataset_ids) AND l.entity = count_pairs.entity AND l.served_count >= 0);
END $$;

-- Makes pgrec.list_members cover `lists`. A write adds a GIN entry for each neighbour, so a row is rewritten only if
-- its list has gained a neighbour or lost half of them.
CREATE FUNCTION _pgrec.index_list_members(
  target_dataset_id int, target_entity pgrec.entity_type, lists _pgrec.scored_list[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO pgrec.list_members (dataset_id, entity, id, neighbour_ids)
  SELECT target_dataset_id, target_entity, list.id, _pgrec.sort_array(list.neighbour_ids) FROM unnest(lists) list
  WHERE (SELECT _pgrec.subtract_set(list.neighbour_ids, m.neighbour_ids) = '{}'
                AND cardinality(m.neighbour_ids) <= 2 * cardinality(list.neighbour_ids)
         FROM pgrec.list_members m
         WHERE m.id = list.id AND m.dataset_id = target_dataset_id AND m.entity = target_entity) IS NOT true
  ON CONFLICT (id, dataset_id, entity) DO UPDATE SET neighbour_ids = excluded.neighbour_ids;
  PERFORM gin_clean_pending_list('pgrec.list_members_by_neighbour');
END $$;

-- Stores `lists` with the aligned score_cutoffs. An unchanged row is not written, which leaves less to vacuum.
-- The lists of covered_ids are indexed already, and have gained no neighbour.
CREATE FUNCTION _pgrec.write_lists(
  target_dataset_id int, target_entity pgrec.entity_type, k int, lists _pgrec.scored_list[], score_cutoffs float8[],
  covered_ids int[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  -- Scanning fewer lists costs less than maintaining the index, whose entries all datasets share.
  min_indexed_list_count constant int := 16000;
  is_large constant boolean := _pgrec.get_last_id(target_dataset_id, target_entity) >= min_indexed_list_count;
BEGIN
  INSERT INTO pgrec.neighbour_lists AS l (
    dataset_id, entity, id, served_count, score_cutoff, is_indexed, neighbour_ids, scores)
  SELECT target_dataset_id, target_entity, list.id, least(cardinality(list.neighbour_ids), k),
         score_cutoffs[list.ordinality], is_large, list.neighbour_ids, list.scores
  FROM unnest(lists) WITH ORDINALITY list
  ON CONFLICT (id, dataset_id, entity) DO UPDATE
  SET served_count = excluded.served_count, score_cutoff = excluded.score_cutoff, is_indexed = excluded.is_indexed,
      neighbour_ids = excluded.neighbour_ids, scores = excluded.scores
  WHERE (l.served_count, l.score_cutoff, l.is_indexed, l.neighbour_ids, l.scores) IS DISTINCT FROM
        (excluded.served_count, excluded.score_cutoff, excluded.is_indexed, excluded.neighbour_ids, excluded.scores);
  IF is_large THEN
    PERFORM _pgrec.index_list_members(target_dataset_id, target_entity, ARRAY(
      SELECT list FROM unnest(lists) list WHERE list.id NOT IN (SELECT unnest(covered_ids))));
  END IF;
END $$;

-- Makes `lists`, fresh from a kernel, the lists of `ids`. An id that has none in it loses its row.
CREATE FUNCTION _pgrec.replace_lists(
  target_dataset_id int, target_entity pgrec.entity_type, k int, ids int[], lists _pgrec.scored_list[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  deleted_ids constant int[] := _pgrec.subtract_set(ids, ARRAY(SELECT list.id FROM unnest(lists) list));
BEGIN
  DELETE FROM pgrec.neighbour_lists l
  WHERE l.id = ANY (deleted_ids) AND l.dataset_id = target_dataset_id AND l.entity = target_entity;
  DELETE FROM pgrec.list_members m
  WHERE m.id = ANY (deleted_ids) AND m.dataset_id = target_dataset_id AND m.entity = target_entity;
  PERFORM _pgrec.write_lists(target_dataset_id, target_entity, k, lists,
                             ARRAY(SELECT list.scores[_pgrec.add_reserve_entries(k)] FROM unnest(lists) list));
END $$;
