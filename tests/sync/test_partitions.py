"""Partitioned sources."""

import pytest
from harness import Model, copy_rows, create_model, fetch_column, fetch_value, open_transaction
from samples import SMALL


@pytest.fixture
def model(db):
    db.execute("""
        CREATE TABLE ratings (user_id int, item_id int, rating real, rated_at timestamptz) PARTITION BY RANGE (item_id);
        CREATE TABLE low PARTITION OF ratings FOR VALUES FROM (0) TO (10);
        CREATE TABLE high PARTITION OF ratings FOR VALUES FROM (10) TO (100) PARTITION BY HASH (user_id);
        CREATE TABLE high_0 PARTITION OF high FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE high_1 PARTITION OF high FOR VALUES WITH (MODULUS 2, REMAINDER 1)""")
    copy_rows(db, SMALL)
    return Model(db, likes="all").attach()


def test_writes_through_the_parent_and_straight_to_a_partition(db, model):
    for statement in [
        "INSERT INTO ratings VALUES (50, 1), (50, 11)",
        "INSERT INTO low VALUES (51, 2)",
        "UPDATE ratings SET item_id = item_id + 50, user_id = user_id + 1 WHERE user_id < 5",
        "DELETE FROM high_1 WHERE item_id = 11",
        "CREATE TABLE later PARTITION OF ratings DEFAULT; INSERT INTO later VALUES (1, 500)",
        "TRUNCATE low",
        "TRUNCATE ratings",
    ]:
        before = model.get_likes()
        with open_transaction(db):
            db.execute(statement)
            model.assert_exact(max_count=2)
        assert model.assert_exact().item_likes() != before, statement


@pytest.mark.parametrize(
    "change",
    [
        "DROP TABLE low",
        "DROP TABLE high_1",
        "ALTER TABLE ratings DETACH PARTITION high",
        """CREATE TABLE more (LIKE ratings); INSERT INTO more VALUES (1, 500), (2, 500);
           ALTER TABLE ratings ATTACH PARTITION more DEFAULT""",
    ],
    ids=["dropped", "dropped below", "detached", "attached"],
)
def test_status_notices_a_changed_partition_and_refresh_resyncs(db, model, change):
    model.rebuild_matrix()
    db.execute(change)
    status = model.get_status()
    assert not status.healthy and "refresh_matrix" in status.advice
    model.refresh()
    model.assert_exact()
    model.assert_matrix()
    assert model.get_status().healthy


def test_truncating_a_later_partition_is_noticed(db, model):
    db.execute("CREATE TABLE later PARTITION OF ratings DEFAULT; INSERT INTO later VALUES (1, 500)")
    model.refresh()
    db.execute("TRUNCATE later")
    model.refresh()
    assert 500 not in model.get_likes()


def test_writes_to_detached_partition_are_ignored(db, model):
    db.execute("ALTER TABLE ratings DETACH PARTITION low")
    model.call_admin("detach")
    db.execute("INSERT INTO low VALUES (1, 1); TRUNCATE low")
    assert db.execute("SELECT tgname FROM pg_trigger WHERE tgrelid = 'low'::regclass").fetchall() == []


def test_a_partition_that_is_detached_changed_and_attached_again_is_resynced(db, model):
    db.execute("ALTER TABLE ratings DETACH PARTITION low")
    db.execute("UPDATE low SET user_id = user_id + 100")
    db.execute("ALTER TABLE ratings ATTACH PARTITION low FOR VALUES FROM (0) TO (10)")
    model.refresh()
    model.assert_exact()


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE later PARTITION OF ratings DEFAULT",
        "CREATE TABLE later PARTITION OF ratings DEFAULT; INSERT INTO later VALUES (1, 500)",
        "CREATE TABLE later (LIKE ratings); ALTER TABLE ratings ATTACH PARTITION later DEFAULT",
    ],
    ids=["created", "created and written", "attached empty"],
)
def test_a_new_empty_partition_causes_no_resync(db, model, statement):
    db.execute(statement)
    assert model.get_status().healthy
    assert model.call_scalar("refresh_matrix", 0) == 0
    db.execute("INSERT INTO ratings VALUES (2, 500)")
    assert not fetch_value(db, "SELECT _pgrec.is_resyncing(1)")
    model.assert_exact()


@pytest.mark.parametrize("change", ["DROP TABLE low", "ALTER TABLE ratings DETACH PARTITION high"])
def test_later_commits_resync_after_a_partition_is_removed(db, model, change):
    db.execute(change)
    model.assert_drains()
    model.assert_exact()
    assert model.get_status().healthy


@pytest.fixture
def foreign_server(db, admin, server):
    """Server `loopback`, whose table `remote_rows` is in the test's own database."""
    admin.execute(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{server.host}', port '{server.port}', dbname '{db.info.dbname}');
        GRANT USAGE ON FOREIGN SERVER loopback TO {db.info.user};
        CREATE USER MAPPING FOR {db.info.user} SERVER loopback
            OPTIONS (user '{db.info.user}', password_required 'false')""")
    db.execute("CREATE TABLE remote_rows (id bigint, user_id int, item_id int, rating real, rated_at timestamptz)")
    return "SERVER loopback OPTIONS (table_name 'remote_rows')"


def test_writes_to_a_foreign_partition_succeed(db, model, foreign_server):
    db.execute(f"CREATE FOREIGN TABLE archive PARTITION OF ratings DEFAULT {foreign_server}")
    db.execute("INSERT INTO ratings VALUES (1, 500), (2, 500)")
    db.execute("UPDATE ratings SET user_id = 3 WHERE user_id = 2")
    db.execute("INSERT INTO remote_rows (user_id, item_id) VALUES (4, 500)")
    model.refresh()
    assert model.assert_exact().item_likes()[500] == [1, 3, 4]
    assert model.get_status().healthy


def test_refresh_switches_the_triggers_when_a_plain_table_gets_a_foreign_child(db, foreign_server):
    model = create_model(db, SMALL, likes="all")
    db.execute(f"CREATE FOREIGN TABLE archive () INHERITS (ratings) {foreign_server}")
    db.execute("INSERT INTO remote_rows VALUES (0, 1, 500)")
    assert not model.get_status().healthy
    assert model.call_scalar("refresh_matrix") > 0
    db.execute("UPDATE ratings SET user_id = 77 WHERE user_id = 1")
    model.refresh()
    assert model.assert_exact().item_likes()[500] == [77]
    assert model.get_status().healthy


def test_an_inheritance_tree_gets_no_trigger_with_a_transition_table(db):
    """TimescaleDB's chunks are such children, and refuse those triggers."""
    db.execute("CREATE TABLE ratings (user_id int, item_id int); CREATE TABLE chunk () INHERITS (ratings)")
    model = Model(db).attach()
    db.execute("INSERT INTO chunk VALUES (1, 1), (1, 2); INSERT INTO ratings VALUES (2, 1)")
    db.execute("DELETE FROM ratings WHERE item_id = 2")
    assert model.assert_exact().item_likes() == {1: [1, 2]}
    assert fetch_column(db, "SELECT tgname FROM pg_trigger WHERE coalesce(tgoldtable, tgnewtable) IS NOT NULL") == []
