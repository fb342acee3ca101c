"""Event weights, weight columns, dislikes and returns."""

import json

import pytest
from harness import Model, assert_same, fetch_value, get_ids

EVENT_WEIGHTS = json.dumps({"view": 1, "buy": 5, "hide": -5})


@pytest.fixture
def insert_events(db):
    db.execute("""CREATE TYPE event AS ENUM ('view', 'buy', 'hide', 'share');
                  CREATE TABLE ratings (user_id int, item_id text, kind event, quantity float8, rating int)""")

    def insert(*rows):
        for row in rows:
            db.execute("INSERT INTO ratings VALUES (%s, %s, %s, %s, %s)", (*row, None, None)[:5])

    return insert


def test_a_view_does_not_replace_a_purchase(db, insert_events):
    insert_events(
        (1, "A", "buy"), (1, "B", "view"), (2, "A", "view"), (2, "X", "view"), (3, "B", "view"), (3, "Y", "view")
    )
    model = Model(db, event_column="kind", event_weights=EVENT_WEIGHTS).attach()
    insert_events((1, "A", "view"))
    assert model.get_likes()["A"] == [1, 2]
    (first, first_score, _), (second, second_score, _) = model.recommend_for_user(1, 2)
    assert (first, second) == ("X", "Y") and first_score > second_score


def test_rows_with_an_unlisted_or_null_event_are_skipped(db, insert_events):
    insert_events((1, "A", "share"), (1, "B", None), (2, "A", "view"))
    model = Model(db, event_column="kind", event_weights=EVENT_WEIGHTS, freshness="deferred").attach()
    insert_events((3, "A", "share"))
    assert (model.get_likes(), model.get_status().users, model.get_status().backlog) == ({"A": [2]}, 1, 0)


def test_a_hidden_item_that_is_then_opened_stays_a_dislike(db, insert_events):
    insert_events(*[(2, item, "buy") for item in ("film", "sequel", "seed")], (3, "seed", "buy"), (3, "other", "buy"))
    model = Model(db, event_column="kind", event_weights=EVENT_WEIGHTS).attach()
    insert_events((1, "seed", "view"), (1, "film", "hide"), (1, "film", "view"))
    assert model.assert_exact().dislikes == [(1, "film")]
    assert "film" not in get_ids(model.recommend_for_user(1, include_seen=True))
    assert get_ids(model.recommend_for_user(1, 1)) == ["other"]


@pytest.mark.parametrize("quantities", [(2, -2), (0.1, 0.2, -0.3)])
def test_a_return_cancels_a_purchase(db, insert_events, quantities):
    insert_events((1, "B", "buy", 1), (2, "A", "buy", 1), (2, "B", "buy", 1))
    model = Model(db, weight_column="quantity").attach()
    insert_events(*[(1, "A", "buy", quantity) for quantity in quantities])
    assert model.assert_exact().item_likes()["A"] == [2]
    assert model.recommend_for_user(1) == []
    assert "A" in get_ids(model.recommend_for_user(1, include_seen=True))


@pytest.mark.parametrize("quantity", [None, float("nan"), float("inf"), 1e300])
def test_a_missing_or_invalid_weight_is_1(db, insert_events, quantity):
    insert_events((2, "A", "buy", 1), (2, "B", "buy", 1))
    model = Model(db, weight_column="quantity").attach()
    insert_events((1, "A", "buy", quantity), (3, "A", "buy", 1))
    assert model.recommend_for_user(1) == model.recommend_for_user(3) != []
    assert model.get_status().healthy


def test_with_ratings_the_like_rule_decides_and_the_weight_scales(db, insert_events):
    insert_events((1, "A", "buy", -1, 5), (1, "B", "buy", 9, 1), (1, "C", "buy", 3, 5), (2, "C", "buy", 1, 5))
    insert_events((2, "D", "buy", 1, 5), (2, "B", "buy", 1, 1))
    model = Model(db, weight_column="quantity", rating_column="rating").attach()
    oracle = model.assert_exact()
    assert oracle.item_likes() == {"A": [1], "C": [1, 2], "D": [2]}
    assert_same(model.recommend_for_user(1), oracle.recommend_for_user(1))


def test_configure_changes_the_weights_with_no_detach(db, insert_events):
    insert_events((1, "A", "buy", 1), (1, "B", "view", 1), (1, "C", "buy", -1))
    model = Model(db).attach()
    model.configure(event_column="kind", event_weights=json.dumps({"buy": 1}))
    assert model.get_likes() == {"A": [1], "C": [1]}
    model.configure(weight_column="quantity")
    db.execute("UPDATE ratings SET kind = 'buy' WHERE item_id = 'B'")
    assert model.get_likes() == {"A": [1], "B": [1]}
    model.call_admin("configure", reset=["weight_column", "event_column", "event_weights"])
    assert model.get_likes() == {"A": [1], "B": [1], "C": [1]}
    assert fetch_value(db, "SELECT weights FROM pgrec.user_vectors") is None
