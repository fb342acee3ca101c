-- The counts are the dataset's own, because those of pgrec.status include every tenant.
SELECT pgrec.version(), now() AS generated_at,
       coalesce(dataset.user_count, 0) AS user_count, coalesce(dataset.like_count, 0) AS like_count,
       (SELECT count(*) FROM ranked_items) AS item_count,
       (SELECT last_refresh FROM pgrec.status WHERE schema = {schema}) AS refreshed_at,
       (SELECT trained_at FROM pgrec.rankers WHERE dataset_id = (model).dataset_id)
FROM scope LEFT JOIN pgrec.datasets dataset ON dataset.dataset_id = (model).dataset_id
