-- A CTE: a repeatable sample of the users who like something. Their keys never leave the database.
SELECT user_key, row_number() OVER () AS user_number
FROM scope, unnest(_pgrec.decode_ids((model).dataset_id, 'user', ARRAY(
  SELECT id::int FROM unnest(_pgrec.get_like_counts((model).dataset_id, 'user', NULL)) WITH ORDINALITY users(likes, id)
  WHERE likes > 0 ORDER BY md5(id::text) LIMIT {sample_size}
), NULL)) user_key
