"""A write and a list with 200 and with 10,000 tenants, against a model of one such tenant without tenant_column."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from bench.checks import check_list, verify_model
from bench.commands.refresh import measure_refresh_seconds
from bench.comparisons import Workload, compare_latency_cost
from bench.database import Database, read_sql
from bench.environment import BUILD_MATRIX, Environment
from bench.releases import Release
from bench.report import Figure
from bench.timing import Latency, measure_seconds, run_interleaved, summarize_latencies

DATASET_NAMES = ["ml-100k"]
TENANT_ROWS = {200: "user_id <= 20", 10_000: "user_id <= 7 AND item_id <= 20"}  # by tenant count
REQUIRED_RATIOS = {200: 1.3}
BASELINE_NAME = "no tenants"
SAMPLE_SIZE = 50
LIST_QUERIES = {
    "recommend": "SELECT * FROM recommend(%(item)s{})",
    "recommend_live": "SELECT * FROM recommend_live(%(item)s{})",
    "recommend_for_user": "SELECT * FROM recommend_for_user(%(user)s{})",
}
# The delete removes the inserted row, so that tenants keep their size. Only new rows have no time.
WRITE_STATEMENTS = [
    "INSERT INTO ratings VALUES (%(tenant)s, %(user)s, %(item)s, 5)",
    "DELETE FROM ratings WHERE tenant_id = %(tenant)s AND user_id = %(user)s AND created_at IS NULL",
]


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    """All tenants have the same rows, so each must return the lists of the model without tenants."""
    for tenant_count, condition in TENANT_ROWS.items():
        with (
            open_tenant_model(environment, dataset_name, tenant_count, condition) as database,
            open_tenant_model(environment, dataset_name, 1, condition) as baseline,
        ):
            rng, required = random.Random(0), REQUIRED_RATIOS.get(tenant_count)
            rows = baseline.execute("SELECT user_id, item_id FROM ratings").fetchall()
            label = f"{tenant_count:,} tenants of {len(rows):,} rows"
            parameters = [
                {"tenant": rng.randint(1, tenant_count), "user": rng.choice(rows)[0], "item": rng.choice(rows)[1]}
                for _ in range(SAMPLE_SIZE)
            ]
            for function, query in LIST_QUERIES.items():
                workload = Workload(database, query.format(", tenant => %(tenant)s"), parameters)
                reference = Workload(baseline, query.format(""), parameters)
                for values in parameters:
                    actual, expected = (w.database.execute(w.query, values).fetchall() for w in (workload, reference))
                    check_list(actual, expected, f"{function} with {values}")
                operation = f"{label}: {function}"
                yield compare_latency_cost(environment, operation, workload, BASELINE_NAME, reference, required)

            yield Figure(f"{label}: refresh, no changes", 1000 * measure_refresh_seconds(database), "ms")
            measurements = {
                "pgrec": partial(_measure_writes, database, parameters),
                BASELINE_NAME: partial(_measure_writes, baseline, [values | {"tenant": 1} for values in parameters]),
            }
            rounds = run_interleaved(environment.options.rounds, measurements)
            latency, baseline_latency = rounds.get_median_pair("pgrec", BASELINE_NAME)
            figure = Figure(f"{label}: write", latency.mean, "ms", f"backlog {database.get_backlog():,}")
            yield figure.compare_cost(BASELINE_NAME, baseline_latency.mean, required)
            verify_model(database)


def open_tenant_model(
    environment: Environment, dataset_name: str, tenant_count: int, condition: str
) -> AbstractContextManager[Database]:
    settings = {"tenant_column": "tenant_id"} if tenant_count > 1 else {}
    index_columns = ", ".join([*settings.values(), "user_id"])
    setup = read_sql("copy_to_tenants").format(
        tenant_count=tenant_count, condition=condition, index_columns=index_columns
    )
    arguments: dict[str, Any] = {"before_attach": setup, "after_attach": BUILD_MATRIX, "time_column": "created_at"}
    return environment.open_model(dataset_name, Release.CURRENT, **arguments | settings)


def _measure_writes(database: Database, parameters: list[dict[str, Any]]) -> Latency:
    seconds = [
        measure_seconds(database.execute, statement, values, prepare=True)
        for statement in WRITE_STATEMENTS
        for values in parameters
    ]
    return summarize_latencies([1000 * value for value in seconds])
