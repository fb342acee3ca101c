"""Live lists, similar users and item_similarity, for every metric."""

import random

import pytest
from harness import METRICS, assert_same, copy_rows, create_model, get_ids, has_bitmaps, write_to_backlog
from samples import DENSE, SMALL, SPARSE, build_rows_from_likers, generate_writes

NON_DEFAULT_SETTINGS = [
    {"metric": "jaccard", "min_support": 2},
    {"metric": "cosine", "shrinkage": 0},
    {"metric": "pearson", "shrinkage": 2.5, "min_support": 3},
    {"metric": "rp3beta", "alpha": 1, "beta": 0.6, "min_support": 2, "likes": "all"},
    {"metric": "rp3beta", "alpha": 0, "beta": 0},
]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("rows", [SPARSE, DENSE], ids=["sparse", "dense"])
def test_live_lists_equal_the_oracle_with_and_without_a_backlog(db, rows, metric):
    model = create_model(db, rows, metric=metric)
    rng = random.Random(0)
    for write_count in (0, 12, 250):
        write_to_backlog(db, generate_writes(rng, write_count, users=300, items=150))
        assert bool(model.get_status().backlog) == bool(write_count)
        oracle = model.assert_exact()
        for item in get_ids(model.recommend_for_items([], 2)):  # the most liked
            assert_same(model.recommend_live(item, None), oracle.recommend_live(item, None))


@pytest.mark.parametrize("settings", NON_DEFAULT_SETTINGS, ids=str)
def test_parameters_apply_live_and_in_both_matrices(db, settings):
    model = create_model(db, SMALL, **settings)
    model.assert_exact(max_count=20)
    assert model.call_scalar("rebuild_matrix", 0, 4) > 0 and model.call_scalar("rebuild_user_matrix", 0, 4) > 0
    model.assert_matrix(0, 4)
    model.assert_user_matrix(0, 4)


def test_the_metric_argument_overrides_the_setting(db):
    model = create_model(db, SMALL, min_support=2)
    for _ in ("applied", "with a backlog"):
        oracle = model.build_oracle()
        for metric in METRICS:
            for a in range(1, 21, 3):
                assert_same(model.recommend_live(a, metric=metric), oracle.recommend_live(a, metric=metric))
                for b in (1, 2, 11, 99):  # itself and an unknown item too; neither shrinkage nor support applies
                    expected = oracle.items.compute_similarity(a, b, metric)
                    assert model.call_scalar("item_similarity", a=a, b=b, metric=metric) == pytest.approx(
                        expected, rel=1e-9
                    )
        write_to_backlog(db, generate_writes(random.Random(0), 20, users=30, items=20))


def test_jaccard_scores_are_exact_doubles(db):
    model = create_model(db, DENSE)
    assert has_bitmaps(db)
    assert model.recommend_live(1, None) == model.build_oracle().recommend_live(1, None)


def test_items_that_share_no_liker_are_not_neighbours(db):
    model = create_model(db, build_rows_from_likers(A=[1], B=[2], C=[1]))
    assert model.recommend_live("A") == [("C", 1)]
    assert model.recommend_live("B") == []
    assert model.call_scalar("item_similarity", "A", "B") == 0


@pytest.mark.parametrize(
    ("metric", "rows"),
    [
        ("pearson", [(user, item, 0.1) for user in (1, 2, 3) for item in "AB"]),
        ("pearson", [(user, "A", 0.7) for user in range(7)] + [(user, "B", user / 10) for user in range(7)]),
        ("pearson", [(1, "A", 0.1), (2, "A", 0.2), (3, "A", 0.3), (1, "B", 0.7), (2, "B", 0.1), (3, "B", 0.7)]),
        ("pearson", [(1, "A", 5), (1, "B", 4)]),
        ("cosine", [(1, "A", 0), (2, "A", 0), (3, "A", 4), (1, "B", 5), (2, "B", 3)]),
        ("cosine", [(1, "A", 5), (2, "B", 5), (1, "B", None)]),
    ],
    ids=["both constant", "one constant", "uncorrelated", "one rater", "all zero", "no co-rater"],
)
def test_an_undefined_or_absent_correlation_is_zero(db, metric, rows):
    model = create_model(db, rows, metric=metric)
    assert model.call_scalar("item_similarity", "A", "B") == 0
    assert model.recommend_live("A") == model.recommend_live("B") == []
    assert model.call_scalar("rebuild_matrix") == 0


def test_a_negative_correlation_is_scored_but_not_listed(db):
    model = create_model(db, [(1, "A", 1), (2, "A", 5), (1, "B", 5), (2, "B", 1)], metric="pearson")
    assert model.call_scalar("item_similarity", "A", "B") == -1
    assert model.recommend_live("A") == []


def test_shrinkage_favours_pairs_with_more_co_raters(db):
    identical_ratings = [(user, item, 3 + user % 3) for user in range(200) for item in "AC"]
    model = create_model(db, [*identical_ratings, (200, "A", 5), (200, "B", 5)], metric="cosine")
    assert_same(model.recommend_live("A"), [("C", 200 / 300), ("B", 1 / 101)])
    assert model.call_scalar("item_similarity", "A", "B") == 1


def test_rp3beta_matches_a_worked_example(db):
    model = create_model(db, build_rows_from_likers(A=[1, 2], B=[1, 2, 3], C=[2]), metric="rp3beta", alpha=1, beta=0.5)
    assert_same(model.recommend_live("A"), [("B", (1 / 2 + 1 / 3) / 2 / 3**0.5), ("C", 1 / 3 / 2)])
    assert_same(model.similar_users(3), [(1, 1 / 3 / 2**0.5), (2, 1 / 3 / 3**0.5)])


@pytest.mark.parametrize("metric", METRICS)
def test_ties_are_ordered_by_key_not_by_insertion(db, metric):
    model = create_model(db, [(1, 50, 5), (2, 50, 1)], metric=metric, likes="all")
    for item in (100, 9, -3, 10):
        copy_rows(db, [(1, item, 5), (2, item, 1)])
    assert get_ids(model.recommend_live(50)) == [-3, 9, 10, 100]
    assert get_ids(model.recommend_live(50, 2)) == [-3, 9]
    model.rebuild_matrix(0, 2)
    assert get_ids(model.recommend(50, 2)) == [-3, 9]
    copy_rows(db, [(1, 0, 5), (2, 0, 1)])
    model.refresh()
    assert get_ids(model.recommend(50, 2)) == [-3, 0]
