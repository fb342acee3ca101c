-- The demo, as a psql script that prints each query and its result.
SELECT count(*) AS rating_count, count(DISTINCT user_id) AS user_count, max(user_id) + 1 AS new_user_id,
       max(rated_at) AS latest_time
FROM ratings \gset
SELECT (array_agg(id ORDER BY rating_count DESC, id))[1] AS movie_id,
       (array_agg(id ORDER BY rating_count, id DESC))[1] AS rare_movie_id, count(*) AS movie_count
FROM movies JOIN (SELECT movie_id AS id, count(*) AS rating_count FROM ratings GROUP BY 1) rated USING (id) \gset
SELECT title, genres, (SELECT max(id) + 1 FROM movies) AS new_movie_id FROM movies WHERE id = :movie_id \gset
\set ECHO queries

\echo '\n-- 1. A table has' :rating_count 'ratings of' :movie_count 'movies by' :user_count 'users. Attach it.'
\o /dev/null
SELECT pgrec.attach('ratings', user_column => 'user_id', item_column => 'movie_id', rating_column => 'rating',
                    time_column => 'rated_at', item_table => 'movies', feature_columns => '{genres}');
\o

\echo '\n-- 2. Users who like' :title 'also like these. The list is exact, and computed now.'
SELECT title, genres, round(score::numeric, 4) AS score
FROM recommend_live(:movie_id, 5) JOIN movies ON id = item_id ORDER BY score DESC, id;

\echo '-- 3. Store the ten best neighbours of every movie, and the same list is an index lookup.'
SELECT rebuild_matrix(0.01, 10) AS pairs;
SELECT title, genres, round(score::numeric, 4) AS score
FROM recommend(:movie_id, 5) JOIN movies ON id = item_id ORDER BY score DESC, id;

\echo '-- 4. Train the ranker: it learns from these ratings how much each signal predicts the next one.'
SELECT signal, round(weight::numeric, 2) AS weight FROM train_ranker() WHERE NOT include_seen;

\echo '-- 5. Trending movies are the most liked of recent days, not of all time. A new user gets these.'
SELECT title, genres, cardinality(movies.like_user_ids) AS all_time_likes, round(score::numeric, 1) AS score
FROM recommend_trending(5) JOIN movies ON id = item_id ORDER BY score DESC, id;

\echo '-- 6. User' :new_user_id 'gives' :title 'five stars, and another movie one. Their list changes at once.'
INSERT INTO ratings (user_id, movie_id, rating, rated_at)
VALUES (:new_user_id, :movie_id, 5, :'latest_time'), (:new_user_id, :rare_movie_id, 1, :'latest_time');
SELECT movie.title, movie.genres, seed.title AS because
FROM recommend_for_user(:new_user_id, 5)
JOIN movies movie ON movie.id = item_id LEFT JOIN movies seed ON seed.id = because ORDER BY score DESC, movie.id;

\echo '-- 7. Each score can be explained. These are the terms of the first one.'
SELECT signal, title AS because, round(contribution::numeric, 2) AS contribution
FROM explain_recommendation(:new_user_id, (SELECT item_id FROM recommend_for_user(:new_user_id, 1))) terms
LEFT JOIN movies ON id = because ORDER BY terms.contribution DESC;

\echo '-- 8. The live scores of step 2 include the new rating too, with no job to run.'
SELECT title, genres, round(score::numeric, 4) AS score
FROM recommend_live(:movie_id, 5) JOIN movies ON id = item_id ORDER BY score DESC, id;

\echo '-- 9. A new movie has no ratings. After a refresh, its genres give it neighbours.'
INSERT INTO movies (id, title, genres) VALUES (:new_movie_id, 'A New Release', :'genres');
\o /dev/null
SELECT refresh_matrix();
\o
SELECT title, genres FROM recommend(:new_movie_id, 5) JOIN movies ON id = item_id ORDER BY score DESC, id;
