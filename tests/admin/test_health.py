"""status and verify, also after the application's DDL."""

import re

import pytest
from harness import Model, copy_rows, create_model, expect_error, fetch_value, open_transaction, write_to_backlog
from samples import SMALL, TINY, generate_ratings

from pgrec_sql.install import install
from pgrec_sql.server import Server


def execute_without_triggers(db, statement):
    triggers = db.execute("SELECT tgname FROM pg_trigger WHERE tgrelid = 'ratings'::regclass").fetchall()
    db.execute(f"ALTER TABLE ratings DISABLE TRIGGER USER; {statement}")
    for (name,) in triggers:
        db.execute(f'ALTER TABLE ratings ENABLE ALWAYS TRIGGER "{name}"')


def test_status_tracks_rebuild_backlog_and_refresh(db, tiny):
    status = tiny.get_status()
    assert (status.schema, status.healthy, status.freshness, status.backlog) == ("public", True, "immediate", 0)
    assert (status.users, status.items, status.likes, status.pairs) == (4, 5, 9, 0)
    assert status.last_refresh is None and status.size_bytes > 0 and "ratings" in str(status.source)

    pairs = tiny.call_scalar("rebuild_matrix")
    rebuilt = tiny.get_status()
    assert (rebuilt.pairs, rebuilt.stale_items, rebuilt.advice) == (pairs, 0, None)

    write_to_backlog(db, [("DELETE FROM ratings WHERE user_id = %s", [1])])
    assert tiny.get_status().backlog == 1
    tiny.assert_drains()
    status = tiny.get_status()
    assert status.healthy and status.stale_items > 0 and "refresh_matrix" in status.advice

    tiny.refresh()
    status = tiny.get_status()
    assert (status.users, status.backlog, status.stale_items, status.advice) == (3, 0, 0, None)
    assert status.last_refresh > rebuilt.last_refresh


def test_status_shows_matrix_parameters_and_training_time(tiny):
    status = tiny.get_status()
    assert (status.threshold, status.k, status.last_training) == (None, None, None)
    tiny.rebuild_matrix(0.25, 7)
    tiny.train_ranker()
    status = tiny.get_status()
    assert (status.threshold, status.k) == (0.25, 7) and status.last_training is not None


def run_advice(model):
    """Runs the statement in the model's advice, on the model's connection."""
    model.db.execute(re.search(r"run (SELECT .*?;)", model.get_status().advice)[1])


def test_advice_can_be_followed_by_its_reader_or_names_who_can(db, new_role):
    model = create_model(db, TINY)
    maintainer, monitor = model.with_connection(new_role()), model.with_connection(new_role())
    model.call_admin("grant_access", maintainer.db.info.user, maintain=True)
    model.call_admin("grant_access", monitor.db.info.user, monitor=True)
    delegation = f"ask role {db.info.user} to run"
    assert delegation in monitor.get_status().advice and delegation not in maintainer.get_status().advice
    run_advice(maintainer)

    copy_rows(db, [(1, "x" * 1001, 5)])
    model.refresh()
    assert maintainer.get_status().set_aside == 1
    assert delegation in maintainer.get_status().advice and delegation not in model.get_status().advice
    run_advice(model)


@pytest.mark.parametrize(
    ("ratings", "rule"),
    [([1], "all"), ([1, 1, 1, 1, -1], "votes"), ([5, 5, 5, 5, 1], "at_least")],
    ids=["constant", "votes", "stars"],
)
def test_status_advises_like_rule_when_most_users_have_no_likes(db, ratings, rule):
    rows = [(user, item, ratings[0]) for user in range(1, 9) for item in "AB"]
    rows += [(9, item, rating) for item, rating in zip("ABCDE", ratings, strict=False)]
    model = create_model(db, rows, likes="above_mean")
    assert f"likes => '{rule}'" in model.get_status().advice
    run_advice(model)
    assert model.get_status().likes >= 16 and "likes =>" not in model.get_status().advice


def test_status_advises_backlog_that_commits_cannot_drain(db, tiny):
    tiny.rebuild_matrix()
    write_to_backlog(db, [("DELETE FROM ratings WHERE user_id = %s", [1])])
    db.execute("UPDATE pgrec.change_log SET logged_at = logged_at - interval '1 hour'")
    assert "commits" in tiny.get_status().advice
    run_advice(tiny)
    assert tiny.get_status().advice is None


@pytest.mark.parametrize(
    "change",
    [
        "DROP FUNCTION recommend",
        "DROP VIEW item_likes",
        "ALTER TABLE ratings ALTER user_id TYPE bigint",
        "ALTER TABLE movies RENAME id TO code",
        "ALTER TABLE ratings ALTER rating TYPE numeric",
    ],
)
def test_advice_repairs_compatible_ddl(db, change):
    db.execute("CREATE TABLE movies AS SELECT chr(n) AS id FROM generate_series(65, 69) n")
    model = create_model(db, TINY, item_table="movies")
    db.execute(change)
    assert not model.get_status().healthy
    run_advice(model)
    assert model.get_status().healthy
    model.assert_exact()


def test_renamed_setting_column_is_repaired_by_configure(db):
    model = create_model(db, TINY, time_column="rated_at")
    db.execute("ALTER TABLE ratings RENAME rated_at TO created_at")
    assert "time_column => '<column>'" in model.get_status().advice
    model.configure(time_column="created_at")
    assert model.get_status().healthy
    model.assert_exact()


def test_status_takes_no_lock_on_source(db, tiny, connect):
    write_to_backlog(db, [("DELETE FROM ratings WHERE user_id = %s", [1])])
    with open_transaction(db):
        db.execute("LOCK ratings")
        assert tiny.with_connection(connect()).get_status().healthy


@pytest.mark.parametrize(
    ("statement", "user"),
    [
        ("INSERT INTO ratings (user_id, item_id, rating) VALUES (9, 'Z', 5), (9, 'A', 1)", "9"),
        ("DELETE FROM ratings WHERE user_id = 2", "2"),
        ("UPDATE ratings SET item_id = 'E' WHERE user_id = 1 AND item_id = 'A'", "1"),
        ("UPDATE ratings SET rating = 2 WHERE user_id = 1 AND item_id = 'C'", "1"),  # the likes stay as they were
    ],
    ids=["insert", "delete", "item", "rating"],
)
def test_verify_reports_and_repairs_uncaptured_writes(db, tiny, statement, user):
    tiny.rebuild_matrix()
    assert tiny.call_admin("verify") == []
    execute_without_triggers(db, statement)
    found = tiny.call_admin("verify")
    assert {user_id for _, user_id, _ in found} == {user}
    assert sorted(tiny.call_admin("verify", fix=True), key=str) == sorted(found, key=str)
    assert tiny.call_admin("verify") == []
    tiny.assert_exact()
    tiny.refresh()
    tiny.assert_matrix()


def test_verify_reports_and_repairs_corrupt_posting_lists(db, tiny):
    db.execute("DELETE FROM pgrec.item_posting_chunks WHERE ctid = (SELECT min(ctid) FROM pgrec.item_posting_chunks)")
    assert tiny.call_admin("verify", fix=True)
    assert tiny.call_admin("verify") == []
    tiny.assert_exact()


def test_verify_ignores_backlog(db, tiny):
    write_to_backlog(db, [("DELETE FROM ratings WHERE user_id = %s", [1])])
    assert tiny.call_admin("verify") == []


def test_verify_can_check_a_sample_of_users(db):
    model = create_model(db, SMALL)
    assert model.call_admin("verify", sample=5) == []
    execute_without_triggers(db, "UPDATE ratings SET rating = rating + 1")
    assert len({user for _, user, _ in model.call_admin("verify", sample=5)}) == 5
    assert len({user for _, user, _ in model.call_admin("verify")}) == 30
    with expect_error("sample", "-1"):
        model.call_admin("verify", sample=-1)


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE ratings RENAME user_id TO customer_id",
        "ALTER TABLE ratings ALTER user_id TYPE text",
        "ALTER TABLE ratings DROP user_id; ALTER TABLE ratings ADD other int",
        "ALTER TABLE ratings RENAME item_id TO sku",
        "ALTER TABLE ratings ALTER rating TYPE text",
        "ALTER TABLE ratings DISABLE TRIGGER USER",
        "DROP TABLE ratings; CREATE TABLE ratings (id int)",
    ],
)
def test_breaking_ddl_fails_no_write_and_is_reported(db, tiny, change):
    copy_rows(db, [(5, "A", 5)])  # this session has the triggers' plans cached
    db.execute(change)
    assert not tiny.get_status().healthy
    db.execute("INSERT INTO ratings (id) VALUES (100); UPDATE ratings SET id = -id; DELETE FROM ratings WHERE id = -1")
    db.execute("TRUNCATE ratings")
    status = tiny.get_status()
    assert not status.healthy and "(" in status.advice
    tiny.call_admin("detach")
    assert tiny.get_status() is None


def test_writes_during_column_rename_are_synced(db, tiny):
    db.execute("ALTER TABLE ratings RENAME user_id TO customer_id")
    db.execute("DELETE FROM ratings WHERE customer_id = 1")
    db.execute("ALTER TABLE ratings RENAME customer_id TO user_id")
    tiny.refresh()
    tiny.assert_exact()
    assert tiny.get_status().healthy


def test_widening_the_user_column_does_not_fail_a_wide_id(db, tiny):
    db.execute("ALTER TABLE ratings ALTER user_id TYPE bigint")
    copy_rows(db, [(2**40, "A", 5), (2**40, "B", 1)])
    assert not tiny.get_status().healthy
    tiny.call_admin("detach")
    tiny.attach().assert_exact()


@pytest.mark.parametrize("change", ["RENAME TO scores", "SET SCHEMA elsewhere"])
def test_renamed_source_is_followed_or_reported(db, tiny, change):
    source = fetch_value(db, "SELECT 'ratings'::regclass::oid")
    db.execute(f"CREATE SCHEMA elsewhere; ALTER TABLE ratings {change}")
    tiny.source = fetch_value(db, "SELECT %s::regclass::text", [source])
    db.execute(f"DELETE FROM {tiny.source} WHERE user_id = 1")
    status = tiny.get_status()
    assert tiny.assert_exact() if status.healthy else status.advice


def test_unrelated_ddl_keeps_model_healthy(db, tiny):
    db.execute("ALTER TABLE ratings ADD note text, DROP rated_at; CLUSTER ratings USING ratings_pkey")
    db.execute("DELETE FROM ratings WHERE user_id = 1")
    tiny.assert_exact()
    assert tiny.get_status().healthy


def test_dropping_the_published_schema_does_not_fail_writes(db):
    model = create_model(db, TINY, schema="shop")
    db.execute("DROP SCHEMA shop CASCADE")
    copy_rows(db, [(5, "A", 5)])
    assert not model.get_status().healthy
    model.call_admin("detach")
    Model(db, schema="shop").attach().assert_exact()


def test_status_advises_training_when_missing_or_old(db):
    model = create_model(db, generate_ratings(users=200, items=30, max_per_user=20), likes="all")
    model.rebuild_matrix()
    assert "not trained" in model.get_status().advice
    run_advice(model)
    assert model.get_status().advice is None

    db.execute("INSERT INTO ratings (user_id, item_id) SELECT -user_id, item_id FROM ratings")
    model.refresh()
    assert "training is old" in model.get_status().advice


def test_status_names_prepared_transaction_that_holds_lock(connect):
    with Server(settings={"max_prepared_transactions": 1}) as server:
        install(server.url)
        db = connect(server.url)
        model = create_model(db, TINY)
        db.execute("BEGIN; SELECT rebuild_matrix(); PREPARE TRANSACTION 'order 7'")
        assert "COMMIT PREPARED 'order 7';" in model.get_status().advice
        db.execute("COMMIT PREPARED 'order 7'")
        assert model.get_status().advice is None
