-- Keys under citext or a nondeterministic collation, where different spellings are one key.

CREATE OR REPLACE FUNCTION _pgrec.has_equivalent_spellings(model _pgrec.model, entity pgrec.entity_type)
RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT CASE entity WHEN 'item' THEN model.item_collation IS NOT NULL OR _pgrec.is_citext(model.item_type)
                     ELSE model.user_collation IS NOT NULL OR _pgrec.is_citext(model.user_type) END
$$;

-- Returns SQL for a text value on which the built-in = and hashtextextended follow the key column's own equality.
CREATE OR REPLACE FUNCTION _pgrec.format_comparable_key(model _pgrec.model, entity pgrec.entity_type, expression text)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN _pgrec.is_citext(CASE entity WHEN 'item' THEN model.item_type ELSE model.user_type END)
    THEN format('(lower(%s::text COLLATE "default") COLLATE "C")', expression)
    ELSE format('(%s::text COLLATE %s)', expression,
                coalesce(CASE entity WHEN 'item' THEN model.item_collation ELSE model.user_collation END, '"C"')) END
$$;

-- Returns that SQL for a column named key, or NULL for a key type that has one spelling.
CREATE OR REPLACE FUNCTION _pgrec.format_equivalence(model _pgrec.model, entity pgrec.entity_type)
RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN _pgrec.has_equivalent_spellings(model, entity)
              THEN _pgrec.format_comparable_key(model, entity, 'key') END
$$;
