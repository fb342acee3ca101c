"""refresh_matrix produces exactly the result of a rebuild."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    ISOLATION,
    METRICS,
    copy_rows,
    create_model,
    expect_error,
    fetch_value,
    get_ids,
    list_pgrec_tables,
    open_transaction,
    wait_until,
    write_to_backlog,
)
from samples import DENSE, SMALL, SPARSE, build_rows_from_likers, generate_ratings, generate_writes


def assert_refresh_equals_rebuild(model, threshold, k):
    model.refresh()
    refreshed = model.get_matrix(), model.get_matrix("user_user_matrix")
    with model.db.transaction(force_rollback=True):  # the next refresh must start from the refreshed state
        model.rebuild_matrix(threshold, k)
        model.rebuild_user_matrix(threshold, k)
        assert refreshed == (model.get_matrix(), model.get_matrix("user_user_matrix"))


def create_built_model(db, rows, threshold, k, **options):
    model = create_model(db, rows, **options)
    model.rebuild_matrix(threshold, k)
    model.rebuild_user_matrix(threshold, k)
    return model


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("rows", "threshold", "k", "batches", "options"),
    [
        (SPARSE, 0, 2, [1, 1, 2, 3, 5, 5, 10, 1, 200, 2], {}),
        (
            generate_ratings(150, 100, max_per_user=8),
            0.011,
            3,
            [1, 2, 5, 3, 20],
            {"freshness": "deferred", "min_support": 2},
        ),
        (
            generate_ratings(150, 100, max_per_user=8),
            0,
            None,
            [1, 2, 5, 20],
            {"freshness": "manual", "max_user_items": 6},
        ),
        (DENSE, 0, 5, [1, 3], {"likes": "at_least"}),
    ],
    ids=["immediate", "deferred", "manual", "dense"],
)
def test_refresh_equals_rebuild_after_every_batch(db, metric, rows, threshold, k, batches, options):
    model = create_built_model(db, rows, threshold, k, metric=metric, **options)
    rng = random.Random(0)
    for write_count in batches:
        for write in generate_writes(rng, write_count, users=150, items=100):
            db.execute(*write)
        assert_refresh_equals_rebuild(model, threshold, k)
    model.assert_matrix(threshold, k)


@pytest.mark.parametrize("rows", [generate_ratings(120, 150, max_per_user=5), DENSE], ids=["sparse", "dense"])
def test_refresh_equals_rebuild_when_most_items_only_gain_likers(db, rows):
    model = create_built_model(db, rows, 0, 2, likes="all")
    rng = random.Random(0)
    for iteration in range(15):
        active_users = rng.sample(range(1, 124), 3)
        for _ in range(3):
            copy_rows(db, [(rng.choice(active_users), rng.randint(1, 153), 5) for _ in range(2)])
        db.execute("DELETE FROM ratings WHERE id = %s", [rng.randint(1, len(rows)) if iteration % 2 else 0])
        assert_refresh_equals_rebuild(model, 0, 2)


@pytest.mark.parametrize("metric", METRICS)
def test_refresh_equals_rebuild_under_concurrent_writes(db, connect, metric):
    model = create_built_model(db, generate_ratings(200, 150, max_per_user=8), 0, 3, metric=metric)

    def run_writer(writer, isolation, seed):
        for statement, values in generate_writes(random.Random(seed), 40, users=200, items=150):
            user_ids = 3 * (values["user"] // 3) + seed % 3, 3 * (values["other"] // 3) + seed % 3  # disjoint by writer
            with open_transaction(writer, isolation):
                writer.execute(statement, values | dict(zip(["user", "other"], user_ids, strict=True)))
            writer.execute("SELECT pg_sleep(0.005)")

    for batch in (0, 3):
        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(run_writer, connect(), level, batch + n) for n, level in enumerate(ISOLATION)]
            while not all(writer.done() for writer in writers):
                model.refresh_matrix()
        for writer in writers:
            writer.result()
        assert_refresh_equals_rebuild(model, 0, 3)
    model.assert_matrix(0, 3)


def test_a_list_changes_when_only_its_neighbours_popularity_does(db):
    unrelated_rows = [(user, f"x{user}") for user in range(100, 400)]
    model = create_built_model(db, build_rows_from_likers(A=[1, 2], B=[1], C=[2]) + unrelated_rows, 0, 1)
    copy_rows(db, [(3, "B")])
    model.refresh()
    assert model.recommend("A") == [("C", 0.5)]
    db.execute("DELETE FROM ratings WHERE user_id = 3")
    model.refresh()
    assert model.recommend("A") == [("B", 0.5)]


def test_list_is_recomputed_when_its_reserve_entries_run_out(db):
    model = create_built_model(db, [(n, item) for n in range(1, 300) for item in (0, n)], 0, 2)
    for deleted_item in range(1, 40):
        db.execute("DELETE FROM ratings WHERE item_id = %s", [deleted_item])
        model.refresh()
        assert get_ids(model.recommend(0)) == [deleted_item + 1, deleted_item + 2]


@pytest.mark.parametrize(
    "change",
    [{"metric": "rp3beta"}, {"likes": "all"}, {"min_support": 2}, {"max_user_items": 5}],
    ids=str,
)
def test_a_changed_setting_marks_the_matrices_stale(db, change):
    model = create_built_model(db, SMALL, 0, 3)
    model.configure(**change)
    assert model.get_status().stale_items > 0 and "_matrix" in model.get_status().advice
    model.refresh()
    model.assert_matrix(0, 3)
    model.assert_user_matrix(0, 3)
    assert model.get_status().stale_items == 0


def test_refresh_does_not_create_a_matrix(db, tiny):
    tiny.refresh()
    assert tiny.get_matrix() == []
    tiny.rebuild_matrix()
    copy_rows(db, [(1, "D", 5)])
    tiny.refresh()
    assert tiny.get_matrix("user_user_matrix") == []


def test_rebuilding_one_matrix_keeps_the_batches_that_the_other_needs(db):
    model = create_built_model(db, SMALL, 0, 3)
    for user, rebuild in enumerate(["rebuild_matrix", "rebuild_user_matrix"], start=1):
        db.execute("DELETE FROM ratings WHERE user_id = %s", [user])
        model.call_scalar(rebuild, 0, 3)
        assert_refresh_equals_rebuild(model, 0, 3)


def test_a_small_change_writes_few_rows(db):
    model = create_model(db, [(n, n + step) for n in range(2000) for step in range(3)])
    model.rebuild_matrix()
    copy_rows(db, [(5, 900)])
    write_count_query = "SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_xact_user_tables"
    with db.transaction():
        before = fetch_value(db, write_count_query)
        model.refresh()
        assert 0 < fetch_value(db, write_count_query) - before < 100


def test_repeated_refreshes_and_rebuilds_do_not_bloat(db):
    model = create_built_model(db, SPARSE, 0, 20)
    rng, sizes = random.Random(0), []
    for _ in range(10):
        for write in generate_writes(rng, 5, users=300, items=400):
            db.execute(*write)
        model.refresh()
        model.rebuild_matrix(0, 20)
        db.execute(f"VACUUM {', '.join(list_pgrec_tables(db))}")  # as autovacuum would
        sizes.append(model.get_status().size_bytes)
    assert sizes[-1] <= 1.25 * sizes[2], sizes


@pytest.mark.parametrize("seconds", [-1, float("nan")])
def test_invalid_max_seconds_is_rejected(tiny, seconds):
    with expect_error("max_seconds", sqlstate="22"):
        tiny.refresh_matrix(seconds)


@pytest.mark.parametrize("metric", METRICS)
def test_refresh_equals_rebuild_with_writes_between_time_limited_calls(db, metric):
    model = create_built_model(db, generate_ratings(300, 200, max_per_user=6), 0, 2, metric=metric, likes="all")
    rng = random.Random(0)
    for _ in range(3):
        for _ in range(6):
            write_to_backlog(db, generate_writes(rng, 4, users=300, items=200))
            model.refresh_matrix(max_seconds=0)
        wait_until(lambda: model.call_scalar("refresh_matrix", max_seconds=0) == 0)
        assert_refresh_equals_rebuild(model, 0, 2)


def count_scanned_rows(db, table):
    """Returns the rows that the current transaction has read from pgrec.<table>, through its heap or any index."""
    return fetch_value(
        db,
        """SELECT pg_stat_get_xact_tuples_returned(%(table)s::regclass)
                  + sum(pg_stat_get_xact_tuples_returned(indexrelid))
           FROM pg_index WHERE indrelid = %(table)s::regclass""",
        {"table": f"pgrec.{table}"},
    )


def test_refresh_of_a_large_catalog_reads_only_the_affected_lists_and_keys(db):
    ties = [(-1, item) for item in range(20_000, 20_040)]
    model = create_model(db, [(n, n + step) for n in range(16_200) for step in range(3)] + ties)
    model.rebuild_matrix(0, 2)
    copy_rows(db, [(5, 900), (-1, 19_999), (-2, 20_000), (-2, 20_001)])
    db.execute("DELETE FROM ratings WHERE item_id = 3000 OR (user_id, item_id) = (40, 41)")
    with db.transaction():
        initial_counts = {table: count_scanned_rows(db, table) for table in ("neighbour_lists", "list_members", "keys")}
        model.refresh()
        for table, initial_count in initial_counts.items():
            assert 0 < count_scanned_rows(db, table) - initial_count < 1000, table

    # These likes change only scores, so no list is indexed again.
    member_query = "SELECT array_agg(ctid ORDER BY id)::text FROM pgrec.list_members"
    member_rows = fetch_value(db, member_query)
    copy_rows(db, [(-3, 900), (-4, 7000)])
    model.refresh()
    assert fetch_value(db, member_query) == member_rows
    db.execute("DELETE FROM ratings WHERE item_id = 19999")  # which entered its lists by a patch
    model.refresh()
    model.assert_matrix(0, 2)
