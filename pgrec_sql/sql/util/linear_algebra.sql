-- Solves matrix * x = rhs by Gaussian elimination. `matrix` is symmetric positive definite, flattened by rows; only its
-- upper triangle is read.
CREATE FUNCTION _pgrec.solve_linear_system(matrix float8[], rhs float8[])
RETURNS float8[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  size constant int := cardinality(rhs);
  factor float8;
  row_offset int;
BEGIN
  FOR pivot IN 0 .. size - 1 LOOP
    FOR row_index IN pivot + 1 .. size - 1 LOOP
      factor := matrix[pivot * size + row_index + 1] / matrix[pivot * size + pivot + 1];
      CONTINUE WHEN abs(factor) < 1e-15;  -- saves work on a sparse matrix, and prevents underflow
      row_offset := (row_index - pivot) * size;
      FOR cell IN row_index * size + row_index + 1 .. row_index * size + size LOOP
        matrix[cell] := matrix[cell] - factor * matrix[cell - row_offset];
      END LOOP;
      rhs[row_index + 1] := rhs[row_index + 1] - factor * rhs[pivot + 1];
    END LOOP;
  END LOOP;
  FOR pivot IN REVERSE size .. 1 LOOP
    FOR column_index IN pivot + 1 .. size LOOP
      rhs[pivot] := rhs[pivot] - matrix[(pivot - 1) * size + column_index] * rhs[column_index];
    END LOOP;
    rhs[pivot] := rhs[pivot] / matrix[(pivot - 1) * size + pivot];
  END LOOP;
  RETURN rhs;
END $$;
