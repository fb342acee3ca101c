-- Only rows of item_table are recommended, so insert a placeholder for each rated movie_id that has no title.
INSERT INTO movies (id, title)
SELECT movie_id, 'Movie ' || movie_id FROM ratings GROUP BY movie_id
ON CONFLICT DO NOTHING;

CREATE INDEX ON ratings (user_id);
