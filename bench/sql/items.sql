-- A catalog of the source's items, each with one of 20 categories and two of 1,000 tags, assigned pseudorandomly.
CREATE TABLE items AS
SELECT item_id, hash % 20 AS category, ARRAY[hash / 20 % 500, 500 + hash / 10000 % 500] AS tags
FROM (SELECT item_id, hashint8(min(id)) & 2147483647 AS hash FROM ratings GROUP BY item_id) hashed_items;
ALTER TABLE items ADD PRIMARY KEY (item_id);
ANALYZE ratings, items;
