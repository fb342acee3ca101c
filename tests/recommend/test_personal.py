"""recommend_for_user, recommend_for_items and predict_rating."""

import math
import random

import pytest
from harness import (
    METRICS,
    assert_same,
    copy_rows,
    create_model,
    get_ids,
    open_transaction,
    sample_evenly,
    write_to_backlog,
)
from oracle.ranking import DEFAULT_WEIGHTS
from samples import DENSE, SMALL, SPARSE, TINY, build_rows_from_likers, generate_writes


def compute_score(share):
    """The untrained score of an item whose summed similarity is this share of the best item's."""
    return math.pow(1 + 20 * share, DEFAULT_WEIGHTS["similarity"])


BEST_SCORE = pytest.approx(compute_score(1))


def assert_personal_lists(model, **matrix):
    oracle = model.build_oracle()
    filters = {"k": 5, "among": list(range(1, 400, 2)), "exclude": [3, 5]}
    for user in [*sample_evenly(oracle.rows_by_user, 6), 9999]:
        cart = [*list(oracle.rows_by_user.get(user, []))[:4] * 2, 9999]
        for arguments in [{}, filters, {"k": None}]:
            assert_same(
                model.recommend_for_items(cart, **arguments), oracle.recommend_for_items(cart, **arguments, **matrix)
            )
        for arguments in [{}, filters, {"k": None, "include_seen": True}]:
            assert_same(
                model.recommend_for_user(user, **arguments), oracle.recommend_for_user(user, **arguments, **matrix)
            )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("rows", [SMALL, SPARSE], ids=["small", "sparse"])
def test_personal_lists_equal_the_oracle_before_and_after_a_rebuild(db, rows, metric):
    model = create_model(db, rows, metric=metric)
    write_to_backlog(db, generate_writes(random.Random(0), 30, users=30, items=20))
    model.refresh()
    assert_personal_lists(model)
    model.rebuild_matrix(0.011, 4)
    assert_personal_lists(model, threshold=0.011, neighbours=4)


def test_before_a_rebuild_each_seed_has_its_best_hundred_neighbours(db):
    model = create_model(db, DENSE)
    assert_same(model.recommend_for_user(1, None), model.build_oracle().recommend_for_user(1, None))


def test_similarities_add_up_and_because_is_the_largest_term(db):
    model = create_model(db, build_rows_from_likers(A=[1, 2], B=[1, 3, 4], X=[2, 3], Y=[4], Z=[5]))
    expected = [("X", compute_score(1), "A"), ("Y", compute_score((1 / 3) / (1 / 3 + 1 / 4)), "B"), ("Z", 0, None)]
    assert_same(model.recommend_for_user(1), expected)
    assert_same(model.recommend_for_items(["B", "A"]), expected)


@pytest.mark.parametrize("freshness", ["immediate", "deferred", "manual"])
def test_a_click_changes_the_next_list(db, freshness):
    model = create_model(db, build_rows_from_likers(A=[1, 2], B=[2], C=[3], D=[3]), freshness=freshness)
    model.rebuild_matrix()
    assert model.recommend_for_user(1, None) == [("B", BEST_SCORE, "A")]
    copy_rows(db, [(1, "C"), (1, "B"), (9, "D")])
    assert model.recommend_for_user(1, None) == [("D", BEST_SCORE, "C")]
    assert model.recommend_for_user(9, None) == [("C", BEST_SCORE, "D")]


def test_the_list_of_a_seed_missing_from_the_matrix_is_computed(db):
    model = create_model(db, build_rows_from_likers(A=[1], B=[1, 2], C=[1, 2, 3]))
    model.rebuild_matrix(0, 1)
    copy_rows(db, [(1, "new"), (9, "new")])
    model.assert_drains()
    assert model.recommend_for_user(9, None) == model.recommend_for_items(["new"], None) == [("A", BEST_SCORE, "new")]


def test_a_user_who_has_seen_everything_gets_no_rows(db, tiny):
    copy_rows(db, [(1, "D", 1), (1, "E", None)])
    assert tiny.recommend_for_user(1) == []
    assert sorted(get_ids(tiny.recommend_for_user(1, include_seen=True))) == list("ABCDE")


def test_a_user_with_no_likes_starts_from_ratings_at_or_above_the_overall_mean(db):
    model = create_model(db, [(1, "A", 4), (1, "B", 4), (1, "C", 1), (2, "A", 5), (3, "A", 3), (4, "A", 1)])
    assert model.recommend_for_user(2) == model.recommend_for_user(3) == [("B", BEST_SCORE, "A")]  # the mean is 3
    assert model.recommend_for_user(4) == [("B", 0, None)]


def test_an_unknown_user_gets_the_most_liked_and_a_bot_none_of_its_own(db):
    model = create_model(db, build_rows_from_likers(B=[1, 2, 7], A=[1, 7], C=[2, 7], D=[3]), max_user_items=2)
    expected = [("B", 0, None), ("A", 0, None), ("C", 0, None)]
    assert model.recommend_for_user(99, 3) == model.recommend_for_user(7, 3, include_seen=True) == expected
    assert model.recommend_for_user(7) == [("D", 0, None)]
    assert model.recommend_for_user(99, None) == []


def test_other_users_backlog_changes_no_stored_list(db):
    model = create_model(db, SMALL)
    model.rebuild_matrix(0, 4)

    def read_lists():
        return [
            model.recommend_for_user(1, 20),
            model.recommend_for_items([1, 2], 20),
            model.recommend(1, 20, exclude=get_ids(model.recommend(1, 2)), fallback=True),
            model.recommend_trending(),
            model.recommend_users(1),
        ]

    expected, live_before = read_lists(), model.recommend_live(1)
    write_to_backlog(db, [("DELETE FROM ratings WHERE user_id % 2 = 0", None)])
    assert model.recommend_live(1) != live_before
    assert read_lists() == expected


def test_the_neighbours_of_a_dislike_are_the_last_padding(db):
    likes = build_rows_from_likers(Alien=[2, 3], Aliens=[2, 3, 4], Amelie=[5])
    model = create_model(db, [*((user, item, 1) for user, item in likes), (1, "Alien", -1)])
    assert get_ids(model.recommend_for_user(99)) == ["Aliens", "Alien", "Amelie"]
    assert get_ids(model.recommend_for_user(1, include_seen=True)) == ["Amelie", "Aliens"]


def test_a_lateral_query_lists_for_many_users(db):
    model = create_model(db, SMALL)
    model.rebuild_matrix()
    oracle = model.build_oracle()
    rows = db.execute("""SELECT user_id, item_id, score, because
                            FROM generate_series(1, 31) user_id, recommend_for_user(user_id, 3) WITH ORDINALITY
                            ORDER BY user_id, ordinality""").fetchall()
    assert_same(rows, [(user, *row) for user in range(1, 32) for row in oracle.recommend_for_user(user, 3)])


@pytest.mark.parametrize(
    ("rows", "settings"),
    [(SMALL, {}), (SMALL, {"metric": "pearson", "min_support": 4, "max_user_items": 7}), (DENSE, {"likes": "all"})],
    ids=["defaults", "other settings", "dense"],
)
def test_predictions_equal_the_oracle_with_and_without_a_backlog(db, rows, settings):
    model = create_model(db, rows, **settings)
    for write_count in (0, 25):
        write_to_backlog(db, generate_writes(random.Random(0), write_count, users=30, items=20))
        oracle = model.build_oracle()
        for user in (1, 2, 17, 32, 9999, None):
            for item in (1, 7, 22, 9999, None):
                assert model.call_scalar("predict_rating", user, item) == pytest.approx(
                    oracle.predict(user, item), rel=1e-9
                )


def test_predictions_stay_within_the_scale_that_is_observed_now(db):
    high_ratings = [(0, item, 5) for item in range(1, 40)] + [(user, 0, 5) for user in range(1, 40)]
    low_ratings = [(user, item, 1) for user in range(1, 8) for item in range(1, 40)]
    model = create_model(db, [*high_ratings, *low_ratings, (99, 99, 6)])
    assert model.call_scalar("predict_rating", 0, 0) == 6
    with open_transaction(db):
        db.execute("DELETE FROM ratings WHERE rating = 6")
        assert model.call_scalar("predict_rating", 0, 0) == 5
    assert model.call_scalar("predict_rating", 0, 0) == 5


def test_a_model_with_no_rating_predicts_null(db):
    model = create_model(db, TINY)
    db.execute("UPDATE ratings SET rating = NULL")
    assert model.call_scalar("predict_rating", 1, "A") is None
    assert model.recommend_for_user(1) == []
