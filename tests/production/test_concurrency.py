"""Two connections at once. Most tests run both from one thread, so any wait ends in a lock timeout."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    ISOLATION,
    Model,
    collect_results,
    copy_rows,
    create_model,
    create_ratings,
    open_transaction,
    wait_until_blocked,
)
from samples import SMALL, TINY

pytestmark = pytest.mark.parametrize("isolation", ISOLATION)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([(5, "A", 5), (5, "B", 5), (5, "C", 1)], [(6, "B", 5), (6, "A", 5), (6, "C", 1)]),
        ([(1, "D", 4), (1, "E", 3)], [(1, "F", 20), (1, "G", 5)]),
        ([(5, "A", 3), (5, "B", 4)], [(5, "C", 5), (5, "D", 4)]),
        ([(1, "new", 5), (1, "newer", 5)], [(2, "newer", 5), (2, "new", 5)]),
    ],
    ids=["opposite order", "same user", "same new user", "same new items"],
)
@pytest.mark.parametrize("constraints", ["DEFERRED", "IMMEDIATE"])
def test_interleaved_writers_neither_wait_nor_fail(tiny, connect, isolation, ours, theirs, constraints):
    first, second = connect(), connect()
    with open_transaction(first, isolation), open_transaction(second, isolation):
        first.execute(f"SET CONSTRAINTS ALL {constraints}")
        for our_row, their_row in zip(ours, theirs, strict=True):
            copy_rows(first, [our_row])
            copy_rows(second, [their_row])
    tiny.assert_exact()
    tiny.refresh()
    tiny.assert_exact()


def test_a_user_is_erased_while_they_rate(db, tiny, connect, isolation):
    writer = connect()
    with open_transaction(writer, isolation):
        copy_rows(writer, [(1, "D", 5), (1, "E", 1)])
        db.execute("DELETE FROM ratings WHERE user_id = 1")
        tiny.refresh()
        tiny.with_connection(writer).assert_exact()
    assert tiny.assert_exact().item_likes()["D"] == [1, 4]


def test_attach_counts_an_insert_that_was_uncommitted(db, connect, isolation):
    create_ratings(db, TINY)
    writer, model = connect(), Model(connect())
    with ThreadPoolExecutor() as pool, open_transaction(writer, isolation):
        copy_rows(writer, [(5, "Z")])
        attaching = pool.submit(model.attach)
        wait_until_blocked(db, model.db.info.backend_pid)
    assert attaching.result().assert_exact().item_likes()["Z"] == [5]


def test_a_writer_whose_snapshot_is_older_than_the_model(db, connect, isolation):
    create_ratings(db, TINY)
    writer = connect()
    with open_transaction(writer, isolation):
        writer.execute("SELECT 1")
        model = Model(db).attach()
        copy_rows(writer, [(5, "Z")])
    assert model.assert_exact().item_likes()["Z"] == [5]


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT rebuild_matrix()",
        "SELECT refresh_matrix()",
        "SELECT pgrec.verify(fix => true)",
        "SELECT pgrec.evaluate()",
        "REINDEX TABLE pgrec.item_posting_chunks",
    ],
)
def test_a_write_does_not_wait_for_maintenance(db, tiny, connect, isolation, statement):
    tiny.rebuild_matrix()
    writer = connect()
    writer.execute("SET statement_timeout = '3s'")
    with open_transaction(db):
        copy_rows(db, [(2, "E", 5)])
        db.execute(statement)
        with open_transaction(writer, isolation):
            copy_rows(writer, [(1, "D", 5), (5, "Z", 5), (5, "A", 1)])
    tiny.assert_exact()
    assert tiny.get_status().healthy
    tiny.refresh()
    tiny.assert_matrix()


def test_maintenance_does_not_wait_for_an_open_write(tiny, connect, isolation):
    writer, maintainer = connect(), tiny.with_connection(connect())
    with open_transaction(writer, isolation):
        copy_rows(writer, [(1, "D", 5)])
        maintainer.rebuild_matrix()
        maintainer.refresh()
        maintainer.assert_matrix()
    maintainer.refresh()
    maintainer.assert_matrix()


def test_a_reader_is_exact_for_its_own_snapshot(db, tiny, connect, isolation):
    reader = tiny.with_connection(connect())
    with open_transaction(reader.db, isolation):
        before = collect_results(reader)
        copy_rows(db, [(1, "D", 5)])
        db.execute("DELETE FROM ratings WHERE user_id = 2")
        tiny.rebuild_matrix()
        reader.assert_exact()
        assert (collect_results(reader) == before) == (isolation != "READ COMMITTED")


def test_every_snapshot_is_exact_under_concurrent_writers(db, connect, isolation):
    model = create_model(db, SMALL)

    def write(writer, level, rng):
        for _ in range(80):
            with open_transaction(writer, level):
                copy_rows(writer, [(rng.randint(1, 35), rng.randint(1, 25), rng.randint(1, 5)) for _ in range(2)])

    with ThreadPoolExecutor() as pool:
        levels = [isolation, isolation, "READ COMMITTED"]
        writers = [pool.submit(write, connect(), level, random.Random(n)) for n, level in enumerate(levels)]
        while not all(writer.done() for writer in writers):
            with open_transaction(db, "REPEATABLE READ"):
                model.assert_exact(max_count=2)
    for writer in writers:
        writer.result()
    model.assert_exact()
    assert model.call_admin("verify") == []
