-- The like count of every item and user, in pages that are read whole: a join would cost more than a kernel's counting.
-- Id 1 is the first count of page 0.

CREATE OR REPLACE FUNCTION _pgrec.get_like_count_page_size()
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 256;

CREATE OR REPLACE FUNCTION _pgrec.get_like_count_page(id int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (id - 1 + _pgrec.get_like_count_page_size()) / _pgrec.get_like_count_page_size() - 1;  -- -1 for id 0

-- Returns the index of an id's count within its page.
CREATE OR REPLACE FUNCTION _pgrec.get_like_count_index(id int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (id - 1) % _pgrec.get_like_count_page_size() + 1;

CREATE OR REPLACE FUNCTION _pgrec.list_like_count_changes(entity pgrec.entity_type, users _pgrec.user_vector[])
RETURNS TABLE (id int, step int) LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT CASE entity WHEN 'item' THEN change.item_id ELSE change.user_id END, sum(change.step)::int
  FROM _pgrec.list_like_changes(users) change GROUP BY 1
$$;

-- get_like_counts relies on consecutive pages, so new ids get theirs at once, with or without likes.
CREATE OR REPLACE FUNCTION _pgrec.add_like_count_pages(
  dataset_id int, entity pgrec.entity_type, last_id int, new_id_count int)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO pgrec.like_counts (dataset_id, entity, page, max_count, counts)
  SELECT dataset_id, entity,
         generate_series(_pgrec.get_like_count_page(last_id) + 1, _pgrec.get_like_count_page(last_id + new_id_count)),
         0, array_fill(0, ARRAY[_pgrec.get_like_count_page_size()]);
END $$;

CREATE OR REPLACE FUNCTION _pgrec.update_like_counts(
  model _pgrec.model, entity_type pgrec.entity_type, ids int[], increments int[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  change record;
BEGIN
  FOR change IN
    SELECT _pgrec.get_like_count_page(id) AS page, array_agg(increment) AS increments,
           array_agg(_pgrec.get_like_count_index(id)) AS indexes
    FROM (SELECT unnest(ids) AS id, unnest(increments) AS increment) changes WHERE increment <> 0 GROUP BY 1
  LOOP
    UPDATE pgrec.like_counts stored
    SET (counts, max_count) = (SELECT new_counts, _pgrec.find_max(new_counts)
                               FROM _pgrec.add_at_indexes(stored.counts, change.indexes, change.increments) new_counts)
    WHERE stored.dataset_id = model.dataset_id AND stored.entity = entity_type AND stored.page = change.page;
  END LOOP;
END $$;

-- Returns the stored like counts that are at least min_count. Reads only the pages that have one.
CREATE OR REPLACE FUNCTION _pgrec.scan_like_counts(dataset_id int, entity pgrec.entity_type, min_count int)
RETURNS TABLE (id int, like_count int) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT * FROM (
    SELECT generate_series(page * cardinality(counts) + 1, (page + 1) * cardinality(counts)) AS id,
           unnest(counts) AS like_count
    FROM pgrec.like_counts stored
    WHERE stored.dataset_id = scan_like_counts.dataset_id AND stored.entity = scan_like_counts.entity
      AND stored.max_count >= min_count) entries
  WHERE like_count >= min_count
$$;

-- Returns all like counts of one entity type, indexed by id, with delta applied.
CREATE OR REPLACE FUNCTION _pgrec.get_like_counts(dataset_id int, entity pgrec.entity_type, delta _pgrec.delta)
RETURNS int[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  like_counts int[] := _pgrec.flatten_array(coalesce((
    SELECT array_agg(pages.counts)
    FROM (SELECT stored.counts FROM pgrec.like_counts stored
          WHERE stored.dataset_id = get_like_counts.dataset_id AND stored.entity = get_like_counts.entity
          ORDER BY stored.page) pages), '{}'));
  last_id int;
BEGIN
  IF delta.users IS NULL THEN
    RETURN like_counts;
  END IF;
  last_id := CASE entity WHEN 'item' THEN delta.last_item_id + coalesce(cardinality(delta.new_item_keys), 0)
                         ELSE delta.last_user_id + coalesce(cardinality(delta.new_user_keys), 0) END;
  like_counts := like_counts || array_fill(0, ARRAY[greatest(last_id - cardinality(like_counts), 0)]);
  RETURN (SELECT _pgrec.add_at_indexes(like_counts, coalesce(array_agg(id), '{}'), array_agg(step))
          FROM _pgrec.list_like_count_changes(entity, delta.users));
END $$;
