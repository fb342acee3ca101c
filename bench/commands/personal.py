"""Personal lists against release 0.1, and re-ranking, diversity and audiences against a personal list."""

import random
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bench.checks import check_condition, check_list
from bench.commands.lookups import build_model_arguments
from bench.comparisons import Workload, compare_latency_cost, compare_release_latency
from bench.database import Database
from bench.environment import BUILD_MATRIX_AND_TRAIN, Environment
from bench.report import Figure
from bench.timing import measure_latency, measure_seconds

DATASET_NAMES = ["ml-1m", "online-retail"]
PERSONAL_QUERY = "SELECT * FROM recommend_for_user(%(user)s, 10)"
RANK_QUERY = "SELECT * FROM rank_for_user(%(user)s, %(items)s)"
AUDIENCE_QUERY = "SELECT * FROM recommend_users(%s, 10)"
BATCH_QUERY = "SELECT count(*) FROM unnest(%s) AS user_id, recommend_for_user(user_id, 10)"
CATEGORY_QUERY = "SELECT category FROM recommend_for_user(%(user)s, 10) JOIN items USING (item_id)"
USER_SAMPLE_SIZE, ITEM_SAMPLE_SIZE, BATCH_SAMPLE_SIZE = 50, 10, 200
RANKED_ITEM_COUNT = 200
MAX_PER_GROUP = 2


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    arguments = build_model_arguments(dataset_name)
    with environment.open_both_releases(dataset_name, **arguments) as (untrained, previous):
        parameters = _sample_parameters(untrained)
        workload = Workload(untrained, PERSONAL_QUERY, parameters)
        yield compare_release_latency(environment, "recommend_for_user, untrained", workload, previous)

        arguments["after_attach"] = BUILD_MATRIX_AND_TRAIN
        with (
            environment.open_model(dataset_name, **arguments) as trained,
            environment.open_model(dataset_name, **arguments) as grouped,
        ):
            workload = workload._replace(database=trained)
            yield compare_release_latency(environment, "recommend_for_user, trained", workload, previous, 1 / 1.25)
            yield _measure_reranking(environment, workload)
            yield _measure_group_limit(environment, workload, grouped)
            yield _measure_audience(environment, trained)


def _sample_parameters(database: Database) -> list[dict[str, Any]]:
    rng, catalog = random.Random(0), database.fetch_column("SELECT item_id FROM items ORDER BY 1")
    users = database.sample_users(USER_SAMPLE_SIZE)
    return [{"user": user, "items": rng.sample(catalog, RANKED_ITEM_COUNT)} for user in users]


def _measure_reranking(environment: Environment, personal: Workload) -> Figure:
    for values in personal.parameters:
        expected = [row for row in personal.database.execute(PERSONAL_QUERY, values) if row[1] > 0]
        actual = personal.database.execute(RANK_QUERY, values | {"items": [row[0] for row in expected]}).fetchall()
        check_list(actual, expected, f"rank_for_user, user {values['user']}")
    operation, workload = f"rank_for_user, {RANKED_ITEM_COUNT} ids", personal._replace(query=RANK_QUERY)
    return compare_latency_cost(environment, operation, workload, "personal list", personal, 1.5)


def _measure_group_limit(environment: Environment, personal: Workload, grouped: Database) -> Figure:
    grouped.execute("SELECT pgrec.configure(group_column => 'category', max_per_group => %s)", [MAX_PER_GROUP])
    for values in personal.parameters:
        counts = Counter(grouped.fetch_column(CATEGORY_QUERY, values))
        is_valid = counts.total() == 10 and max(counts.values()) <= MAX_PER_GROUP
        check_condition(is_valid, f"max_per_group, user {values['user']}: the counts by category are {counts}")
    operation, workload = f"max_per_group => {MAX_PER_GROUP}", personal._replace(database=grouped)
    return compare_latency_cost(environment, operation, workload, "personal list", personal, 1.5)


def _measure_audience(environment: Environment, database: Database) -> Figure:
    """The time of a list for every user is extrapolated from one statement over a uniform sample of users."""
    items = [[item] for item in database.sample_items(ITEM_SAMPLE_SIZE)]
    check_condition(any(database.fetch_column(AUDIENCE_QUERY, item) for item in items), "recommend_users found no user")
    latency = measure_latency(database, AUDIENCE_QUERY, items, environment.options.seconds)
    users = database.sample_users(BATCH_SAMPLE_SIZE)
    user_count = database.fetch_value("SELECT count(DISTINCT user_id) FROM ratings")
    total_milliseconds = 1000 * measure_seconds(database.execute, BATCH_QUERY, [users]) * user_count / len(users)
    return Figure("recommend_users", latency.mean, "ms").compare_speed("a list for every user", total_milliseconds, 20)
