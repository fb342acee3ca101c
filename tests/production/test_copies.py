"""Standbys, dumps, logical replication and crashes."""

import subprocess

import pytest
from harness import (
    Model,
    call_function,
    collect_results,
    copy_rows,
    create_model,
    create_ratings,
    fetch_column,
    fetch_value,
    run_lifecycle_scenario,
    wait_until,
    write_to_backlog,
)
from samples import TINY, generate_ratings

from pgrec_sql.install import install
from pgrec_sql.server import Server

PENDING_WRITES = [("INSERT INTO ratings (user_id, item_id, rating) VALUES (1, %s, 5)", ["new"])]


@pytest.fixture
def dedicated_server(connect):
    """A server that a test may copy or crash, with the engine in its `postgres` database."""
    with Server(settings={"fsync": "off"}) as server:
        install(server.url)
        yield server


def test_every_read_works_on_a_streaming_standby(dedicated_server, connect):
    db = connect(dedicated_server.url)
    model = create_model(db, TINY)
    with Server(standby_of=dedicated_server) as standby:
        replica = model.with_connection(connect(standby.url))
        assert collect_results(replica) == collect_results(model)
        model.rebuild_matrix()
        model.rebuild_user_matrix()
        write_to_backlog(db, PENDING_WRITES)
        wait_until(lambda: replica.get_status().backlog == 1)
        assert fetch_value(replica.db, "SELECT pg_is_in_recovery()")
        assert collect_results(replica) == collect_results(model)
        replica.assert_exact()
        assert replica.call_admin("verify") == []


def test_reads_write_nothing(db, tiny):
    write_to_backlog(db, PENDING_WRITES)
    with db.transaction():
        assert collect_results(tiny) and tiny.get_status()
        assert fetch_value(db, "SELECT pg_current_xact_id_if_assigned()") is None
        assert fetch_column(
            db, "SELECT DISTINCT mode FROM pg_locks WHERE pid = pg_backend_pid() AND locktype <> 'virtualxid'"
        ) == ["AccessShareLock"]


def test_crash_loses_only_uncommitted_refresh(dedicated_server, connect):
    db = connect(dedicated_server.url)
    model = create_model(db, generate_ratings(users=2000, items=2500, max_per_user=6), likes="all")
    model.call_admin("start_rebuild", k=3)
    model.refresh_matrix(1e-6)
    write_to_backlog(db, [("DELETE FROM ratings WHERE user_id < %s", [9])])
    done = model.get_matrix()
    db.execute("BEGIN; SELECT refresh_matrix()")
    dedicated_server.stop("immediate")
    dedicated_server.start()
    model = model.with_connection(connect(dedicated_server.url))
    assert model.get_matrix() == done != []
    model.assert_exact()
    model.refresh()
    model.assert_matrix(0, 3)


@pytest.mark.parametrize("jobs", [1, 3])
def test_restored_dump_gives_equal_results_and_captures_writes(
    db, server, db_url, empty_db_url, connect, tmp_path, jobs
):
    db.execute("CREATE TABLE movies AS SELECT chr(n) AS id FROM generate_series(65, 69) n")
    model = create_model(db, TINY, item_table="movies", row_filter="rating > 0")
    db.execute("CREATE VIEW recent AS TABLE ratings")
    on_view = Model(db, "recent", "on_view", rating_column="rating").attach()
    on_view.call_admin("watch", "ratings", "SELECT user_id FROM changed")
    db.execute("CREATE TABLE partitioned (LIKE ratings) PARTITION BY HASH (user_id); ALTER TABLE partitioned DROP id")
    db.execute("CREATE TABLE partition_0 PARTITION OF partitioned FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
    partitioned = Model(db, "partitioned", "on_partitions", rating_column="rating").attach()
    copy_rows(db, TINY, "partition_0")
    model.rebuild_matrix()
    write_to_backlog(db, PENDING_WRITES)

    dump = tmp_path / "dump"
    subprocess.run([server.bindir / "pg_dump", "--format=custom", "--file", dump, db_url], check=True)
    restore = [server.bindir / "pg_restore", "--exit-on-error", f"--jobs={jobs}", "--dbname", empty_db_url, dump]
    subprocess.run(restore, check=True)

    copy = connect(empty_db_url)
    for original in (model, on_view, partitioned):
        assert collect_results(original.with_connection(copy)) == collect_results(original)
    for table in ("ratings", "partitioned"):
        copy_rows(copy, [(9, "Z", 5), (9, "A", 1)], table)
    for original in (model, on_view, partitioned):
        restored = original.with_connection(copy)
        assert restored.assert_exact().item_likes()["Z"] == [9]
        restored.refresh()
        assert restored.get_status().healthy and restored.call_admin("verify") == []
    model.with_connection(copy).assert_matrix()
    Model(copy, schema="new_model").attach().assert_exact()


def test_writes_in_replica_role_are_captured(tiny, admin):
    admin.execute("SET session_replication_role = replica")
    for statement in ["UPDATE ratings SET rating = 6 - rating", "DELETE FROM ratings WHERE id = 3", "TRUNCATE ratings"]:
        copy_rows(admin, [(5, "A", 5), (5, "B", 1)])
        admin.execute(statement)
        tiny.assert_exact()
    copy_rows(admin, [(5, "A", 5)])
    tiny.assert_drains(admin)


def test_lifecycle_under_publication_for_all_tables(db, admin):
    admin.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    model = create_model(db, TINY)
    without_identity = """
        SELECT oid::regclass::text FROM pg_class c
        WHERE relkind = 'r' AND relpersistence = 'p' AND relnamespace = 'pgrec'::regnamespace
            AND relreplident <> 'f' AND pg_get_replica_identity_index(oid) IS NULL"""
    assert fetch_column(db, without_identity) == []
    run_lifecycle_scenario(model)


def test_model_on_logical_subscriber_follows_publisher(db, admin, server, empty_db_url, connect):
    publisher = connect(empty_db_url, user="postgres")
    create_ratings(publisher, TINY)
    publisher.execute("CREATE PUBLICATION shop FOR TABLE ratings")
    slot = db.info.dbname
    call_function(
        publisher, "pg_catalog", "pg_create_logical_replication_slot", slot, "pgoutput"
    )  # CREATE SUBSCRIPTION cannot create it within one server
    model = create_model(db, [], {"item": "text"})
    admin.execute(f"""CREATE SUBSCRIPTION {slot} CONNECTION '{server.url_for(publisher.info.dbname)}' PUBLICATION shop
                      WITH (create_slot = false)""")
    try:
        for statement in [
            "SELECT 'the first copy'",
            "INSERT INTO ratings (user_id, item_id, rating) VALUES (5, 'A', 5), (5, 'Z', 1)",
            "UPDATE ratings SET user_id = 6 WHERE user_id = 1",
            "DELETE FROM ratings WHERE user_id = 2",
            "TRUNCATE ratings",
        ]:
            publisher.execute(statement)
            wait_until(
                lambda: sorted(model.get_source_rows()) == sorted(model.with_connection(publisher).get_source_rows())
            )
            model.assert_exact()
        copy_rows(publisher, TINY[:1])
        wait_until(model.get_source_rows)
        model.assert_drains(publisher)
        assert fetch_value(db, "SELECT like_count + rating_count FROM pgrec.datasets") > 0
    finally:
        admin.execute(f"DROP SUBSCRIPTION {slot}")
