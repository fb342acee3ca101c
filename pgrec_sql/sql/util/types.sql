-- Wraps an array, because the elements of an array of arrays must all have the same length.
CREATE TYPE _pgrec.id_set AS (ids int[]);
