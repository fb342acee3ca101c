"""On every engine, the exported script builds the oracle's matrix."""

import pytest
from export.helpers import EDGE_CASE_ROWS, LIKE_RULES
from harness import METRICS, assert_same, create_ratings, skip_without_icu
from oracle import Oracle
from samples import build_rows_from_likers

K = 4


def assert_oracle_matrix(actual, oracle, threshold=0, k=K):
    expected = oracle.items.compute_matrix(threshold, k)
    assert expected
    assert_same(actual, expected)


@pytest.mark.parametrize("metric", METRICS)
def test_every_like_rule_matches_oracle(warehouse, metric):
    create_ratings(warehouse.db, EDGE_CASE_ROWS)
    warehouse.distribute_source()
    rows_without_times = [(*row[:3], None) for row in EDGE_CASE_ROWS]
    for likes in LIKE_RULES:
        actual = warehouse.run_export(rating_column="rating", metric=metric, likes=likes, k=K)
        assert_oracle_matrix(actual, Oracle(rows_without_times, metric=metric, likes=likes))


@pytest.mark.parametrize("metric", METRICS)
def test_non_default_settings_match_oracle(warehouse, metric):
    create_ratings(warehouse.db, EDGE_CASE_ROWS)
    warehouse.distribute_source()
    settings = {"metric": metric, "likes": "at_least", "min_rating": 2.5, "shrinkage": 3, "alpha": 1, "beta": 0.6}
    settings |= {"min_support": 2, "max_user_items": 11}
    limits = {"threshold": 0.002 if metric == "rp3beta" else 0.2, "k": 20}
    actual = warehouse.run_export(rating_column="rating", time_column="rated_at", **settings, **limits)
    assert_oracle_matrix(actual, Oracle(EDGE_CASE_ROWS, **settings), **limits)


@pytest.mark.parametrize("metric", METRICS)
def test_each_tenant_matches_its_own_oracle(warehouse, metric):
    create_ratings(warehouse.db, EDGE_CASE_ROWS)
    warehouse.db.execute("ALTER TABLE ratings ADD shop_id int; UPDATE ratings SET shop_id = nullif(id % 3, 0)")
    warehouse.distribute_source()
    options = {"rating_column": "rating", "time_column": "rated_at", "tenant_column": "shop_id"}
    actual = warehouse.run_export(**options, metric=metric, max_user_items=6, k=K)
    assert {row[0] for row in actual} == {1, 2}
    for tenant in (1, 2):
        query = "SELECT user_id, item_id, rating, rated_at FROM ratings WHERE shop_id = %s"
        oracle = Oracle(warehouse.db.execute(query, [tenant]).fetchall(), metric=metric, max_user_items=6)
        assert_oracle_matrix([row[1:] for row in actual if row[0] == tenant], oracle)


def test_only_pairs_with_positive_weight_are_likes(warehouse):
    warehouse.db.execute("""
        CREATE TYPE event AS ENUM ('view', 'buy', 'hide', 'it''s', 'ping');
        CREATE TABLE ratings (id serial, user_id int, item_id text, event event, quantity int);
        INSERT INTO ratings (user_id, item_id, event, quantity) VALUES
          (1, 'bought', 'buy', 2), (1, 'bought', 'buy', -1), (1, 'null quantity', 'it''s', NULL),
          (1, 'returned', 'buy', 1), (1, 'returned', 'buy', -1), (1, 'hidden', 'view', 1), (1, 'hidden', 'hide', 1),
          (1, 'unlisted event', 'ping', 1), (1, 'null event', NULL, 1)""")
    warehouse.distribute_source()
    events = {"event_column": "event", "event_weights": """{"view": 1, "buy": 5, "hide": -5, "it's": 0.5}"""}
    actual = warehouse.run_export(**events, weight_column="quantity", max_user_items=4)
    assert actual == [("bought", "null quantity", 1), ("null quantity", "bought", 1)]


def test_boolean_ratings_are_votes(warehouse):
    rows = [(1, "A", True), (1, "B", True), (1, "C", False), (1, "D", None), (1, "E", True), (1, "E", False)]
    create_ratings(warehouse.db, rows, rating="boolean")
    warehouse.distribute_source()
    assert warehouse.run_export(rating_column="rating", boolean_rating=True) == [("A", "B", 1), ("B", "A", 1)]


def test_text_ties_are_in_byte_order(warehouse):
    skip_without_icu(warehouse.db)
    create_ratings(warehouse.db, build_rows_from_likers(a=[1], B=[1], c=[1]), item='text COLLATE "und-x-icu"')
    warehouse.distribute_source()
    assert warehouse.run_export(k=1) == [("B", "a", 1), ("a", "B", 1), ("c", "B", 1)]
