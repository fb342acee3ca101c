"""A commit's maintenance is bounded, blocks nobody, and lets cancels through."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from harness import (
    Model,
    call_function,
    copy_rows,
    create_model,
    create_ratings,
    fetch_value,
    wait_for_commit_throttle,
    wait_until,
    wait_until_blocked,
    write_to_backlog,
)
from samples import SMALL, TINY, generate_ratings

from pgrec_sql.install import install
from pgrec_sql.server import Server

HOLDS_LOCK = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database\
              WHERE datname = current_database())"


def insert_after_throttle(db, user, item):
    wait_for_commit_throttle(db)
    db.execute("INSERT INTO ratings (user_id, item_id, rating) VALUES (%s, %s, 5)", [user, item])


def count_stored_likes(db):
    return fetch_value(db, "SELECT sum(like_count) FROM pgrec.datasets")


def count_rows_read(db, table):
    db.execute("SELECT pg_stat_force_next_flush()")
    query = "SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)"
    return fetch_value(db, f"{query} FROM pg_stat_user_tables t WHERE relname = %s", [table])


@pytest.fixture
def heavy_backlog(db):
    """A model with 12 users of 4,000 items each in the backlog, every row of whom has changed."""
    model = create_model(db, [(user, item, 1 + item % 2) for user in range(12) for item in range(4000)])
    write_to_backlog(db, [("UPDATE ratings SET rating = 3 - rating", None)])
    return model


def test_users_too_large_for_a_commit_are_left_to_refresh_and_block_nobody(db, heavy_backlog):
    def has_applied_small_user():
        insert_after_throttle(db, 99, 1)
        return fetch_value(db, "SELECT NOT EXISTS (SELECT FROM pgrec.change_log WHERE NOT is_oversized)")

    wait_until(has_applied_small_user)
    status = heavy_backlog.get_status()
    assert (status.users, status.backlog, status.healthy) == (13, 12, True)
    assert "refresh_matrix" in status.advice
    expected = heavy_backlog.build_oracle().item_likes()
    assert heavy_backlog.get_likes() == expected
    heavy_backlog.refresh()
    assert heavy_backlog.get_status().backlog == 0
    assert heavy_backlog.get_likes() == expected


@pytest.mark.parametrize("setting", ["transaction_timeout", "statement_timeout"])
def test_a_commit_near_its_timeout_does_no_maintenance(db, tiny, setting):
    if setting == "transaction_timeout" and db.info.server_version < 170000:
        pytest.skip("transaction_timeout needs PostgreSQL 17")
    copy_rows(db, [(5, "A", 5)])  # plans the trigger's queries
    tiny.refresh()
    wait_for_commit_throttle(db)
    with db.transaction():
        db.execute(f"SET LOCAL {setting} = '200ms'")
        db.execute("INSERT INTO ratings (user_id, item_id, rating) VALUES (6, 'A', 5)")
    assert tiny.get_status().backlog == 1
    tiny.assert_drains()


def test_a_small_commit_reads_a_bounded_part_of_a_large_backlog(db):
    model = create_model(db, [(user, item, 1 + item % 2) for user in range(600) for item in range(100)])
    write_to_backlog(db, [("UPDATE ratings SET rating = 3 - rating", None)])
    rows_before = count_rows_read(db, "ratings")
    insert_after_throttle(db, 999, 1)
    assert 0 < count_rows_read(db, "ratings") - rows_before < 40_000  # of 120,000 row versions
    assert 500 < model.get_status().backlog < 601


def test_a_bulk_write_applies_part_of_itself_and_status_names_the_rest(db):
    model = create_model(db, SMALL)
    stored_before = count_stored_likes(db)
    copy_rows(db, generate_ratings(users=20_000, items=300, max_per_user=6))
    status = model.get_status()
    assert count_stored_likes(db) > stored_before
    assert status.backlog > 0 and "refresh_matrix" in status.advice
    model.assert_exact(max_count=2)
    model.refresh()
    model.assert_exact(max_count=2)


def test_a_write_reads_only_its_own_users_rows(db):
    model = create_model(db, generate_ratings(users=3000, items=300, max_per_user=10))
    db.execute("ANALYZE ratings")
    rows_before = count_rows_read(db, "ratings")
    insert_after_throttle(db, 5, 1)
    assert 0 < count_rows_read(db, "ratings") - rows_before < 100
    assert model.get_status().backlog == 0


def test_every_write_of_a_short_burst_is_applied_by_its_own_commit(db, tiny):
    for user in (5, 6, 7):
        db.execute("INSERT INTO ratings (user_id, item_id, rating) VALUES (%s, 'A', 5)", [user])
    assert tiny.get_status().backlog == 0


@pytest.mark.parametrize(("age", "is_overloaded"), [("-1 hour", True), ("1 hour", False)])
def test_other_connections_pause_only_while_many_changes_are_recent(db, age, is_overloaded):
    """A negative age keeps the changes recent, however slowly the test runs."""
    model = create_model(db, SMALL)
    insert_after_throttle(db, 99, 1)  # plans the trigger's queries
    db.execute(
        "INSERT INTO pgrec.change_log (model_id, logged_at, keys)"
        " SELECT 1, now() - %s::interval, ARRAY[n::text] FROM generate_series(1, 5000) n",
        [age],
    )
    # No idle time precedes the commit, so it has no credit for a burst.
    start = fetch_value(
        db, "UPDATE pgrec.sync_state SET next_apply_at = now(), next_own_apply_at = now() RETURNING now()"
    )
    db.execute("INSERT INTO ratings (user_id, item_id, rating) VALUES (99, 2, 5)")
    shared_end, own_end, end = db.execute(
        "SELECT next_apply_at, next_own_apply_at, now() FROM pgrec.sync_state"
    ).fetchone()
    assert own_end > start
    assert shared_end - start > 1.5 * (own_end - shared_end) if is_overloaded else shared_end <= end
    model.assert_exact(max_count=2)


def test_a_crawlers_writes_leave_no_backlog(db):
    model = create_model(db, [(1, item) for item in range(10_050)] + [(2, 1)])
    insert_after_throttle(db, 1, 20_000)
    assert (model.get_status().bots, model.get_status().backlog) == (1, 0)


@pytest.fixture
def slow_view_model(db):
    """A model whose maintenance sleeps while table `delays` has a row."""
    create_ratings(db, TINY)
    db.execute("""
        CREATE TABLE delays (seconds int);
        CREATE FUNCTION delay() RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS
            $$ BEGIN PERFORM pg_advisory_xact_lock(42), pg_sleep(seconds) FROM public.delays; RETURN true; END $$;
        CREATE VIEW delayed AS SELECT * FROM ratings WHERE delay();
        CREATE PROCEDURE purge_ratings() LANGUAGE plpgsql AS $$ BEGIN
            FOR n IN 1 .. 13 LOOP DELETE FROM ratings WHERE id = n; COMMIT; PERFORM pg_sleep(0.1); END LOOP;
        END $$""")
    model = Model(db, "delayed").attach()
    model.call_admin("watch", "ratings", "SELECT user_id FROM changed")
    db.execute("INSERT INTO delays VALUES (60)")
    return model


def test_a_cancel_during_maintenance_stops_a_procedure(db, slow_view_model, connect):
    writer = connect()
    is_sleeping = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 42 AND pid = %s"
    with ThreadPoolExecutor() as pool:
        purge = pool.submit(writer.execute, "CALL purge_ratings()")
        wait_until(lambda: fetch_value(db, is_sleeping, [writer.info.backend_pid]))
        call_function(db, "pg_catalog", "pg_cancel_backend", writer.info.backend_pid)
        with pytest.raises(psycopg.errors.QueryCanceled):
            purge.result()
    assert fetch_value(db, "SELECT count(*) FROM ratings") > 0


def test_statement_timeout_during_maintenance_stops_a_procedure(db, slow_view_model):
    db.execute("SET statement_timeout = '4s'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        db.execute("CALL purge_ratings()")
    assert fetch_value(db, "SELECT count(*) FROM ratings") > 0


@pytest.mark.parametrize(
    "statements", ["{write}; {immediate}", "{immediate}; {write}", "{write}; {immediate}; {immediate}"]
)
def test_an_idle_transaction_with_immediate_constraints_holds_no_lock(db, tiny, connect, statements):
    idle = connect()
    write = "INSERT INTO ratings (user_id, item_id, rating) VALUES (7, 'A', 5), (7, 'B', 1)"
    with idle.transaction():
        idle.execute(statements.format(write=write, immediate="SET CONSTRAINTS ALL IMMEDIATE"))
        assert fetch_value(db, HOLDS_LOCK) == 0
        tiny.assert_drains()
        tiny.refresh()
        wait_for_commit_throttle(db)
    assert tiny.get_status().backlog == 0
    assert 7 in tiny.assert_exact().item_likes()["A"]


def test_a_prepared_transaction_holds_no_lock(connect):
    with Server({"fsync": "off", "max_prepared_transactions": 1}) as server:
        install(server.url)
        db = connect(server.url)
        model = create_model(db, TINY)
        db.execute("BEGIN; INSERT INTO ratings (user_id, item_id, rating) VALUES (7, 'A', 5), (7, 'B', 1)")
        db.execute("PREPARE TRANSACTION 'order'")
        assert fetch_value(db, HOLDS_LOCK) == 0
        model.assert_drains()
        model.refresh()
        db.execute("COMMIT PREPARED 'order'")
        assert 7 in model.assert_exact().item_likes()["A"]
        model.assert_drains()


def test_a_commit_does_not_wait_behind_a_lock_on_pgrecs_tables(db, tiny, connect):
    locker = connect()
    with locker.transaction():
        locker.execute("LOCK pgrec.user_vectors")
        insert_after_throttle(db, 7, "A")
    assert tiny.get_status().healthy
    tiny.assert_drains()


def test_a_commit_sees_a_definition_that_changed_during_its_transaction(db, tiny, connect):
    writer, blocker = connect(), connect()
    copy_rows(writer, [(7, "A", 5)])  # caches the generated functions
    with ThreadPoolExecutor() as pool, blocker.transaction():
        blocker.execute("SELECT pg_advisory_xact_lock(1)")
        write = "INSERT INTO ratings (user_id, item_id, rating) VALUES (7, 'B', 1); SELECT pg_advisory_xact_lock(1)"
        pool.submit(writer.execute, write)
        wait_until_blocked(db, writer.info.backend_pid)
        tiny.configure(likes="all")
        wait_for_commit_throttle(db)
    assert 7 in tiny.assert_exact().item_likes()["B"]


def test_all_tables_can_be_truncated_one_by_one_in_a_transaction(db, tiny):
    db.execute("TRUNCATE ratings; TRUNCATE pgrec.change_log")
    assert fetch_value(db, "SELECT count(*) FROM pgrec.change_log") == 0


def test_keys_need_not_be_utf8_in_a_sql_ascii_database(server, admin, connect):
    name = f"{admin.info.dbname}_ascii"
    admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'")
    install(server.url_for(name))
    db = connect(server.url_for(name), client_encoding="utf8")
    model = create_model(
        db, [("bot", "A"), ("bot", "B"), ("bot", "C"), ("ann", "A")], {"user": "text"}, max_user_items=2
    )
    write_to_backlog(
        db, [(r"INSERT INTO ratings (user_id, item_id) VALUES (E'jos\xe9', 'A'), (E'jos\xe9', 'B')", None)]
    )
    assert model.recommend_live("A") == [("B", 0.5)]
    model.refresh()
    assert model.recommend_live("A") == [("B", 0.5)]


def test_a_subscriptions_initial_copy_leaves_no_backlog(db, admin, server, empty_db_url, connect):
    publisher = connect(empty_db_url, user="postgres")
    create_ratings(publisher, [(row // 20, row % 997) for row in range(20_000)])
    publisher.execute("CREATE PUBLICATION shop FOR TABLE ratings")
    slot = db.info.dbname
    call_function(publisher, "pg_catalog", "pg_create_logical_replication_slot", slot, "pgoutput")
    model = create_model(db, [], rating_column=None)
    admin.execute(f"""CREATE SUBSCRIPTION {slot} CONNECTION '{server.url_for(publisher.info.dbname)}' PUBLICATION shop
                      WITH (create_slot = false)""")
    try:
        wait_until(lambda: fetch_value(db, "SELECT count(*) FROM ratings"), seconds=120)
        assert (model.get_status().backlog, model.get_status().likes) == (0, 20_000)
    finally:
        admin.execute(f"DROP SUBSCRIPTION {slot}")
