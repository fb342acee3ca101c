"""Each Jaccard kernel, forced through the private setting, equals the oracle; and the dense index stays consistent."""

import random

import pytest
from harness import (
    copy_rows,
    create_model,
    expect_error,
    fetch_column,
    fetch_value,
    get_ids,
    has_bitmaps,
    wait_until,
    write_to_backlog,
)
from samples import DENSE, WIDE, generate_ratings, generate_writes

KERNEL_FUNCTIONS = {
    "merge": "find_jaccard_by_merge",
    "sort": "find_jaccard_by_sort",
    "bitmaps": "find_jaccard_by_bitmaps",
    "packed_counters": "find_jaccard_by_packed_counters",
}
ROWS = generate_ratings(users=200, items=80, max_per_user=25)


def force_kernel(db, kernel):
    db.execute("SELECT set_config('_pgrec.kernel', %s, false)", [kernel])


def build_partial_index(db, min_like_count):
    """Builds bitmaps of several blocks, for only the items that have min_like_count likers."""
    db.execute(
        """SELECT _pgrec.build_dense_index(model, jsonb_populate_record(
                    _pgrec.plan_dense_index(d), jsonb_build_object('block_width', 64, 'min_like_count', %s::int)))
           FROM _pgrec.find_model('public') model JOIN pgrec.datasets d USING (dataset_id)""",
        [min_like_count],
    )


def assert_live_lists(model, items):
    oracle = model.build_oracle()
    for item in items:
        for arguments in ({"k": 2}, {"k": None}, {"k": 5, "among": list(range(1, 84, 2))}):
            assert model.recommend_live(item, **arguments) == oracle.recommend_live(item, **arguments), item


@pytest.mark.parametrize("min_support", [1, 3])
@pytest.mark.parametrize("kernel", KERNEL_FUNCTIONS)
def test_forced_kernel_equals_the_oracle(db, admin, kernel, min_support):
    model = create_model(db, ROWS, min_support=min_support)
    build_partial_index(db, min_like_count=10)
    force_kernel(db, kernel)
    for threshold, k in [(0, 3), (0.1, 40)]:
        model.rebuild_matrix(threshold, k)
        model.assert_matrix(threshold, k)
    assert_live_lists(model, range(1, 81, 9))
    write_to_backlog(db, generate_writes(random.Random(0), 25, users=200, items=80))
    assert_live_lists(model, range(1, 84, 4))
    model.refresh()
    model.assert_matrix(0.1, 40)

    force_kernel(admin, kernel)
    with admin.transaction():
        admin.execute("SET LOCAL track_functions = pl; SET LOCAL max_parallel_workers_per_gather = 0")
        model.with_connection(admin).rebuild_matrix()
        called = set(fetch_column(admin, "SELECT funcname FROM pg_stat_xact_user_functions"))
    assert called & set(KERNEL_FUNCTIONS.values()) == {KERNEL_FUNCTIONS[kernel]}


def test_packed_counters_do_not_overflow_for_identical_bestsellers(db):
    like_counts = {1: 511, 2: 511, 3: 512, 4: 300, 5: 2600, 6: 1}
    model = create_model(db, [(user, item) for item, count in like_counts.items() for user in range(count)])
    force_kernel(db, "packed_counters")
    for k in (1, 5):
        model.rebuild_matrix(0, k)
        model.assert_matrix(0, k)


def test_bitmaps_follow_items_across_size_classes_and_the_index_threshold(db):
    model = create_model(db, ROWS, likes="all")
    build_partial_index(db, min_like_count=20)
    force_kernel(db, "bitmaps")
    like_counts = {item: len(users) for item, users in model.get_likes().items()}
    least_liked, *_, most_liked = sorted(like_counts, key=like_counts.get)
    changed_items = [least_liked, most_liked, 999]
    for statement in [
        f"""INSERT INTO ratings (user_id, item_id)
            SELECT n, unnest(ARRAY[{least_liked}, 999]) FROM generate_series(150, 300) n""",
        f"DELETE FROM ratings WHERE item_id = {most_liked} AND user_id % 2 = 0",
        f"DELETE FROM ratings WHERE item_id IN ({most_liked}, 999) AND user_id % 50 <> 1",
    ]:
        write_to_backlog(db, [(statement, None)])
        assert_live_lists(model, changed_items)
        model.refresh()
        assert_live_lists(model, changed_items)
        assert model.call_admin("verify") == []
    assert fetch_value(db, "SELECT min_like_count FROM pgrec.dense_indexes") == 20


def test_wide_dense_catalog_stays_exact_as_its_tail_becomes_popular(db):
    model = create_model(db, WIDE, likes="all")
    assert has_bitmaps(db)
    model.rebuild_matrix(0, 3)
    by_popularity = get_ids(model.recommend_for_items([], 3000))
    growing_items = [by_popularity[-1], by_popularity[1000], 9999]
    likers = model.get_likes()[by_popularity[5]]

    def assert_lists():
        oracle = model.build_oracle()
        for item in [*by_popularity[:200:5], *growing_items]:
            for arguments in ({"k": 2}, {"k": 30, "among": by_popularity[::3] + growing_items}):
                assert model.recommend_live(item, **arguments) == oracle.recommend_live(item, **arguments)

    assert_lists()
    with db.transaction():
        copy_rows(db, [(user, item) for user in likers for item in growing_items])
        db.execute("DELETE FROM ratings WHERE item_id = %s AND user_id %% 2 = 0", [by_popularity[0]])
        assert_lists()
    assert_lists()
    model.refresh()
    model.assert_matrix(0, 3)
    assert model.call_admin("verify") == []


def test_dense_catalog_stays_exact_as_items_exchange_like_counts(db):
    rng = random.Random(0)
    rows = [(user, item) for item in range(2000) for user in rng.sample(range(100), 45 - item // 50)]
    model = create_model(db, rows)
    model.rebuild_matrix(0.2, 3)
    for item, original in [(0, 1700), (1, 1000), (1000, 1750), (1999, 2), (2000, 500)]:
        db.execute("DELETE FROM ratings WHERE item_id = %s", [item])
        db.execute(
            "INSERT INTO ratings (user_id, item_id) SELECT user_id, %s FROM ratings WHERE item_id = %s",
            [item, original],
        )
        assert model.recommend_live(original, 1) == [(item, 1)]
    model.refresh()
    refreshed = model.get_matrix()
    model.rebuild_matrix(0.2, 3)
    assert model.get_matrix() == refreshed
    oracle = model.build_oracle()
    for item in [1, *range(0, 2001, 50)]:
        expected = oracle.recommend_live(item, 3)
        assert model.recommend_live(item, 3) == expected
        assert model.recommend(item, 3) == [row for row in expected if row[1] > 0.2]


def test_refresh_builds_the_dense_index_and_a_commit_does_not(db):
    model = create_model(db, DENSE)
    db.execute("SELECT _pgrec.clear_dense_index(_pgrec.find_model('public'))")
    model.assert_drains()
    assert not has_bitmaps(db)
    model.refresh()
    assert has_bitmaps(db)
    model.assert_exact()


def test_reloading_an_emptied_source_keeps_the_dense_index_exact(db):
    model = create_model(db, DENSE, freshness="deferred")
    db.execute("DELETE FROM ratings")
    # Calls with a time limit this short leave no time to plan the index again.
    wait_until(lambda: model.call_scalar("refresh_matrix", 1e-6) == 0)
    assert fetch_value(db, "SELECT min_like_count FROM pgrec.dense_indexes") > 0
    copy_rows(db, DENSE)
    model.refresh()
    assert has_bitmaps(db)
    model.assert_exact()


def test_unknown_metric_reaches_no_kernel(db, tiny):
    query = """SELECT _pgrec.find_neighbours(jsonb_populate_record(
                 _pgrec.build_neighbour_query(model, 'item', 0, 1), '{"metric": "dice"}'), 1, '{1}', NULL, NULL)
               FROM _pgrec.find_model('public') model"""
    with expect_error("dice", sqlstate="22023"):
        db.execute(query)


def test_parallel_tasks_need_no_table(db):
    db.execute("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET enable_seqscan = off")
    db.execute("SET plan_cache_mode = force_generic_plan")
    db.execute("""PREPARE tasks(int) AS SELECT l.* FROM _pgrec.scan_parallel_tasks($1) t,
                  _pgrec.compute_task_lists(NULL, NULL, NULL, false, false, t.task_index, $1) l""")
    plan = "\n".join(fetch_column(db, "EXPLAIN EXECUTE tasks(3)"))
    assert "Parallel Append" in plan and "Workers Planned: 2" in plan
    assert sorted(fetch_column(db, "SELECT * FROM _pgrec.scan_parallel_tasks(3)")) == [0, 1, 2]
