"""Stored times, trends, time units and max_age."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from harness import Model, assert_same, copy_rows, create_model, fetch_column, fetch_value, get_ids, wait_until

START = datetime(2011, 1, 1, tzinfo=UTC)


def create_timed_model(db, rows, **options):
    return create_model(db, rows, rating_column=None, time_column="rated_at", **options)


def assert_trending(model):
    assert_same(model.recommend_trending(None), model.build_oracle().recommend_trending(None))
    assert model.call_admin("verify") == []


def test_trends_follow_inserts_updates_and_deletes(db):
    rng = random.Random(0)

    def generate_rows(count):
        times = (START + timedelta(days=rng.uniform(0, 60)) for _ in range(count))
        return [(rng.randint(1, 400), rng.randint(1, 3) ** 2, None, time) for time in times]

    model = create_timed_model(db, generate_rows(900))
    assert_trending(model)
    copy_rows(db, generate_rows(20))
    for statement in [
        "UPDATE ratings SET rated_at = rated_at + interval '3 days' WHERE id % 50 = 0",
        "UPDATE ratings SET rated_at = NULL WHERE id % 70 = 0",
        "INSERT INTO ratings (user_id, item_id, rated_at) VALUES (1, 1, '2024-01-01')",
        "DELETE FROM ratings WHERE rated_at > '2020-01-01'",  # removes a like that outweighs the rest by 2 ^ 2000
    ]:
        db.execute(statement)
        model.refresh()
        assert_trending(model)


@pytest.mark.parametrize(
    ("column_type", "unit", "expression"),
    [
        ("timestamp", None, "'2011-01-01'::timestamp + day * interval '1 day'"),
        ("date", None, "'2011-01-01'::date + day"),
        ("int", None, "1293840000 + day * 86400"),
        ("bigint", "milliseconds", "1293840000000 + day * 86400000::bigint"),
        ("numeric", "days", "14975 + day"),
    ],
)
def test_every_time_type_gives_the_same_trends(db, column_type, unit, expression):
    days = [(1, "A", 0), (2, "A", 1), (3, "A", 2), (1, "B", 9), (2, "C", 7), (3, "C", 8)]
    expected = create_timed_model(db, [(user, item, None, START + timedelta(days=day)) for user, item, day in days])
    db.execute(f"""CREATE TABLE typed AS SELECT user_id, item_id, ({expression})::{column_type} AS at
                   FROM ratings, LATERAL (SELECT extract(day FROM rated_at - '{START}')::int AS day) days""")
    model = Model(db, "typed", "typed", time_column="at", time_unit=unit).attach()
    assert get_ids(model.recommend_trending()) == ["C", "B", "A"]
    assert_same(model.recommend_trending(), expected.recommend_trending())


def test_ordinal_times_give_order_and_no_decay(db):
    db.execute("CREATE TABLE ratings (user_id int, item_id text, step bigint)")
    db.execute("INSERT INTO ratings VALUES (1, 'A', 1), (2, 'A', 2), (1, 'B', 1000000)")
    model = Model(db, time_column="step", time_unit="ordinal").attach()
    assert get_ids(model.recommend_trending()) == ["A", "B"]
    for unit, first in [("seconds", "B"), ("ordinal", "A")]:
        model.configure(time_unit=unit)
        assert get_ids(model.recommend_trending(1)) == [first]
        assert_trending(model)
    assert fetch_value(db, "SELECT count(*) FROM pgrec.item_trends") == 0


@pytest.mark.parametrize("time", ["NULL", "'infinity'", "'-infinity'", "now() + interval '2 days'"])
def test_a_missing_infinite_or_far_future_time_is_the_oldest(db, time):
    model = create_timed_model(db, [(1, "A", None, START), (2, "B", None, START - timedelta(days=2))])
    before = model.recommend_trending(2)
    db.execute(f"INSERT INTO ratings (user_id, item_id, rated_at) SELECT n, 'C', {time} FROM generate_series(1, 9) n")
    model.refresh()
    assert_same(model.recommend_trending(2), before)
    assert model.get_likes()["C"] == list(range(1, 10))


def test_a_time_a_little_ahead_counts_as_now_until_it_arrives(db):
    model = create_timed_model(db, [(1, "A", None, START)])
    db.execute("INSERT INTO ratings (user_id, item_id, rated_at) VALUES (2, 'B', now() + interval '5 hours')")
    db.execute("INSERT INTO ratings (user_id, item_id, rated_at) VALUES (3, 'C', now() + interval '0.5 s')")
    model.refresh()
    assert fetch_value(db, "SELECT _pgrec.get_reference_time(1) <= extract(epoch FROM now())")
    assert model.call_admin("verify") == []
    wait_until(lambda: fetch_value(db, "SELECT rated_at < now() FROM ratings WHERE user_id = 3"))
    model.refresh()
    stored = fetch_column(db, "SELECT to_timestamp(latest_time) FROM pgrec.user_vectors WHERE expiry_time IS NULL")
    assert sorted(stored) == fetch_column(db, "SELECT rated_at FROM ratings WHERE user_id <> 2 ORDER BY 1")


@pytest.mark.parametrize("freshness", ["immediate", "deferred"])
def test_rows_expire_at_the_next_refresh(db, freshness):
    now = datetime.now(UTC)
    rows = [(1, "A", None, now), (1, "old", None, START), (1, "untimed", None, None), (2, "A", None, now)]
    model = create_timed_model(db, rows, max_age=timedelta(days=30), freshness=freshness)
    assert model.get_likes() == {"A": [1, 2]}
    with db.transaction():
        db.execute("""INSERT INTO ratings (user_id, item_id, rated_at)
                      SELECT n, 'B', now() - interval '30 days' + interval '1.5 s' FROM generate_series(2, 3) n""")
        model.rebuild_matrix()
    assert model.get_likes()["B"] == [2, 3]
    wait_until(
        lambda: fetch_value(db, "SELECT max(rated_at) < now() - '30 days'::interval FROM ratings WHERE user_id = 3")
    )
    assert model.call_admin("verify") == []
    model.refresh()
    assert (model.get_likes(), model.get_matrix(), model.get_status().users) == ({"A": [1, 2]}, [], 2)
    model.call_admin("configure", reset=["max_age"])
    assert set(model.get_likes()) == {"A", "B", "old", "untimed"}
