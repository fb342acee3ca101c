"""Every way of writing the source, under each freshness."""

import random

import pytest
from harness import FRESHNESS, copy_rows, create_model, fetch_column, fetch_value, open_transaction, write_to_backlog
from samples import TINY, generate_ratings, generate_writes

INSERT = "INSERT INTO ratings (user_id, item_id, rating) VALUES"
WRITES = [
    f"{INSERT} (9, 'A', 5), (9, 'new', 4), (9, 'C', 1)",
    "UPDATE ratings SET rating = 6 - rating WHERE user_id < 3",
    "UPDATE ratings SET user_id = 7 WHERE user_id = 3 AND item_id <> 'C'",
    "UPDATE ratings SET item_id = 'Z' WHERE item_id = 'D'",
    "UPDATE ratings SET user_id = NULL WHERE user_id = 2",
    "INSERT INTO ratings VALUES (1, 1, 'A', 9), (99, 3, 'A', 5) ON CONFLICT (id) DO UPDATE SET rating = 9",
    """MERGE INTO ratings r USING (VALUES (4, 'Z'), (4, 'A'), (4, 'B')) s (u, i) ON (user_id, item_id) = (u, i)
       WHEN MATCHED AND i = 'Z' THEN DELETE WHEN MATCHED THEN UPDATE SET rating = 5
       WHEN NOT MATCHED THEN INSERT (user_id, item_id, rating) VALUES (u, i, 1)""",
    """WITH deleted AS (DELETE FROM ratings WHERE user_id = 9 RETURNING *)
       INSERT INTO ratings (user_id, item_id, rating) SELECT 10, item_id, rating FROM deleted""",
    "DELETE FROM ratings WHERE user_id = 1",
    "TRUNCATE ratings",
    f"{INSERT} (1, 'E', 5), (1, 'A', 5), (1, 'C', 1)",
]


def test_immediate_is_exact_after_every_statement(db, tiny):
    for statement in WRITES:
        before = tiny.get_likes()
        db.execute(statement)
        assert tiny.assert_exact().item_likes() != before, statement
    tiny.assert_drains()


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "SERIALIZABLE"])
def test_a_transaction_sees_its_own_statements_and_others_do_not(db, tiny, connect, isolation):
    other, before = tiny.with_connection(connect()), tiny.get_likes()
    with open_transaction(db, isolation):
        for statement in WRITES:
            if statement.startswith("TRUNCATE"):  # which blocks other readers of the source
                assert other.get_likes() == before
            db.execute(statement)
            tiny.assert_exact()
    other.assert_exact()


@pytest.mark.parametrize("freshness", ["deferred", "manual"])
@pytest.mark.parametrize("function", ["refresh_matrix", "rebuild_matrix"])
def test_other_modes_sync_on_refresh_and_rebuild(db, freshness, function):
    model = create_model(db, TINY, freshness=freshness)
    for statement in WRITES:
        before = model.get_likes()
        db.execute(statement)
        assert model.get_likes() == before
        model.call_scalar(function)
        model.assert_exact()


def test_deferred_only_queues_and_manual_has_no_triggers(db):
    model = create_model(db, TINY, freshness="deferred")
    db.execute(WRITES[0])
    assert model.get_status().backlog == 1
    model.configure(freshness="manual")
    assert fetch_column(db, "SELECT tgname FROM pg_trigger WHERE tgrelid = 'ratings'::regclass") == []


@pytest.mark.parametrize("start", FRESHNESS)
def test_changing_freshness_loses_no_write(db, start):
    model = create_model(db, TINY, freshness=start)
    db.execute(WRITES[0])
    model.configure(freshness="deferred" if start == "immediate" else "immediate")
    db.execute(WRITES[1])
    model.configure(freshness="immediate")
    model.assert_exact()


def test_what_is_rolled_back_does_not_count(db, tiny):
    with db.transaction():
        with db.transaction(force_rollback=True):
            db.execute(WRITES[0])
            db.execute("TRUNCATE ratings")
        db.execute(WRITES[1])
    tiny.assert_exact()
    assert tiny.get_status().backlog == 0


def test_set_constraints_immediate_keeps_later_statements_exact(db, tiny):
    with db.transaction():
        db.execute(WRITES[0])
        db.execute("SET CONSTRAINTS ALL IMMEDIATE")
        for statement in WRITES[1:]:
            db.execute(statement)
            tiny.assert_exact()
    tiny.assert_exact()
    assert tiny.call_admin("verify") == []


def test_maintenance_leaves_the_writers_session_as_it_was(db, tiny):
    settings = "SELECT name, setting FROM pg_settings"
    before = db.execute(settings).fetchall()
    inserted = db.execute("INSERT INTO ratings VALUES (DEFAULT, 77, 'new', 5) RETURNING id")
    assert inserted.statusmessage == "INSERT 0 1"
    assert fetch_value(db, "SELECT lastval()") == inserted.fetchone()[0]
    assert set(before) <= set(db.execute(settings))


def test_a_write_made_by_the_applications_own_trigger_counts(db, tiny):
    db.execute(f"""CREATE TABLE gifts (user_id int);
        CREATE FUNCTION give() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN {INSERT} (NEW.user_id, 'gift', 5); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER give AFTER INSERT ON gifts INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION give()""")
    with db.transaction():
        db.execute(WRITES[0])
        db.execute("INSERT INTO gifts VALUES (1)")  # written at commit, after pgrec's trigger
    assert tiny.assert_exact().item_likes()["gift"] == [1]


@pytest.mark.parametrize("changes", [3, 300])
def test_a_backlog_is_exact_and_later_writes_drain_it(db, changes):
    model = create_model(db, generate_ratings(users=200, items=40, max_per_user=10))
    write_to_backlog(db, generate_writes(random.Random(1), changes, users=200, items=40))
    assert model.get_status().backlog > 0
    model.assert_exact()
    model.assert_drains()
    model.assert_exact()


@pytest.mark.parametrize(("stored_item_count", "is_reloaded"), [(5, True), (500, False)])
def test_a_backlog_reloads_the_source_only_if_little_is_stored(db, stored_item_count, is_reloaded):
    stored_rows = [(-user, item, 1 + (item + user) % 5) for user in (1, 2, 3) for item in range(stored_item_count)]
    model = create_model(db, stored_rows, freshness="deferred")
    model.call_scalar("rebuild_matrix", 0, 5)
    version_query = "SELECT xmin::text FROM pgrec.user_vectors WHERE id = 1"
    user_key = fetch_value(db, "SELECT key FROM pgrec.keys WHERE entity = 'user' AND id = 2")
    previous_version = fetch_value(db, version_query)
    db.execute("DELETE FROM ratings WHERE user_id = %s", [int(user_key)])
    copy_rows(db, generate_ratings(users=100, items=30, max_per_user=6))
    model.refresh()
    assert (fetch_value(db, version_query) != previous_version) == is_reloaded
    assert user_key not in fetch_column(db, "SELECT key FROM pgrec.keys WHERE entity = 'user'")
    model.assert_exact()
    model.assert_matrix(0, 5)


def test_a_copy_of_a_million_rows(db):
    model = create_model(db, [(0, 0)])
    with db.cursor().copy("COPY ratings (user_id, item_id) FROM STDIN") as stream:
        stream.write("".join(f"{n // 50}\t{n % 5000}\n" for n in range(1_000_000)))
    model.refresh()
    assert model.get_likes() == {item: list(range(item // 50, 20_000, 100)) for item in range(5000)}
    assert model.get_status().backlog == 0
