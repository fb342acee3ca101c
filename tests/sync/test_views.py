"""Views and joins as sources."""

import pytest
from harness import Model, expect_error, list_catalog_objects, open_transaction

SHOP = """
CREATE TABLE customers (id int PRIMARY KEY);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customers ON DELETE CASCADE, paid bool);
CREATE TABLE order_items (order_id int REFERENCES orders ON DELETE CASCADE, sku text);
CREATE INDEX ON orders (customer_id);
CREATE INDEX ON order_items (order_id);
CREATE VIEW purchases AS SELECT customer_id, sku FROM orders JOIN order_items ON order_id = id WHERE paid;
INSERT INTO customers VALUES (1), (2), (3), (4);
INSERT INTO orders VALUES (10, 1, true), (20, 2, true), (30, 3, false), (40, 4, true);
INSERT INTO order_items VALUES (10, 'A'), (10, 'B'), (20, 'A'), (20, 'C'), (30, 'B'), (30, 'C'), (40, 'A');
"""
ORDER_USERS = "SELECT customer_id FROM changed"
LINE_USERS = "SELECT customer_id FROM changed JOIN orders ON orders.id = changed.order_id"
WRITES = [
    "INSERT INTO order_items VALUES (10, 'D')",
    "UPDATE orders SET paid = true WHERE id = 30",
    "UPDATE order_items SET order_id = 20 WHERE sku = 'D'",
    "UPDATE orders SET customer_id = 2 WHERE id = 10",
    "DELETE FROM order_items WHERE sku = 'C'",
    "DELETE FROM orders WHERE id = 10",
    "DELETE FROM customers WHERE id = 2",
    "WITH o AS (INSERT INTO orders VALUES (50, 1, true) RETURNING id) INSERT INTO order_items SELECT id, 'E' FROM o",
    "TRUNCATE order_items",
]


def shop_model(db, source="purchases", **options):
    return Model(db, source, "shop", user_column="customer_id", item_column="sku", **options).attach()


def watch_all(model):
    model.call_admin("watch", "orders", ORDER_USERS)
    model.call_admin("watch", base_table="order_items", users=LINE_USERS)


@pytest.fixture
def shop(db):
    db.execute(SHOP)
    return shop_model(db)


def test_a_view_is_manual_until_all_its_tables_are_watched(db, shop):
    assert shop.get_status().freshness == "manual"
    db.execute(WRITES[0])
    assert "D" not in shop.get_likes()
    shop.refresh()
    shop.assert_exact()
    shop.call_admin("watch", "orders", ORDER_USERS)
    assert shop.get_status().freshness == "manual"
    db.execute(WRITES[2])  # missed by every trigger
    shop.call_admin("watch", "order_items", LINE_USERS)
    assert shop.get_status().freshness == "immediate"
    shop.assert_exact()


def test_a_watched_view_follows_every_write_and_cascade(db, shop):
    watch_all(shop)
    for statement in WRITES:
        before = shop.get_likes()
        with open_transaction(db):
            db.execute(statement)
            shop.assert_exact()
        assert shop.assert_exact().item_likes() != before, statement


def test_a_watched_view_may_be_deferred(db, shop):
    watch_all(shop)
    shop.configure(freshness="deferred")
    db.execute(WRITES[0])
    assert "D" not in shop.get_likes()
    shop.refresh()
    shop.assert_exact()


def test_tables_under_a_nested_view_are_found(db):
    db.execute(SHOP + "CREATE VIEW outer_view AS SELECT * FROM purchases")
    model = shop_model(db, "outer_view")
    watch_all(model)
    db.execute(WRITES[0])
    assert model.get_likes()["D"] == [1]


def test_watching_again_replaces_the_query(db, shop):
    shop.call_admin("watch", "order_items", "SELECT 4 FROM changed")
    watch_all(shop)
    db.execute(WRITES[0])
    shop.assert_exact()


def test_a_materialized_view_is_a_manual_source(db):
    db.execute(SHOP + "CREATE MATERIALIZED VIEW kept AS SELECT * FROM purchases; CREATE INDEX ON kept (customer_id)")
    model = shop_model(db, "kept")
    db.execute(f"{WRITES[0]}; REFRESH MATERIALIZED VIEW kept")
    model.refresh()
    assert model.get_likes()["D"] == [1]


def test_a_broken_users_query_does_not_fail_the_write(db, shop):
    watch_all(shop)
    db.execute("ALTER TABLE order_items RENAME order_id TO order_number")
    db.execute(WRITES[0])
    status = shop.get_status()
    assert shop.get_likes() == shop.build_oracle().item_likes() or (not status.healthy and status.advice)


def test_detach_removes_the_watches(db):
    db.execute(SHOP + "CREATE SCHEMA shop")
    before = list_catalog_objects(db)
    model = shop_model(db)
    watch_all(model)
    model.call_admin("detach")
    assert list_catalog_objects(db) == before


@pytest.mark.parametrize(
    ("table", "users", "named"),
    [
        ("nowhere", ORDER_USERS, "nowhere"),
        ("purchases", ORDER_USERS, "purchases"),
        ("orders", "SELECT client FROM changed", "client"),
        ("orders", "SELEKT 1", "SELEKT"),
        ("orders", "SELECT paid FROM changed", "paid"),
    ],
)
def test_a_bad_watch_is_refused(shop, table, users, named):
    with expect_error(named):
        shop.call_admin("watch", table, users)


def test_an_unwatched_view_cannot_be_immediate(shop):
    with expect_error("watch"):
        shop.configure(freshness="immediate")


def test_a_line_is_added_while_its_order_moves_to_another_customer(db, shop, connect):
    watch_all(shop)
    clerk = connect()
    with open_transaction(clerk):
        clerk.execute("INSERT INTO order_items VALUES (10, 'D')")
        db.execute("UPDATE orders SET customer_id = 3 WHERE id = 10")
    assert shop.assert_exact().item_likes()["D"] == [3]
