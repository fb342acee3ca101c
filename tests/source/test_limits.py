"""Bots, long keys, very popular items, and how like lists are stored."""

import random

import psycopg
import pytest
from harness import (
    METRICS,
    Model,
    assert_same,
    copy_rows,
    create_model,
    create_ratings,
    fetch_column,
    fetch_value,
    get_ids,
    has_bitmaps,
    open_transaction,
    wait_for_commit_throttle,
)
from samples import SMALL, TINY, build_rows_from_likers

from pgrec_sql.install import install
from pgrec_sql.server import Server


def test_a_user_is_a_bot_only_while_past_max_user_items(db):
    model = create_model(db, build_rows_from_likers(A=[1, 1, 2], B=[1, 2], C=[2]), max_user_items=2)
    assert model.get_likes() == {"A": [1], "B": [1]}
    assert model.get_status().bots == 1
    for statement, bots in [
        ("INSERT INTO ratings (user_id, item_id) VALUES (1, 'D')", 2),
        ("DELETE FROM ratings WHERE item_id = 'B'", 0),
    ]:
        with open_transaction(db):
            db.execute(statement)
            model.assert_exact()
        model.refresh()
        model.assert_exact()
        assert model.get_status().bots == bots
    model.configure(max_user_items=1)
    assert model.get_likes() == {}


def test_a_bots_ratings_are_left_out_too(db):
    model = create_model(db, TINY, metric="cosine", max_user_items=3)
    assert model.assert_exact().similar_users(2) == []


@pytest.mark.parametrize("when", ["before attach", "after attach"])
def test_a_key_past_the_limit_is_set_aside(db, when):
    longest, too_long, huge = "é" * 500, "é" * 500 + "x", random.Random(0).randbytes(3000).hex()
    rows = [("ann", longest), (longest, "A"), ("ann", too_long), (too_long, "A"), ("bob", huge), ("bob", "A")]
    early, late = (rows, []) if when == "before attach" else ([], rows)
    model = create_model(db, [("ann", "A"), *early], {"user": "text"})
    with open_transaction(db):
        copy_rows(db, late)
        model.assert_exact()
    assert model.get_likes() == {"A": ["ann", "bob", longest], longest: ["ann"]}
    model.assert_drains()
    assert model.get_status().set_aside > 0
    assert model.recommend_live(huge) == []
    db.execute("DELETE FROM ratings WHERE octet_length(user_id) > 1000 OR octet_length(item_id) > 1000")
    model.refresh()
    assert model.get_status().set_aside == 0


def test_a_huge_user_key_does_not_fail_the_write(db):
    model = create_model(db, [("ann", "A")], {"user": "text"})
    copy_rows(db, [(random.Random(0).randbytes(3000).hex(), "A"), ("bob", "A")])  # too long for any b-tree
    assert model.get_likes() == {"A": ["ann", "bob"]}
    model.assert_drains()
    assert model.get_status().set_aside == 1


@pytest.mark.parametrize("metric", METRICS)
def test_extreme_ratings_fail_neither_writes_nor_reads(db, metric):
    model = create_model(db, SMALL, {"rating": "numeric"}, metric=metric)
    extremes = ["1e400", "1e300", "1e100", "-1e100", "1e30", "1e-30", "1e-100", "1e-400"]
    copy_rows(db, [(40 + user, item, extremes[(user + item) % 8]) for user in range(8) for item in range(1, 4)])
    model.assert_drains()
    model.configure(likes="at_least")  # a mean of these would need more than thirty digits
    assert model.get_likes() == model.build_oracle().item_likes()
    assert model.call_scalar("rebuild_matrix") > 0 and model.call_scalar("rebuild_user_matrix") > 0
    assert abs(model.call_scalar("predict_rating", 41, 5)) <= 1e100


def test_an_account_with_5000_items(db):
    model = create_model(db, [(1, item) for item in range(5000)] + [(2, 0), (2, 77)])
    copy_rows(db, [(1, 5000)])
    assert model.recommend_live(0, 2) == [(77, 1), (1, 0.5)]
    assert get_ids(model.recommend_for_user(2, 1)) == [1]
    assert model.similar_users(1) == [(2, 2 / 5001)]


def test_items_with_more_likers_than_one_bitmap_holds(db):
    model = create_model(
        db, [(user, item) for user in range(16_000) for item in range(1, 6) if item < 3 or user % item]
    )
    assert has_bitmaps(db)
    with open_transaction(db):
        copy_rows(db, [(user, item) for user in range(16_000, 16_040) for item in (1, 4, 6)])
        db.execute("DELETE FROM ratings WHERE user_id IN (1, 9001, 15999) AND item_id < 4")
        oracle = model.build_oracle()
        assert model.recommend_live(1) == oracle.recommend_live(1)
        assert_same(model.recommend_live(1, metric="rp3beta"), oracle.recommend_live(1, metric="rp3beta"))
    model.rebuild_matrix()
    assert model.get_matrix() == oracle.items.compute_matrix()


def test_long_user_keys_that_share_a_prefix_stay_distinct(db):
    person, bot = "x" * 400 + "person", "x" * 400 + "bot"
    model = create_model(
        db, build_rows_from_likers(A=[person, bot], B=[bot], C=[bot]), {"user": "text"}, max_user_items=2
    )
    with open_transaction(db):
        copy_rows(db, [(person, "B")])
        model.assert_exact()
    model.refresh()
    assert model.get_likes() == {"A": [person], "B": [person]}
    assert model.call_admin("verify") == []


@pytest.fixture
def default_wal_db():
    """The shared server has wal_level = logical, at which an update logs its whole row."""
    with Server({"fsync": "off"}) as server, psycopg.connect(server.url, autocommit=True) as db:
        install(server.url)
        yield db


def test_one_like_of_an_item_with_50000_likers_writes_little_wal(default_wal_db):
    db = default_wal_db
    for table in ("ratings", "bare"):
        create_ratings(db, table=table)
        db.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = off); CREATE INDEX ON {table} (user_id)")
        db.execute(f"INSERT INTO {table} (user_id, item_id) SELECT n, 1 + n % 2 FROM generate_series(1, 100000) n")
    model = Model(db).attach()

    def measure_like_wal(table, user):
        wait_for_commit_throttle(db)  # so that each like is applied by its own commit
        start = fetch_value(db, "SELECT pg_current_wal_insert_lsn()")
        db.execute(f"INSERT INTO {table} (user_id, item_id) VALUES ({user}, 1)")
        return fetch_value(db, "SELECT pg_current_wal_insert_lsn() - %s", [start])

    def measure_median_wal(table):  # full-page images and other processes' WAL add outliers
        return sorted(measure_like_wal(table, user) for user in range(1, 100_000, 2442))[20]

    assert measure_median_wal("ratings") <= 20 * measure_median_wal("bare")
    assert model.get_status().backlog == 0 and len(model.get_likes()[1]) == 50_041


def test_the_items_that_some_users_like_are_found_through_the_gin_index(db, admin):
    create_model(db, [(user, (user + step) % 5000) for user in range(5000) for step in range(3)])
    db.execute("VACUUM ANALYZE pgrec.item_posting_chunks")
    indexes = fetch_column(
        db, "SELECT indexname FROM pg_indexes WHERE tablename = 'item_posting_chunks' AND indexdef ~ 'gin__int_ops'"
    )
    plan = fetch_column(db, "EXPLAIN SELECT * FROM _pgrec.scan_items_liked_by(1, '{7, 8}')")
    assert any(f"Index Scan on {index}" in line for index in indexes for line in plan), plan
    assert fetch_value(db, "SELECT count(*) FROM _pgrec.scan_items_liked_by(1, '{7}')") == 3
