-- Adds a row for a tenth of all users. A commit above READ COMMITTED applies no changes, so they stay in the backlog.
BEGIN ISOLATION LEVEL REPEATABLE READ;
INSERT INTO ratings (user_id, item_id, rating)
SELECT users.user_id, item_id, rating
FROM (SELECT DISTINCT user_id FROM ratings WHERE user_id % 10 = 0) users
JOIN ratings ON id = 1 + abs(hashint4(users.user_id)) % (SELECT max(id) FROM ratings);
COMMIT;
