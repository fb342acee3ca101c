-- The engine handles keys as text. These functions map a key column's type to the types used outside the engine.

-- The type of ids in published functions and views.
CREATE OR REPLACE FUNCTION _pgrec.get_public_type(column_type text)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN column_type IN ('smallint', 'integer') THEN 'bigint'
            WHEN column_type IN ('character varying', 'character') THEN 'text' ELSE column_type END;

-- The type to which search values are cast, so that an index on a column of column_type applies.
CREATE OR REPLACE FUNCTION _pgrec.get_search_type(column_type text)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE column_type WHEN 'character' THEN 'bpchar' ELSE _pgrec.get_public_type(column_type) END;

CREATE OR REPLACE FUNCTION _pgrec.get_key_type(model _pgrec.model, entity pgrec.entity_type)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN _pgrec.get_public_type(CASE entity WHEN 'item' THEN (model).item_type ELSE (model).user_type END);

-- The type of like_user_ids: int[] where the ids fit, so that intarray's operators apply.
CREATE OR REPLACE FUNCTION _pgrec.get_like_list_type(model _pgrec.model)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN (model).user_type IN ('smallint', 'integer') THEN 'int'
            ELSE _pgrec.get_key_type(model, 'user') END || '[]';

-- The SQL expression for the key of a value. Numeric values that are equal give the same key.
CREATE OR REPLACE FUNCTION _pgrec.format_key(expression text, column_type text)
RETURNS text LANGUAGE sql STABLE
RETURN format(CASE column_type WHEN 'numeric' THEN 'trim_scale(%s)::text' ELSE '%s::text' END, expression);

-- Keys sort by this number and then by their text in C order, which is also the order of uuids.
CREATE OR REPLACE FUNCTION _pgrec.get_key_number(key text, key_type text)
RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN key_type IN ('bigint', 'numeric') THEN key::numeric END;

CREATE OR REPLACE FUNCTION _pgrec.get_opposite_entity(entity pgrec.entity_type)
RETURNS pgrec.entity_type LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE entity WHEN 'item' THEN 'user'::pgrec.entity_type ELSE 'item' END;
