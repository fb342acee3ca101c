"""From source rows to likes."""

from datetime import UTC, datetime

import pytest
from harness import Model, capture_notices, copy_rows, create_model, create_ratings, fetch_value
from samples import SMALL, TINY, build_rows_from_likers

MAY, JUNE = datetime(2020, 5, 1, tzinfo=UTC), datetime(2020, 6, 1, tzinfo=UTC)
NAN, INFINITY = float("nan"), float("inf")


@pytest.mark.parametrize(
    "settings",
    [{}, {"likes": "all"}, {"likes": "at_least"}, {"likes": "at_least", "min_rating": 4.5}],
    ids=str,
)
def test_each_rule_equals_the_oracle(db, settings):
    assert create_model(db, SMALL, **settings).assert_exact().likes


def test_a_new_rating_flips_the_users_other_likes(db):
    model = create_model(db, [(1, "A", 3), (1, "B", 4)])
    assert model.get_likes() == {"B": [1]}
    copy_rows(db, [(1, "C", 5)])
    assert model.get_likes() == {"C": [1]}


@pytest.mark.parametrize("rating", ["real", "float8", "numeric", "numeric(2, 1)"])
def test_the_mean_is_exact(db, rating):
    same = [(1, item, 0.7) for item in "ABC"]
    around_b = [(2, "A", 0.1), (2, "B", 0.2), (2, "C", 0.3), (3, "A", 0.6), (3, "B", 0.7), (3, "C", 0.8)]
    assert create_model(db, same + around_b, {"rating": rating}).get_likes() == {"C": [2, 3]}


def test_the_mean_of_repeated_rows_is_exact(db):
    thirds = {"A": [1, 1, 2], "B": [1, 1, 2], "C": [3, 3, 4], "D": [2]}  # 4/3, 4/3, 10/3 and 2: the mean is 2
    assert create_model(db, [(1, item, r) for item, ratings in thirds.items() for r in ratings]).get_likes() == {
        "C": [1]
    }


@pytest.mark.parametrize("rating", ["smallint", "int", "bigint"])
def test_whole_ratings_are_not_divided_as_integers(db, rating):
    rows = [(1, "A", 2), (1, "A", 3), (1, "B", 2), (2, "A", -1), (2, "B", -2)]
    assert create_model(db, rows, {"rating": rating}).get_likes() == {"A": [1, 2]}


def test_at_least_includes_the_bound(db):
    rows = [(1, "A", 0.7), (1, "B", 0.6), (1, "C", 0.8)]
    assert create_model(db, rows, likes="at_least", min_rating=0.7).get_likes() == {"A": [1], "C": [1]}


def test_every_purchase_is_a_like_and_counts_once(db):
    model = create_model(db, build_rows_from_likers(A=[1] * 5 + [2], B=[1]))
    assert model.get_likes() == {"A": [1, 2], "B": [1]}
    assert model.recommend_live("A") == [("B", 0.5)]


def test_attach_says_when_nobody_likes_anything(db):
    with capture_notices(db) as notices:
        model = create_model(db, [(1, "A", 4), (1, "B", 4), (2, "A", 4)])
    assert any("configure" in notice and "likes" in notice for notice in notices), notices
    model.configure(likes="all")
    assert model.get_likes() == {"A": [1, 2], "B": [1]}


def test_rows_without_a_user_or_an_item_are_skipped(db):
    rows = [(1, "A", 4), (1, "B", 3), (1, None, 5), (None, "A", 1), (None, "B", 5), (None, None, None)]
    model = create_model(db, rows)
    assert model.get_likes() == {"A": [1]}
    copy_rows(db, rows)
    assert model.get_likes() == {"A": [1]}
    assert model.get_status().healthy


@pytest.mark.parametrize("rating", ["real", "numeric"])
@pytest.mark.parametrize("invalid_rating", [None, NAN, INFINITY, -INFINITY])
def test_an_unusable_rating_is_no_rating_but_the_item_is_seen(db, rating, invalid_rating):
    rows = [(1, "A", 4), (1, "A", invalid_rating), (1, "B", 3), (1, "C", invalid_rating), (2, "C", 5), (2, "D", 1)]
    model = create_model(db, rows, {"rating": rating})
    assert model.get_likes() == {"A": [1], "C": [2]}
    assert model.recommend_for_user(1) == []
    model.configure(likes="at_least")
    assert model.get_likes() == {"A": [1], "B": [1], "C": [2]}
    model.configure(likes="all")
    assert model.get_likes()["C"] == [1, 2]


@pytest.mark.parametrize(
    ("rated_rows", "time_column", "rating"),
    [
        ([(2, MAY), (5, JUNE)], "rated_at", 5),
        ([(2, JUNE), (5, MAY)], "rated_at", 2),
        ([(2, MAY), (5, JUNE)], None, 3.5),
        ([(1, MAY), (2, JUNE), (5, JUNE)], "rated_at", 3.5),
        ([(2, MAY), (None, JUNE)], "rated_at", 2),
        ([(2, MAY), (5, None)], "rated_at", 2),
        ([(2, None), (5, None)], "rated_at", 3.5),
    ],
)
def test_repeated_rows_give_one_rating(db, rated_rows, time_column, rating):
    rows = [(1, "A", *row) for row in rated_rows]
    model = create_model(db, rows, time_column=time_column, likes="at_least", min_rating=rating)
    assert model.get_likes() == {"A": [1]} == model.build_oracle().item_likes()
    model.configure(min_rating=rating + 0.01)
    assert model.get_likes() == {} == model.build_oracle().item_likes()


@pytest.mark.parametrize(
    ("time", "early", "late"),
    [("date", "2020-05-01", "2020-06-01"), ("timestamp", "-infinity", "2020-06-01"), ("bigint", 9, 10)],
)
def test_time_columns_of_other_types(db, time, early, late):
    db.execute(f"CREATE TABLE ratings (user_id int, item_id text, rating int, rated_at {time})")
    copy_rows(db, [(1, "A", 1, early), (1, "A", 5, late), (1, "B", 4, late)])
    assert Model(db, rating_column="rating", time_column="rated_at").attach().get_likes() == {"A": [1]}


def test_row_filter_follows_rows_in_and_out(db):
    create_ratings(db, TINY)
    db.execute("ALTER TABLE ratings ADD quantity int DEFAULT 1, ADD note text DEFAULT 'ok'")
    model = Model(db, row_filter="quantity > 0 AND note NOT LIKE '%s''returned%' OR quantity = -9").attach()
    for change, likers in [
        ("quantity = 0", [2, 4]),
        ("quantity = 2", [1, 2, 4]),
        ("quantity = NULL", [2, 4]),
        ("quantity = 1, note = 's''returned'", [2, 4]),
        ("quantity = -9", [1, 2, 4]),
    ]:
        db.execute(f"UPDATE ratings SET {change} WHERE user_id = 1")
        assert model.get_likes()["A"] == likers
        model.assert_exact()


def test_like_user_ids_is_a_computed_column_of_the_item_table(db):
    db.execute("CREATE TABLE movies (title text, code text PRIMARY KEY)")
    db.execute("INSERT INTO movies VALUES ('Liked', 'A'), ('Unseen', 'Z')")
    create_model(db, build_rows_from_likers(A=[30, 4, -2]), item_table="movies")
    copy_rows(db, [(7, "A")])
    assert dict(db.execute("SELECT m.code, m.like_user_ids FROM movies m").fetchall()) == {"A": [-2, 4, 7, 30], "Z": []}
    assert fetch_value(db, "SELECT pg_typeof(m.like_user_ids)::text FROM movies m") == "integer[]"
    assert fetch_value(db, "SELECT pg_typeof(like_user_ids)::text FROM item_likes") == "integer[]"
    assert len(db.execute("TABLE movies").description) == 2


def test_the_usual_intarray_queries_run_on_the_arrays(db, tiny):
    db.execute("SET search_path = public, pgrec_ext")
    query = """SELECT icount(a.like_user_ids & b.like_user_ids)::float8 / icount(a.like_user_ids | b.like_user_ids)
               FROM item_likes a, item_likes b WHERE a.item_id = 'A' AND b.item_id = 'B'"""
    assert fetch_value(db, query) == 2 / 3 == tiny.call_scalar("item_similarity", "A", "B")
    copy_rows(db, [(5, "A", 5), (5, "B", 1)])
    tiny.assert_exact()


VOTES = [(1, 10, 1), (1, 20, 1), (2, 10, 1), (2, 20, 1), (3, 30, 1), (3, 40, -1), (3, 50, 0)]


@pytest.mark.parametrize("rating", ["smallint", "real", "boolean"])
def test_votes_need_no_setting(db, rating):
    rows = [(user, item, {1: True, -1: False}.get(vote) if rating == "boolean" else vote) for user, item, vote in VOTES]
    model = create_model(db, rows, {"rating": rating})
    assert model.get_status().settings["likes"] == "votes"
    assert model.get_likes() == {10: [1, 2], 20: [1, 2], 30: [3]}
    assert model.recommend_live(10) == [(20, 1)]
    copy_rows(db, [(1, 40, rows[0][2])])
    assert 40 not in [row[0] for row in model.recommend_for_user(3, include_seen=True)]
