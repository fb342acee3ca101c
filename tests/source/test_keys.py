"""Ids of every supported type stay distinct, sort as their own type does, and come back as given."""

from decimal import Decimal
from uuid import UUID

import pytest
from harness import (
    Model,
    assert_same,
    copy_rows,
    create_model,
    create_ratings,
    fetch_value,
    get_ids,
    open_transaction,
    skip_without_icu,
)
from oracle import Oracle
from samples import build_rows_from_likers, generate_ratings

TEXTS = ["007", "7", "", "{a,b}", "NULL", 'it\'s "q"', "a", "B", "é", "\\", " ", "%s"]
KEYS = {
    "smallint": [0, -1, 32767, -32768, 10, 9],
    "int": [0, -1, 2**31 - 1, -(2**31), 10, 9],
    "bigint": [2**53, 2**53 + 1, -(2**63), 2**63 - 1, 10, 9, -1],
    "numeric(30, 0)": [Decimal(n) for n in (0, -1, 10**29, 2**63, 10, 9)],
    "text": TEXTS,
    "varchar(12)": TEXTS,
    "uuid": [UUID(int=n) for n in (0, 2**128 - 1, 2**127, 10, 9, 2**64)],
}
PUBLISHED = {"smallint": "bigint", "int": "bigint", "varchar(12)": "text", "numeric(30, 0)": "numeric"}


@pytest.mark.parametrize(
    ("user", "item"), [*((key, key) for key in KEYS), ("uuid", "text"), ("text", "bigint"), ("int", "uuid")]
)
def test_every_function_uses_the_sources_key_types(db, user, item):
    users, items = KEYS[user], KEYS[item]
    rows = [
        (users[u - 1], items[i - 1], r) for u, i, r in generate_ratings(len(users), len(items), max_per_user=14, seed=2)
    ]
    model = create_model(db, rows[::2], {"user": user, "item": item}, likes="at_least", min_rating=1.5)
    with open_transaction(db):
        copy_rows(db, rows[1::2])
        model.assert_exact(max_count=24)  # new keys, not stored yet
    oracle = model.assert_exact(max_count=24)
    model.rebuild_matrix()
    model.rebuild_user_matrix()
    model.assert_matrix()
    model.assert_user_matrix()
    for key in items:
        filters = {"among": items[:5], "exclude": items[1:2]}
        assert_same(model.recommend(key, **filters), oracle.recommend_live(key, **filters))
    assert_same(model.recommend_for_items(items[:2]), oracle.recommend_for_items(items[:2]))
    for key in users:
        assert_same(model.recommend_for_user(key, include_seen=True), oracle.recommend_for_user(key, include_seen=True))
    assert model.call_scalar("predict_rating", users[0], items[0]) == pytest.approx(oracle.predict(users[0], items[0]))
    assert fetch_value(db, "SELECT pg_typeof(u_id)::text FROM item_item_matrix") == PUBLISHED.get(item, item)
    assert model.call_admin("verify") == []


def test_text_ties_are_in_c_order_whatever_the_columns_collation(db):
    skip_without_icu(db)
    db.execute("CREATE COLLATION dictionary (provider = icu, locale = 'en')")
    text = "text COLLATE dictionary"
    rows = build_rows_from_likers(x=["b", "A", "C"], a=["b"], B=["A"], c=["C"], D=["b"])
    model = create_model(db, rows, {"user": text, "item": text})
    assert model.get_likes()["x"] == ["A", "C", "b"]
    assert get_ids(model.recommend_live("x")) == ["B", "D", "a", "c"]
    assert get_ids(model.recommend_for_user("nobody")) == ["x", "B", "D", "a", "c"]
    model.rebuild_matrix(0, 3)
    assert get_ids(model.recommend("x", 3)) == ["B", "D", "a"]
    copy_rows(db, [("a", "x")])
    model.assert_exact()


def test_an_id_beyond_the_columns_range_is_just_unknown(db):
    model = create_model(db, [(1, 1, 5), (1, 2, 1)], likes="all")
    huge = 2**40
    assert model.recommend_live(huge) == model.recommend(huge) == model.similar_users(huge) == []
    assert model.recommend_live(1, among=[huge, 2], exclude=[huge]) == [(2, 1)]
    assert get_ids(model.recommend_for_user(huge)) == get_ids(model.recommend_for_items([huge])) == [1, 2]
    assert 1 <= model.call_scalar("predict_rating", huge, huge) <= 5


def test_keys_and_ratings_may_be_domains(db):
    db.execute("CREATE DOMAIN sku AS text CHECK (VALUE <> ''); CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    model = create_model(
        db, [(1, "A", 5), (1, "B", 5), (1, "C", 1)], {"user": "positive", "item": "sku", "rating": "positive"}
    )
    copy_rows(db, [(2, "A", 5), (2, "C", 1)])
    assert model.recommend_live("A") == [("B", 0.5)]
    assert model.recommend_live("") == model.similar_users(-1) == []


@pytest.mark.parametrize(
    ("user", "item", "rating", "time"),
    [
        ("User Id", 'item "$$" id', "select", "it's 100%I"),
        ("id", "k", "score", "model"),  # the names of arguments and results
        ("item_id", "user_id", "changed", "rating"),
    ],
)
def test_names_that_need_quoting(db, user, item, rating, time):
    columns = ['"' + name.replace('"', '""') + '"' for name in (user, item, rating, time)]
    table, catalog = '"My Shop"."Order.Lines"', '"My Shop"."All ""Items"""'
    db.execute(f"""CREATE SCHEMA "My Shop";
        CREATE TABLE {table} ({" int, ".join(columns)} int);
        CREATE TABLE {catalog} ({columns[1]} int PRIMARY KEY);
        INSERT INTO {catalog} VALUES (1), (2), (3);
        INSERT INTO {table} VALUES (1, 1, 5, 0), (1, 2, 5, 0), (1, 3, 1, 0)""")
    names = {"user_column": user, "item_column": item, "rating_column": rating, "time_column": time}
    model = Model(db, table, 'Rec\'s "A".$$ 5%', item_table=catalog, row_filter=f"{columns[2]} > 0", **names).attach()
    db.execute(f"INSERT INTO {table} VALUES (2, 1, 5, 0), (2, 3, 1, 0)")
    model.assert_exact()
    model.rebuild_matrix()
    assert model.recommend(1) == [(2, 0.5)]
    assert get_ids(model.recommend_for_user(2)) == [2]
    assert model.get_status().healthy and model.call_admin("verify") == []
    model.call_admin("detach")
    db.execute(f"DELETE FROM {table}")


@pytest.fixture(params=["citext", "nondeterministic collation"])
def caseless_type(request, db):
    if request.param == "citext":
        db.execute("CREATE EXTENSION citext")
        return "citext"
    skip_without_icu(db)
    db.execute("CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    return "text COLLATE caseless"


def assert_caseless_likes(model):
    rows = [(user.lower(), item.lower(), *rest) for user, item, *rest in model.get_source_rows()]
    stored = model.db.execute("SELECT item_id, like_user_ids::text[] FROM item_likes").fetchall()
    likes = [(item.lower(), sorted(user.lower() for user in users)) for item, users in stored]
    assert sorted(likes) == sorted(Oracle(rows, rated=False).item_likes().items())


@pytest.mark.parametrize("has_own_index", [True, False])
def test_keys_that_compare_equal_are_one_key(db, caseless_type, has_own_index):
    create_ratings(db, build_rows_from_likers(a=["Ann", "ANN"], A=["bob"], b=["ann"]), caseless_type, caseless_type)
    if has_own_index:
        db.execute("CREATE INDEX ON ratings (user_id)")
    model = Model(db).attach()
    assert (model.get_status().users, model.get_status().items) == (2, 2)
    assert model.recommend_live("A") == model.recommend_live("a") == [("b", 0.5)]
    assert get_ids(model.recommend_for_user("BOB", 1)) == ["b"]
    for statement in [
        "INSERT INTO ratings (user_id, item_id) VALUES ('BOB', 'B'), ('Cy', 'c'), ('cY', 'C'), ('aNN', 'C')",
        "DELETE FROM ratings WHERE item_id = 'A' AND user_id = 'Bob'",
        "DELETE FROM ratings WHERE user_id = 'ann'",
    ]:
        with open_transaction(db):
            db.execute(statement)
            assert_caseless_likes(model)
        model.refresh()
        assert_caseless_likes(model)
        assert model.call_admin("verify") == []
    assert model.get_status().users == 2


@pytest.mark.parametrize("key_type", ["numeric(10, 0)", "caseless"])
def test_the_sources_own_index_finds_a_users_rows(db, caseless_type, key_type):
    create_ratings(db, [(str(n // 2), n % 50) for n in range(4000)], key_type.replace("caseless", caseless_type))
    db.execute("CREATE INDEX ON ratings (user_id); ANALYZE ratings")
    model = Model(db, freshness="deferred").attach()
    rows_read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'ratings'"
    with db.transaction():
        copy_rows(db, [("7", 3)])
        rows_before = fetch_value(db, rows_read)
        model.refresh()
        assert 0 < fetch_value(db, rows_read) - rows_before < 10


def test_a_key_in_the_backlog_is_found_under_another_spelling(db, caseless_type):
    model = create_model(db, [("Ann", "a")], {"user": caseless_type, "item": caseless_type})
    with open_transaction(db):
        copy_rows(db, [("Bob", "a"), ("Bob", "New")])
        assert model.recommend_live("NEW") == [("a", 0.5)]
        assert model.similar_users("BOB") == [("Ann", 0.5)]


def test_keys_that_become_equal_are_merged(db):
    model = create_model(db, build_rows_from_likers(a=["Ann", "ANN"], A=["bob"]), {"user": "text"})
    skip_without_icu(db)
    db.execute("CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    db.execute("ALTER TABLE ratings ALTER user_id TYPE text COLLATE caseless, ALTER item_id TYPE text COLLATE caseless")
    model.configure()
    assert_caseless_likes(model)
