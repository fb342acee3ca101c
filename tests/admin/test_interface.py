"""The names, arguments and results that programs are written against."""

import pytest
from harness import call_function, create_model, expect_error, fetch_column, fetch_value, write_to_backlog

from pgrec_sql import __version__

LIST = "k integer DEFAULT 10, among text[] DEFAULT NULL::text[], exclude text[] DEFAULT NULL::text[]"
SCORED, EXPLAINED = "item_id text, score double precision", "item_id text, score double precision, because text"
BUILD = "threshold double precision DEFAULT 0, k integer DEFAULT 100"
METRIC = "metric text DEFAULT NULL::text"
PUBLISHED = {
    "recommend_live": (f"id text, {LIST}, {METRIC}", f"TABLE({SCORED})"),
    "recommend": (f"id text, {LIST}, fallback boolean DEFAULT false", f"TABLE({SCORED})"),
    "recommend_for_user": (f"user_id bigint, {LIST}, include_seen boolean DEFAULT false", f"TABLE({EXPLAINED})"),
    "recommend_for_items": (f"ids text[], {LIST}", f"TABLE({EXPLAINED})"),
    "similar_users": ("id bigint, k integer DEFAULT 10", "TABLE(user_id bigint, score double precision)"),
    "predict_rating": ("user_id bigint, item_id text", "double precision"),
    "item_similarity": (f"a text, b text, {METRIC}", "double precision"),
    "recommend_trending": (LIST, f"TABLE({SCORED})"),
    "rank_for_user": ("user_id bigint, ids text[]", f"TABLE({EXPLAINED})"),
    "recommend_users": (
        "item_id text, k integer DEFAULT 10, include_seen boolean DEFAULT false",
        "TABLE(user_id bigint, score double precision, because text)",
    ),
    "explain_recommendation": (
        "user_id bigint, item_id text",
        "TABLE(signal text, because text, contribution double precision)",
    ),
    "find_liked_items": ("user_ids bigint[], k integer DEFAULT 10", "TABLE(item_id text, like_count bigint)"),
    "train_ranker": ("", "TABLE(signal text, include_seen boolean, weight double precision)"),
    "rebuild_matrix": (BUILD, "bigint"),
    "rebuild_user_matrix": (BUILD, "bigint"),
    "refresh_matrix": ("max_seconds double precision DEFAULT NULL::double precision", "bigint"),
}
MAINTENANCE = ["rebuild_matrix", "rebuild_user_matrix", "refresh_matrix", "train_ranker"]
MANAGEMENT = [
    *("attach", "watch", "configure", "detach", "grant_access", "revoke_access"),
    *("verify", "evaluate", "tune", "start_rebuild", "start_training", "distribute", "version"),
]


@pytest.fixture
def shop(db):
    db.execute("CREATE TABLE products (sku text PRIMARY KEY)")
    return create_model(db, [(1, "A", 5)], schema="shop", item_table="products")


def test_published_signatures_and_view_columns(db, shop):
    functions = db.execute("""SELECT proname, pg_get_function_arguments(oid), pg_get_function_result(oid) FROM pg_proc
                              WHERE pronamespace = 'shop'::regnamespace AND proname <> 'like_user_ids'""").fetchall()
    assert sorted(functions) == sorted((name, *signature) for name, signature in PUBLISHED.items())
    for view, columns in {
        "item_likes": ["item_id", "like_user_ids"],
        "item_item_matrix": ["u_id", "v_id", "sim_score"],
        "user_user_matrix": ["u_id", "v_id", "sim_score"],
    }.items():
        assert [described.name for described in db.execute(f"TABLE shop.{view}").description] == columns


def test_every_public_object_has_a_comment(db, shop):
    comments = db.execute(
        """SELECT proname, obj_description(oid, 'pg_proc') FROM pg_proc
           WHERE pronamespace IN ('shop'::regnamespace, 'pgrec'::regnamespace)
           UNION ALL
           SELECT relname, obj_description(oid, 'pg_class') FROM pg_class
           WHERE relnamespace = 'shop'::regnamespace OR oid = 'pgrec.status'::regclass"""
    ).fetchall()
    views = ["item_likes", "item_item_matrix", "user_user_matrix", "status"]
    commented = sorted(name for name, comment in comments if comment)
    assert commented == sorted([*MANAGEMENT, *PUBLISHED, *views, "like_user_ids"])  # once each, so no overloads


def test_readers_are_stable_so_that_they_see_one_snapshot(db, shop):
    volatile = "SELECT proname FROM pg_proc WHERE pronamespace = 'shop'::regnamespace AND provolatile <> 's'"
    assert sorted(fetch_column(db, volatile)) == MAINTENANCE


def test_version(db):
    assert fetch_value(db, "SELECT pgrec.version()") == __version__


@pytest.mark.parametrize(
    ("tenant_type", "public_type", "first", "second"),
    [("int", "bigint", 1, 2), ("varchar(9)", "text", "a", "b"), ("numeric(5, 0)", "numeric", 1, 2)],
)
def test_tenant_is_last_argument_and_last_column(db, tenant_type, public_type, first, second):
    db.execute(f"""CREATE TABLE products (shop {tenant_type}, sku text, PRIMARY KEY (shop, sku));
                   CREATE TABLE orders (shop {tenant_type}, buyer int, sku text)""")
    rows = [(first, 1, "A"), (first, 1, "B"), (second, 2, "A"), (second, 2, "C")]
    db.cursor().executemany("INSERT INTO orders VALUES (%s, %s, %s)", rows)
    db.execute("INSERT INTO products SELECT shop, sku FROM orders")
    db.execute("SELECT pgrec.attach('orders', 'buyer', 'sku', item_table => 'products', tenant_column => 'shop')")
    db.execute("SELECT rebuild_matrix()")

    for name, (arguments, _) in PUBLISHED.items():
        if name not in MAINTENANCE:
            arguments += f", tenant {public_type} DEFAULT NULL::{public_type}"
        assert fetch_value(db, "SELECT pg_get_function_arguments(%s::regproc)", [name]) == arguments
    with expect_error("tenant", "shop", sqlstate="22023"):
        call_function(db, "public", "recommend", "A")
    assert call_function(db, "public", "recommend", "A", tenant=second) == [("C", 1)]

    def read_rows(query):
        return sorted(db.execute(query, [first]).fetchall())

    assert read_rows("SELECT * FROM item_item_matrix WHERE tenant = %s") == [("A", "B", 1, first), ("B", "A", 1, first)]
    assert read_rows("SELECT * FROM item_likes WHERE tenant = %s") == [("A", [1], first), ("B", [1], first)]
    assert read_rows("SELECT sku, p.like_user_ids FROM products p WHERE shop = %s") == [("A", [1]), ("B", [1])]
    totals = "SELECT users, items, likes, pairs, healthy FROM pgrec.status"
    assert db.execute(totals).fetchall() == [(2, 4, 4, 4, True)]

    write_to_backlog(db, [("INSERT INTO orders VALUES ('9', 3, 'A'), (%s, 3, 'A')", [first])])
    likes = "SELECT tenant::text, like_user_ids FROM item_likes WHERE item_id = 'A'"
    assert dict(db.execute(likes).fetchall()) == {str(first): [1, 3], str(second): [2], "9": [3]}


@pytest.mark.parametrize("key_type", ["int", "numeric(9, 0)"])
def test_view_conditions_see_only_own_model_and_compute_only_matching_lists(db, key_type):
    create_model(db, [(user, item) for user in (1, 2) for item in (1, 2, 3)], {"item": key_type}).rebuild_matrix()
    db.execute("CREATE TABLE other AS SELECT 1 AS user_id, 'not a number'::text AS item_id")
    db.execute("SELECT pgrec.attach('other', 'user_id', 'item_id', schema => 'other')")
    assert fetch_value(db, "SELECT count(*) FROM item_item_matrix WHERE u_id::text::int = 1") == 2
    plan = fetch_column(db, "EXPLAIN (ANALYZE, TIMING OFF) SELECT * FROM item_item_matrix WHERE u_id = 1")
    (list_scan,) = (line for line in plan if "Function Scan" in line and "item_list" in line)
    assert "loops=1)" in list_scan
