"""Stored lists and like_user_ids against release 0.1 and plain SQL over ordinary tables."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from bench import baselines
from bench.checks import check_condition, check_list, check_query
from bench.comparisons import Workload, compare_latency_cost, compare_release_latency
from bench.database import Database, read_sql
from bench.environment import BUILD_MATRIX, Environment
from bench.pgbench import measure_pgbench_latency
from bench.releases import Release
from bench.report import Figure
from bench.timing import measure_latency, run_interleaved
from bench.variants import get_time_settings

DATASET_NAMES = ["ml-1m"]
RECOMMEND_QUERY = "SELECT * FROM recommend(%s, 10)"
PRIMARY_KEY_QUERY = "SELECT * FROM ratings WHERE id = %s"
PERSONAL_QUERY = "SELECT * FROM recommend_for_user(%(user)s, 10)"
USERS_WITH_100_LIKES_QUERY = "SELECT user_id FROM baseline.liked GROUP BY 1 ORDER BY abs(count(*) - 100), 1 LIMIT 30"
SAMPLE_SIZE, COLUMN_SAMPLE_SIZE = 100, 2
PGBENCH_CALLS_PER_SECOND = 5_000


def build_model_arguments(dataset_name: str) -> dict[str, Any]:
    """Returns open_model's arguments for a model with a catalog, the dataset's times and the default matrix."""
    statements = {"before_attach": read_sql("items"), "after_attach": BUILD_MATRIX}
    return statements | {"item_table": "items"} | get_time_settings(dataset_name)


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    with (
        environment.open_both_releases(dataset_name, after_attach=BUILD_MATRIX) as (database, previous),
        baselines.open_baseline_connection(database) as baseline,
    ):
        yield from _measure_recommend(environment, database, previous, baseline)
        yield from _measure_plain_join(environment, database, previous, baseline)
    with environment.open_both_releases(dataset_name, **build_model_arguments(dataset_name)) as (database, previous):
        yield from _measure_computed_column(environment, database, previous)


def _measure_recommend(
    environment: Environment, database: Database, previous: Database, baseline: Database
) -> Iterator[Figure]:
    items = [[item] for item in database.sample_items(SAMPLE_SIZE)]
    check_query(database, previous, RECOMMEND_QUERY, items)
    workload = Workload(database, RECOMMEND_QUERY, items)
    lookup = Workload(baseline, PRIMARY_KEY_QUERY, [[1 + 997 * index] for index in range(SAMPLE_SIZE)])
    yield compare_release_latency(environment, "recommend, psycopg", workload, previous)
    yield compare_latency_cost(environment, "recommend, psycopg", workload, "primary key", lookup, 3, 1.5)

    call_count = round(PGBENCH_CALLS_PER_SECOND * environment.options.seconds)
    workloads = {"pgrec": workload, Release.V0_1: workload._replace(database=previous), "primary key": lookup}
    measurements = {
        name: partial(measure_pgbench_latency, environment, *calls, call_count) for name, calls in workloads.items()
    }
    rounds = run_interleaved(environment.options.rounds, measurements)
    for name, required in ((Release.V0_1, 1.1), ("primary key", 3)):
        milliseconds, baseline_milliseconds = rounds.get_median_pair("pgrec", name)
        yield Figure("recommend, pgbench", milliseconds, "ms").compare_cost(name, baseline_milliseconds, required)


def _measure_plain_join(
    environment: Environment, database: Database, previous: Database, baseline: Database
) -> Iterator[Figure]:
    """Without times, features or training, the ranker orders items by their summed similarity, as the join does."""
    baseline.execute(read_sql("plain_join_setup"))
    database.vacuum_and_checkpoint()
    users = [{"user": user} for user in database.fetch_column(USERS_WITH_100_LIKES_QUERY)]
    join = Workload(baseline, read_sql("plain_join"), users)
    for user in users:
        actual, expected = database.fetch_column(PERSONAL_QUERY, user), baseline.fetch_column(join.query, user)
        check_condition(actual == expected, f"plain join, {user}: expected {expected}, got {actual}")
    operation, workload = "recommend_for_user, 100 likes", Workload(database, PERSONAL_QUERY, users)
    yield compare_release_latency(environment, operation, workload, previous)
    yield compare_latency_cost(environment, operation, workload, "plain join", join, 2, 0.5)


def _measure_computed_column(environment: Environment, database: Database, previous: Database) -> Iterator[Figure]:
    operation = "naive query over like_user_ids"
    items = [[item] for item in database.sample_items(COLUMN_SAMPLE_SIZE)]
    computed_query, stored_query = (read_sql("naive_column").format(table=name) for name in ("items", "baseline.items"))
    with (
        baselines.open_baseline_connection(database) as connection,
        baselines.open_baseline_connection(previous) as previous_connection,
    ):
        baselines.create_naive_tables(connection)
        actual, expected = (connection.execute(query, items[0]).fetchall() for query in (computed_query, stored_query))
        check_list(actual, expected, operation)
        computed, stored = Workload(connection, computed_query, items), Workload(connection, stored_query, items)
        figure = compare_latency_cost(environment, operation, computed, "stored column", stored, 40, 5)
        yield figure
        previous_latency = measure_latency(previous_connection, computed_query, items, environment.options.seconds)
        yield Figure(operation, figure.value, "ms").compare_speed(Release.V0_1, previous_latency.mean)
