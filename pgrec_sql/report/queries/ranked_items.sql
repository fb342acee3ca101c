-- A CTE: the liked items, most liked first.
SELECT item_key, like_count, row_number() OVER (ORDER BY like_count DESC, id) AS rank, count(*) OVER () AS item_count
FROM scope, _pgrec.get_like_counts((model).dataset_id, 'item', NULL) like_counts,
     unnest(like_counts, _pgrec.decode_ids((model).dataset_id, 'item',
                                           ARRAY(SELECT generate_subscripts(like_counts, 1)), NULL))
       WITH ORDINALITY items(like_count, item_key, id)
WHERE like_count > 0
