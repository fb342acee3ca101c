"""An upgrade makes the application's transactions wait briefly, and never fails or deadlocks one."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from deploy.commands import MOVIES, run_pgrec
from harness import Model, fetch_value, wait_until

from pgrec_sql.install import install

INSERT = "INSERT INTO ratings (user_id, movie_id, rating) VALUES (%s, %s, %s)"


@pytest.fixture
def old_db(old_url, connect):
    db = connect(old_url)
    db.execute(MOVIES + "SELECT pgrec.attach('ratings', 'user_id', 'movie_id', 'rating'); SELECT rebuild_matrix()")
    return db


def assert_upgraded_and_exact(db):
    assert fetch_value(db, "SELECT version_num FROM pgrec.alembic_version") != "0001"
    Model(db, item_column="movie_id", rating_column="rating").assert_exact()


def test_no_concurrent_write_fails_or_is_lost(old_url, old_db, connect):
    stop_event = Event()
    commit_counts = [0, 0]

    def write_until_stopped(index):
        db = connect(old_url)
        db.execute("SET lock_timeout = 0")
        while not stop_event.wait(0.02):
            count = commit_counts[index]
            with db.transaction():
                db.execute(INSERT, [10 + 2 * (count // 4) + index, 1 + count % 4, 1 + count % 5])
            commit_counts[index] += 1

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write_until_stopped, index) for index in range(2)]
        try:
            wait_until(lambda: min(commit_counts) > 0)
            install(old_url)
            target_count = max(commit_counts) + 3
            wait_until(lambda: min(commit_counts) > target_count or any(writer.done() for writer in writers))
        finally:
            stop_event.set()
        for writer in writers:
            writer.result()
    assert_upgraded_and_exact(old_db)


@pytest.mark.parametrize(
    "first_statement",
    [
        "SELECT * FROM ratings",
        "SELECT * FROM recommend(1)",
        "SELECT * FROM item_item_matrix",
        "SELECT * FROM pgrec.status",
        "DELETE FROM ratings WHERE id = 1",
    ],
)
def test_upgrade_yields_to_transaction_that_holds_one_lock_and_needs_another(old_url, old_db, connect, first_statement):
    observer = connect(old_url)
    is_upgrade_waiting = "SELECT EXISTS (SELECT FROM pg_locks WHERE %s = ANY (pg_blocking_pids(pid)))"
    with ThreadPoolExecutor() as pool:
        with old_db.transaction():
            old_db.execute(first_statement)
            upgrade = pool.submit(install, old_url)
            wait_until(lambda: fetch_value(observer, is_upgrade_waiting, [old_db.info.backend_pid]))
            old_db.execute(INSERT, [4, 1, 5])
            old_db.execute("SELECT * FROM item_likes")
            observer.execute(INSERT, [5, 1, 5])
            assert not upgrade.done()
        upgrade.result()
    assert_upgraded_and_exact(old_db)


def test_upgrade_stops_waiting_at_the_callers_lock_timeout(old_url, old_db):
    with old_db.transaction():
        old_db.execute(INSERT, [4, 1, 5])
        output = run_pgrec("install", "--url", old_url, PGOPTIONS="-c lock_timeout=300ms", succeeds=False).stderr
    assert "lock_timeout" in output and "public.ratings" in output
    assert fetch_value(old_db, "SELECT pgrec.version()") == "0.1.0"


def test_repeated_install_takes_no_lock_on_the_source(old_url, old_db):
    install(old_url)
    with old_db.transaction():
        old_db.execute(INSERT, [4, 1, 5])
        assert "already installed" in run_pgrec("install", "--url", old_url, PGOPTIONS="-c lock_timeout=300ms").stdout
