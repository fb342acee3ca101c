"""Logical replication of a whole database, pgrec's tables included."""

from contextlib import contextmanager

import pytest
from deploy.commands import dump_database, run_psql
from harness import Model, collect_results, copy_rows, create_model, expect_error, fetch_value, wait_until
from samples import TINY

from pgrec_sql.install import install


@pytest.fixture
def subscribe(server, admin, empty_db_url, connect):
    """Subscribes the empty database to every table of the test's. Yields a function that waits for it to catch up."""
    name = admin.info.dbname
    subscriber = connect(empty_db_url, user="postgres")

    def wait_for_subscriber():
        position = fetch_value(admin, "SELECT pg_logical_emit_message(true, 'test', '')")
        is_applied = "SELECT write_lsn >= %s FROM pg_stat_replication WHERE application_name = %s"
        wait_until(lambda: fetch_value(subscriber, "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"), 90)
        wait_until(lambda: admin.execute(is_applied, [position, name]).fetchall() == [(True,)])

    @contextmanager
    def open_subscription(copy_data):
        admin.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        # Within one server, CREATE SUBSCRIPTION would wait for itself to create the slot.
        admin.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [name])
        subscriber.execute(f"""CREATE SUBSCRIPTION {name} CONNECTION '{server.url_for(name)}' PUBLICATION everything
                               WITH (create_slot = false, copy_data = {copy_data})""")
        try:
            yield wait_for_subscriber
        finally:
            subscriber.execute(f"DROP SUBSCRIPTION {name}")

    return open_subscription


@pytest.mark.parametrize("seed", ["full dump", "schema-only dump"])
def test_subscriber_gives_publishers_results_and_takes_over(db, server, db_url, empty_db_url, connect, subscribe, seed):
    model = create_model(db, TINY)
    model.rebuild_matrix()
    is_empty = seed == "schema-only dump"
    run_psql(server, empty_db_url, "\n".join(dump_database(server, db_url, *["--schema-only"] * is_empty)))
    replica = model.with_connection(connect(empty_db_url))
    with subscribe(copy_data=is_empty) as wait_for_subscriber:
        for statement in [
            "INSERT INTO ratings (user_id, item_id, rating) VALUES (5, 'A', 5), (5, 'new', 5), (5, 'B', 1)",
            "SELECT refresh_matrix()",
            "DELETE FROM ratings WHERE user_id = 2",
        ]:
            db.execute(statement)
            wait_for_subscriber()
            assert collect_results(replica) == collect_results(model)
            assert replica.call_scalar("refresh_matrix") == 0
            assert replica.get_status().healthy
        with expect_error("subscription", sqlstate="55000"):
            Model(replica.db, schema="second").attach()

    replica.db.execute("SELECT setval(pg_get_serial_sequence('ratings', 'id'), 1000)")
    copy_rows(replica.db, [(6, "A", 5), (6, "newer", 5), (6, "B", 1)])
    replica.refresh()
    replica.assert_exact()
    replica.assert_matrix()
    assert replica.call_admin("verify") == []


def test_initial_sync_finishes_on_subscriber_with_engine_only(db, server, db_url, empty_db_url, connect, subscribe):
    create_model(db, TINY).rebuild_matrix()
    install(empty_db_url)
    subscriber = connect(empty_db_url)
    subscriber.execute("""CREATE TABLE ratings (
        id bigint PRIMARY KEY, user_id int, item_id text, rating real, rated_at timestamptz)""")
    with subscribe(copy_data=True) as wait_for_subscriber:
        copy_rows(db, [(5, "A", 5), (5, "B", 1)])
        wait_for_subscriber()
        assert fetch_value(subscriber, "SELECT count(*) FROM ratings") == len(TINY) + 2

    # The publisher's rows remain in pgrec's tables, and a new model must not adopt them.
    Model(subscriber, user_column="item_id", item_column="user_id").attach().assert_exact()
