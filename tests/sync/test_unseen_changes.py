"""Changes to the source that fire no trigger are noticed, and repaired with no manual step."""

import pytest
from harness import Model, copy_rows, create_model, create_ratings, fetch_column, fetch_value, wait_until
from samples import TINY

LIST_TRIGGER_MODES = "SELECT tgname || tgenabled::text FROM pg_trigger WHERE tgrelid = 'ratings'::regclass ORDER BY 1"


def create_watched_model(db, condition):
    db.execute(f"CREATE VIEW recent AS SELECT * FROM ratings WHERE {condition}")
    model = Model(db, "recent").attach()
    model.call_admin("watch", "ratings", "SELECT user_id FROM changed")
    return model


@pytest.mark.parametrize("clock", ["now()", "current_timestamp", "clock_timestamp()", "public.get_time()"])
@pytest.mark.parametrize("function", ["refresh_matrix", "rebuild_matrix"])
def test_rows_that_age_out_of_a_view_are_gone_after_a_refresh(db, clock, function):
    create_ratings(db, [(1, "A"), (1, "B")])
    db.execute("CREATE FUNCTION get_time() RETURNS timestamptz LANGUAGE sql STABLE RETURN now()")
    db.execute("UPDATE ratings SET rated_at = now() + interval '1 hour'")
    model = create_watched_model(db, f"rated_at > {clock}")
    db.execute("UPDATE ratings SET rated_at = now() + interval '0.3 s' WHERE item_id = 'B'")
    wait_until(lambda: fetch_value(db, "SELECT count(*) FROM recent") == 1)
    model.call_scalar(function)
    assert model.get_likes() == {"A": [1]}


def test_a_view_that_reads_no_clock_is_not_read_again(db):
    create_ratings(db, TINY)
    model = create_watched_model(db, "rated_at IS NULL OR rated_at + interval '1 day' > '2020-01-01'")
    with db.transaction():
        model.refresh()
        assert fetch_value(db, "SELECT pg_current_xact_id_if_assigned()") is None


def test_a_redefined_view_is_noticed(db):
    create_ratings(db, TINY)
    model = create_watched_model(db, "true")
    db.execute("CREATE OR REPLACE VIEW recent AS SELECT * FROM ratings WHERE rating > 4")
    assert not model.get_status().healthy
    model.refresh()
    model.assert_exact()
    assert model.get_status().healthy


def test_a_table_rewrite_is_noticed(db, tiny):
    db.execute("ALTER TABLE ratings ALTER item_id TYPE text USING lower(item_id)")
    status = tiny.get_status()
    assert not status.healthy and "refresh_matrix" in status.advice
    tiny.refresh()
    assert "a" in tiny.assert_exact().item_likes()
    assert tiny.get_status().healthy


def test_live_reads_serve_the_stored_likes_and_the_log_during_a_resync_after_ddl(db):
    model = create_model(db, [(user, item) for user in range(2000) for item in "AB"])
    db.execute("ALTER TABLE ratings ALTER item_id TYPE text USING lower(item_id)")
    assert model.call_scalar("refresh_matrix", 0) > 0
    with db.transaction():
        copy_rows(db, [(5000, "A")])
        likes = model.get_likes()
    assert 5000 in likes["A"] and 1999 in likes["B"]


def test_triggers_that_were_disabled_are_repaired_in_a_call_of_their_own(db, tiny):
    modes = fetch_column(db, LIST_TRIGGER_MODES)
    db.execute("ALTER TABLE ratings DISABLE TRIGGER USER; DELETE FROM ratings WHERE user_id = 1")
    db.execute("ALTER TABLE ratings ENABLE TRIGGER USER")
    assert not tiny.get_status().healthy
    assert tiny.call_scalar("refresh_matrix") > 0
    assert fetch_column(db, LIST_TRIGGER_MODES) == modes
    assert 1 in tiny.get_likes()["A"]
    tiny.refresh()
    tiny.assert_exact()
    assert tiny.get_status().healthy


def test_triggers_that_are_still_disabled_are_left_alone(db, tiny):
    db.execute("ALTER TABLE ratings DISABLE TRIGGER USER")
    modes = fetch_column(db, LIST_TRIGGER_MODES)
    for user in (1, 2):
        db.execute("DELETE FROM ratings WHERE user_id = %s", [user])
        tiny.refresh()
        tiny.assert_exact()
    assert fetch_column(db, LIST_TRIGGER_MODES) == modes
    assert not tiny.get_status().healthy


def test_triggers_that_were_disabled_and_restored_exactly_are_noticed(db, tiny):
    db.execute("ALTER TABLE ratings DISABLE TRIGGER pgrec_1_delete; DELETE FROM ratings WHERE user_id = 1")
    db.execute("ALTER TABLE ratings ENABLE TRIGGER pgrec_1_delete")
    assert not tiny.get_status().healthy
    tiny.refresh()
    tiny.assert_exact()
