"""Time-limited refresh calls, which resume after a failure and share the queue between connections."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from harness import Model, copy_rows, create_model, create_ratings, expect_error, fetch_value, open_transaction
from samples import generate_ratings

ROWS = generate_ratings(users=3000, items=2500, max_per_user=8)
MIN_SECONDS = 1e-6  # a call with this limit still processes one batch


def refresh_until_done(model):
    """Repeats time-limited calls until no work remains, and returns their number."""
    for call_count in range(1, 10_000):
        if model.call_scalar("refresh_matrix", max_seconds=MIN_SECONDS) == 0:
            return call_count
    raise AssertionError("work remained after 10,000 calls")


@pytest.mark.parametrize("freshness", ["immediate", "deferred", "manual"])
def test_time_limited_calls_fill_a_model_attached_without_fill(db, freshness):
    create_ratings(db, generate_ratings(users=12_000, items=300, max_per_user=3))
    model = Model(db, rating_column="rating", fill=False, freshness=freshness)
    with expect_error("CREATE INDEX CONCURRENTLY", "user_id"):
        model.attach()
    db.execute("CREATE INDEX ON ratings (user_id, item_id)")
    model.attach()
    assert model.get_status().likes == 0 and "refresh_matrix" in model.get_status().advice
    assert model.call_scalar("refresh_matrix", MIN_SECONDS) > 0
    if freshness != "manual":
        db.execute("DELETE FROM ratings WHERE user_id % 1000 < 5")
        copy_rows(db, [(user, 1, 5) for user in (-1, 7, 11_999, 20_000)])
    if freshness == "immediate":
        model.assert_exact(max_count=2)
    refresh_until_done(model)
    model.assert_exact(max_count=2)


def test_time_limited_calls_resume_and_readers_keep_every_list(db):
    model = create_model(db, ROWS, likes="all")
    model.rebuild_matrix(0, 1)
    listed_items = {row[0] for row in model.get_matrix()}
    [(remaining_work,)] = model.call_admin("start_rebuild", k=3)
    assert remaining_work > model.call_scalar("refresh_matrix", MIN_SECONDS) > 0
    assert {row[0] for row in model.get_matrix()} == listed_items
    assert model.get_status().stale_items > 0
    copy_rows(db, generate_ratings(users=10, items=2500, max_per_user=8, seed=1))
    refresh_until_done(model)
    model.assert_matrix(0, 3)


def test_cancelled_or_terminated_call_loses_only_its_own_batches(db, connect):
    model = create_model(db, ROWS, likes="all")
    model.call_admin("start_rebuild", k=3)
    model.refresh_matrix(MIN_SECONDS)
    committed_pairs = model.get_matrix()
    assert committed_pairs
    interrupted = connect()
    interrupted.execute("SET statement_timeout = '10ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        interrupted.execute("SELECT refresh_matrix(), pg_sleep(1)")
    interrupted.execute("RESET statement_timeout; BEGIN; SELECT refresh_matrix()")
    assert fetch_value(db, "SELECT pg_terminate_backend(%s, 10000)", [interrupted.info.backend_pid])
    assert model.get_matrix() == committed_pairs
    refresh_until_done(model)
    model.assert_matrix(0, 3)


def test_a_second_connection_takes_other_batches_without_waiting(db, connect):
    model = create_model(db, ROWS, likes="all")
    other = model.with_connection(connect())
    model.call_admin("start_rebuild", k=3)
    with open_transaction(db):
        model.refresh_matrix(MIN_SECONDS)
        first_pairs = set(model.get_matrix())
        assert other.call_scalar("refresh_matrix", MIN_SECONDS) > 0
        second_pairs = set(other.get_matrix())
    assert first_pairs and second_pairs and not first_pairs & second_pairs


@pytest.mark.parametrize("metric", ["jaccard", "pearson"])
def test_concurrent_calls_under_writes_produce_the_exact_matrix(db, connect, metric):
    model = create_model(db, ROWS, likes="all", metric=metric)
    model.call_admin("start_rebuild", k=3)
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(refresh_until_done, model.with_connection(connect())) for _ in range(3)]
        for row in generate_ratings(users=20, items=2500, max_per_user=4, seed=1):
            copy_rows(db, [row])
    assert all(job.result() for job in jobs)
    refresh_until_done(model)
    model.assert_matrix(0, 3)
