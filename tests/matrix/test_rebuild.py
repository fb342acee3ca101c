"""rebuild_matrix, rebuild_user_matrix, and what recommend reads from them."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    METRICS,
    assert_same,
    capture_notices,
    collect_results,
    copy_rows,
    create_model,
    expect_error,
    get_ids,
    open_transaction,
)
from samples import DENSE, SMALL, SPARSE, build_rows_from_likers

# A's neighbours, best first, are B, C, D and E.
NESTED_LIKERS = build_rows_from_likers(A=[1, 2, 3, 4, 5], B=[1, 2, 3, 4], C=[1, 2, 3], D=[1, 2], E=[1], F=[6, 7])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("rows", [SPARSE, DENSE], ids=["sparse", "dense"])
def test_both_matrices_equal_the_oracle(db, rows, metric):
    model = create_model(db, rows, metric=metric)
    assert model.call_scalar("rebuild_matrix") == len(model.get_matrix()) == model.get_status().pairs
    model.assert_matrix()
    assert (
        model.call_scalar("rebuild_user_matrix", threshold=0.011, k=7) == len(model.get_matrix("user_user_matrix")) > 0
    )
    model.assert_user_matrix(0.011, 7)


def test_each_item_stores_its_own_top_k(db):
    model = create_model(db, [(1, 1), (2, 2), (3, 2), (1, 3), (2, 3), (3, 3)])
    assert model.call_scalar("rebuild_matrix", 0, 1) == 3
    assert model.get_matrix() == [(1, 3, 1 / 3), (2, 3, 2 / 3), (3, 2, 2 / 3)]


@pytest.mark.parametrize(("threshold", "k"), [(0.2, 100), (0.25, 2), (0, None)])
def test_a_stored_score_is_strictly_above_the_threshold(db, threshold, k):
    model = create_model(db, SMALL)
    model.rebuild_matrix(0, 1)
    model.rebuild_matrix(threshold, k)
    model.assert_matrix(threshold, k)


def test_rebuild_warns_when_no_pair_is_stored(db, tiny):
    tiny.rebuild_matrix()
    with capture_notices(db) as notices:
        assert tiny.call_scalar("rebuild_matrix", 1) == 0
    assert any(notice.startswith("WARNING") for notice in notices)
    assert tiny.get_matrix() == []


def test_matrix_is_unchanged_until_a_rebuild_removes_obsolete_pairs(db):
    model = create_model(db, NESTED_LIKERS)
    assert model.get_matrix() == model.get_matrix("user_user_matrix") == []
    model.rebuild_matrix()
    before = model.get_matrix(), model.recommend("A"), model.recommend("B")
    db.execute("DELETE FROM ratings WHERE item_id = 'B'")
    model.configure(metric="rp3beta")
    assert (model.get_matrix(), model.recommend("A"), model.recommend("B")) == before
    model.rebuild_matrix()
    model.assert_matrix()
    assert model.recommend("B") == []


def test_recommend_is_live_only_for_an_item_without_a_stored_list(db):
    model = create_model(db, NESTED_LIKERS)
    assert model.recommend("A") == model.recommend_live("A") != []
    model.rebuild_matrix(0, 3)
    copy_rows(db, [(6, "new")])
    assert model.recommend("new") == [("F", 0.5)]
    assert model.recommend("F") == []  # its stored list is empty
    assert model.recommend("unknown") == []


def test_recommend_is_live_when_filters_leave_a_full_list_short(db):
    model = create_model(db, NESTED_LIKERS)
    model.rebuild_matrix(0, 2)
    assert get_ids(model.recommend("A", 3)) == get_ids(model.recommend("A", None)) == ["B", "C"]
    assert get_ids(model.recommend("A", 2, exclude=["B"])) == ["C", "D"]
    assert get_ids(model.recommend("A", 2, among=["E"])) == ["E"]
    model.rebuild_matrix(0.5, 3)
    assert get_ids(model.recommend("A", 2, exclude=["B"])) == ["C"]  # the list was not full


def test_readers_get_the_old_matrix_until_a_rebuild_commits(db, connect):
    model = create_model(db, NESTED_LIKERS)
    model.rebuild_matrix(0, 1)
    reader = model.with_connection(connect())
    old_results = reader.get_matrix(), reader.recommend("A"), reader.recommend_for_user(5)
    with open_transaction(db):
        model.rebuild_matrix(0, 3)
        assert (reader.get_matrix(), reader.recommend("A"), reader.recommend_for_user(5)) == old_results
        reader.assert_exact()
        assert reader.get_status().healthy
    assert get_ids(reader.recommend("A")) == ["B", "C", "D"]


@pytest.mark.parametrize("change", ["configure(likes => 'all')", "tune(apply => true)"])
def test_readers_do_not_wait_for_a_change_of_settings(db, tiny, connect, change):
    tiny.rebuild_matrix()
    reader = tiny.with_connection(connect())
    old_results = collect_results(reader)
    with open_transaction(db):
        db.execute(f"SELECT pgrec.{change}")
        assert collect_results(reader) == old_results


def test_concurrent_rebuilds_leave_one_complete_matrix(db, connect):
    model = create_model(db, DENSE)
    oracle = model.build_oracle()
    with ThreadPoolExecutor() as pool:
        rebuilds = {
            k: pool.submit(model.with_connection(connect()).call_scalar, "rebuild_matrix", 0, k) for k in (3, 5)
        }
    assert {k: rebuild.result() for k, rebuild in rebuilds.items()} == {3: 450, 5: 750}
    assert_same(model.get_matrix(), oracle.items.compute_matrix(0, len(model.get_matrix()) // 150))


@pytest.mark.parametrize("function", ["rebuild_matrix", "rebuild_user_matrix"])
@pytest.mark.parametrize(
    ("argument", "value"), [("k", -1), ("threshold", float("nan")), ("threshold", None), ("threshold", -1)]
)
def test_invalid_arguments_are_rejected(tiny, function, argument, value):
    with expect_error(argument, sqlstate="22"):
        tiny.call_scalar(function, **{argument: value})


@pytest.mark.parametrize("function", ["rebuild_matrix", "refresh_matrix"])
def test_maintenance_requires_read_committed(db, tiny, function):
    with expect_error("READ COMMITTED"), open_transaction(db, "REPEATABLE READ"):
        tiny.call_scalar(function)
