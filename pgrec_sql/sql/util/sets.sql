-- Sets of ids as int arrays. The wrappers bind to intarray in whichever schema it is installed, so it need not be on
-- the search_path, and the planner inlines them. Every set that they return is ascending.
DO $$
DECLARE
  intarray_schema regnamespace := (SELECT extnamespace FROM pg_catalog.pg_extension WHERE extname = 'intarray');
  signature text;
  body text;
BEGIN
  FOR signature, body IN VALUES
    ('to_set(a int[]) RETURNS int[]', '%1$s.uniq(%1$s.sort(a))'),
    ('sort_array(a int[]) RETURNS int[]', '%s.sort(a)'),
    ('intersect_sets(a int[], b int[]) RETURNS int[]', 'a OPERATOR(%s.&) b'),
    ('union_sets(a int[], b int[]) RETURNS int[]', 'a OPERATOR(%s.|) b'),
    ('subtract_set(a int[], b int[]) RETURNS int[]', 'a OPERATOR(%s.-) b'),
    ('sets_overlap(a int[], b int[]) RETURNS boolean', 'a OPERATOR(%s.&&) b'),
    ('find_index(a int[], id int) RETURNS int', '%s.idx(a, id)'),
    ('find_max(a int[]) RETURNS int', '(%s.sort_desc(a))[1]'),
    ('take_prefix(a int[], positive_length int) RETURNS int[]', '%s.subarray(a, 1, positive_length)'),
    ('flatten_array(a int[]) RETURNS int[]', '%s.subarray(a, 1)')
  LOOP
    EXECUTE pg_catalog.format('CREATE OR REPLACE FUNCTION _pgrec.%s LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN %s',
                              signature, pg_catalog.format(body, intarray_schema));
  END LOOP;
END $$;

-- Binary search; = ANY would scan the array.
CREATE OR REPLACE FUNCTION _pgrec.sorted_set_contains(sorted_ids int[], id int)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(sorted_ids[width_bucket(id, sorted_ids)] = id, false);

-- Returns the index of id in sorted_ids, or NULL if it is absent.
CREATE OR REPLACE FUNCTION _pgrec.search_sorted_set(sorted_ids int[], id int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN sorted_ids[width_bucket(id, sorted_ids)] = id THEN width_bucket(id, sorted_ids) END;

-- Returns the sets end to end, or NULL for none. Appending copies the whole array, so each pass joins them into parts
-- of a bounded length, which then grows.
CREATE OR REPLACE FUNCTION _pgrec.concatenate_sets(sets _pgrec.id_set[])
RETURNS int[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  length_growth constant int := 8;
  min_part_length bigint := 2048;
  next_set _pgrec.id_set;
  part _pgrec.id_set;
  parts _pgrec.id_set[];
BEGIN
  WHILE cardinality(sets) > 1 LOOP
    part := NULL;
    parts := NULL;
    FOREACH next_set IN ARRAY sets LOOP
      IF cardinality(part.ids) >= min_part_length THEN
        parts := array_append(parts, part);
        part := NULL;
      END IF;
      part.ids := part.ids || next_set.ids;
    END LOOP;
    sets := array_append(parts, part);
    min_part_length := length_growth * min_part_length;
  END LOOP;
  RETURN sets[1].ids;
END $$;

-- Adds each increment to the element of counts at the corresponding index.
CREATE OR REPLACE FUNCTION _pgrec.add_at_indexes(counts int[], indexes int[], increments int[])
RETURNS int[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  FOR n IN 1 .. cardinality(indexes) LOOP
    counts[indexes[n]] := counts[indexes[n]] + increments[n];
  END LOOP;
  RETURN counts;
END $$;
