-- Limits on the arguments of the published lists.

-- The most ids in `among` and in `exclude`.
CREATE OR REPLACE FUNCTION _pgrec.get_max_filter_length()
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 100000;

-- The most ids in a cart, in rank_for_user and in find_liked_items.
CREATE OR REPLACE FUNCTION _pgrec.get_max_subject_count()
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 10000;

CREATE OR REPLACE FUNCTION _pgrec.require_array_length(name text, keys text[], max_length int)
RETURNS void LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  IF cardinality(keys) > max_length THEN
    PERFORM _pgrec.require_argument(
      false, name, format('an array of %s ids', cardinality(keys)), format('an array of at most %s ids', max_length));
  END IF;
END $$;

-- Validates k for the lists that refuse a k past the limit. The other lists are as long as the catalog at most.
CREATE OR REPLACE FUNCTION _pgrec.require_bounded_k(k int)
RETURNS void LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  max_k constant int := 100000;
BEGIN
  IF k > max_k THEN
    PERFORM _pgrec.require_argument(false, 'k', k::text, format('0 to %s, or NULL for all', max_k));
  END IF;
END $$;
