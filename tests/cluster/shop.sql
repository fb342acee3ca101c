-- An events table with two tenants, and a catalog with features, groups and boosts. Products above 30 have no events.
CREATE TABLE products (id int PRIMARY KEY, brand text, tags text[], boost real);
INSERT INTO products
SELECT n, 'brand ' || n % 7, ARRAY['a' || n % 5, 'b' || n % 3], 1 + n % 4 / 2.0 FROM generate_series(1, 33) n;

CREATE TABLE events (shop_id int, user_id int, item_id int, event text, quantity int, created_at timestamptz);
INSERT INTO events
SELECT 1 + n % 2, user_id, 1 + (user_id % 4 * 6 + abs(hashint4(n + 1)) % 12) % 30,
       (ARRAY['view', 'view', 'view', 'buy', 'buy', 'hide'])[1 + abs(hashint4(n + 2)) % 6], 1 + n % 3,
       '2024-01-01 00:00+00'::timestamptz + n * interval '1 hour'
FROM generate_series(1, 900) n, LATERAL (SELECT 1 + abs(hashint4(n)) % 50) users (user_id);
