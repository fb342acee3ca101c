"""evaluate and tune."""

import random
from datetime import timedelta

import pytest
from harness import (
    METRICS,
    assert_same,
    capture_notices,
    collect_results,
    copy_rows,
    create_model,
    expect_error,
    list_catalog_objects,
    open_transaction,
)
from psycopg.types.json import Jsonb
from samples import SMALL, START_TIME, generate_ratings, generate_visits

ROWS = generate_ratings(users=60, items=40, max_per_user=25)
NDCG_INDEX, RMSE_INDEX = 3, 5


def generate_genre_ratings():
    """Each user rates items of one genre only, so that neighbours beat bestsellers."""
    rng = random.Random(0)
    return [
        (user, f"{'ABCDEF'[user % 6]}{number or ''}", rng.randint(1, 5))
        for user in range(90)
        for number in rng.sample(range(12), 8)
    ]


@pytest.mark.parametrize("metric", METRICS)
def test_evaluate_equals_the_oracle(db, metric):
    model = create_model(db, ROWS, metric=metric)
    assert_same(model.call_admin("evaluate"), model.build_oracle().evaluate())


def test_evaluate_follows_its_arguments_the_settings_and_the_last_rebuild(db):
    db.execute("CREATE TABLE stock AS SELECT 1 AS id")
    model = create_model(db, ROWS + SMALL, likes="at_least", min_support=2, max_user_items=18, available_items="stock")
    model.rebuild_matrix(0.1, 3)
    arguments = {"k": 3, "holdout": 0.5, "seed": 7, "sample": 25}
    expected = model.build_oracle().evaluate(**arguments, threshold=0.1, neighbours=3)
    assert_same(model.call_admin("evaluate", **arguments), expected)


@pytest.mark.parametrize("day_counts", [[None, 0, 30, 60], range(100), [0], [None]], ids=str)
def test_with_a_time_column_the_latest_rows_of_the_source_are_held_out(db, day_counts):
    rng = random.Random(0)
    times = [None if day_count is None else START_TIME + timedelta(days=day_count) for day_count in day_counts]
    model = create_model(db, [(*row, rng.choice(times)) for row in ROWS + SMALL], time_column="rated_at")
    assert_same(model.call_admin("evaluate"), model.build_oracle().evaluate())


def test_evaluate_learns_nothing_from_the_future(db):
    """Everyone turns to a new item at the end, some users before others."""
    rows = [(user, item, None, START_TIME) for user in range(20) for item in (1, 2, 3, 4)]
    rows += [(user, 5, None, START_TIME + timedelta(days=1 + user)) for user in range(20)]
    rows += [(user, 6, None, START_TIME + timedelta(days=30)) for user in range(5)]
    model = create_model(db, rows, rating_column=None, time_column="rated_at")
    assert [row[NDCG_INDEX] for row in model.call_admin("evaluate", holdout=0.3)] == [0, 0, 0]
    assert all(row[NDCG_INDEX] > 0 for row in model.call_admin("evaluate", holdout=0.1))


def test_votes_down_are_not_relevant(db):
    model = create_model(db, [(user, item, (rating > 2) - (rating < 2)) for user, item, rating in ROWS], likes="votes")
    assert_same(model.call_admin("evaluate"), model.build_oracle().evaluate())


def test_evaluate_reads_current_rows_and_needs_no_ratings(db):
    rows = [row[:2] for row in generate_genre_ratings()]
    model = create_model(db, rows[:50], {"user": "text"}, freshness="manual")
    copy_rows(db, rows[50:])
    results = personal, most_liked, _ = model.call_admin("evaluate")
    assert_same(results, model.build_oracle().evaluate())
    assert personal[NDCG_INDEX] > 2 * most_liked[NDCG_INDEX] and personal[RMSE_INDEX] is None


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "rp3beta", "min_support": 2},
        {"time_column": "rated_at"},
        {"row_filter": "user_id % 2 = 0"},
        {"feature_columns": ["genre"]},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_settings_are_tried_without_being_applied(db, settings):
    db.execute("CREATE TABLE items (id int PRIMARY KEY, genre int)")
    db.execute("INSERT INTO items SELECT id, id % 7 FROM generate_series(1, 60) id")
    model = create_model(db, generate_visits(users=40), rating_column=None, item_table="items")
    results, status, objects = model.call_admin("evaluate"), model.get_status(), list_catalog_objects(db)
    trial_results = model.call_admin("evaluate", settings=Jsonb(settings))
    assert model.get_status().settings == status.settings and list_catalog_objects(db) == objects
    model.configure(**settings)
    assert trial_results == model.call_admin("evaluate") != results


@pytest.mark.parametrize("settings", [{"metrik": "jaccard"}, {"metric": "euclid"}, {"time_column": "missing"}, [1]])
def test_bad_settings_are_refused(tiny, settings):
    with expect_error():
        tiny.call_admin("evaluate", settings=Jsonb(settings))


@pytest.mark.parametrize(("function", "is_trained"), [("evaluate", False), ("evaluate", True), ("tune", False)])
def test_measuring_changes_nothing(db, connect, function, is_trained):
    model = create_model(db, generate_genre_ratings(), likes="all")
    model.rebuild_matrix(0, 2)
    if is_trained:
        model.train_ranker()
    reader = model.with_connection(connect())

    def read_state():
        status = reader.get_status()._replace(size_bytes=0)
        return collect_results(reader), reader.get_source_rows(), status, list_catalog_objects(reader.db)

    initial_state = read_state()
    with open_transaction(db):
        assert model.call_admin(function)
        assert read_state() == initial_state
    assert read_state() == initial_state
    assert db.execute("SELECT (SELECT count(*) FROM pgrec.status), count(*) FROM pgrec.datasets").fetchone() == (1, 1)


def test_parallel_workers_give_the_same_results(db):
    model = create_model(db, generate_visits(users=400, visits=5), rating_column=None, time_column="rated_at")
    db.execute("SET max_parallel_workers_per_gather = 0")
    serial_results = model.train_ranker(), model.call_admin("evaluate", holdout=0.3)
    db.execute("SET max_parallel_workers_per_gather = 2")
    assert model.train_ranker() == serial_results[0]
    assert_same(model.call_admin("evaluate", holdout=0.3), serial_results[1])


def test_tune_ranks_true_measurements_and_applies_the_best(db):
    model = create_model(db, generate_genre_ratings())
    arguments = {"k": 3, "holdout": 0.25, "seed": 1}
    with capture_notices(db) as notices:
        trials = model.call_admin("tune", apply=True, **arguments)
    assert len(notices) >= len(trials)
    assert [trial[2] for trial in trials] == sorted((trial[2] for trial in trials), reverse=True)
    for setting in ("likes", "metric", "alpha", "beta", "min_support"):
        assert len({trial[0].get(setting) for trial in trials} - {None}) > 1, f"{setting} was not searched"
    assert len({trial[1] for trial in trials}) > 1

    for settings, neighbours, ndcg, recall in trials[::-4] + trials[:1]:
        model.options.update(settings)
        expected = model.build_oracle().evaluate(**arguments, neighbours=neighbours)[0]
        assert (recall, ndcg) == pytest.approx(expected[2:4]), settings
    status = model.get_status()
    assert status.settings.items() >= settings.items() and status.last_training is not None
    model.assert_exact()
    model.assert_matrix(0, neighbours)


def test_tune_without_ratings_tries_nothing_that_needs_them(db):
    trials = create_model(db, [row[:2] for row in SMALL]).call_admin("tune")
    assert {settings["metric"] for settings, *_ in trials} == {"jaccard", "rp3beta"}


@pytest.mark.parametrize("function", ["evaluate", "tune"])
def test_bad_arguments_are_refused(tiny, function):
    for argument, value in [
        ("k", -1),
        ("k", 0),
        ("k", None),
        ("holdout", 0),
        ("holdout", 1.5),
        ("sample", 0),
        ("seed", None),
    ]:
        with expect_error(argument, sqlstate="22"):
            tiny.call_admin(function, **{argument: value})


@pytest.mark.parametrize("function", ["evaluate", "tune"])
def test_a_source_with_nothing_to_hold_out_is_refused(db, function):
    with expect_error("holdout"):
        create_model(db, [(1, "A"), (2, "A")]).call_admin(function)
