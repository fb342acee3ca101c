"""Reads during a stream of writes and under a backlog, against their latency on an idle database."""

import time
from collections.abc import Iterator

from bench.checks import check_condition, verify_model
from bench.commands.live import LIVE_QUERY
from bench.comparisons import Workload, compare_latency_cost
from bench.database import read_sql
from bench.environment import BUILD_MATRIX, Environment
from bench.pgbench import run_inserts
from bench.releases import Release
from bench.report import Figure
from bench.timing import measure_latency

DATASET_NAMES = ["ml-1m"]
RATES = [300, 1_000, 2_000, 5_000]  # rows per second
CLIENT_COUNT = 4
MIN_ACHIEVED_SHARE, MAX_SLOWDOWN = 0.95, 2
MEASURED_SHARE = 0.3  # latency is measured at the end of the stream, when a backlog has had time to grow
SAMPLE_SIZE = 10


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    sustained_rates = dict.fromkeys(Release, 0)
    for release in Release:
        for rate in RATES:
            figure, is_sustained = _measure_rate(environment, dataset_name, release, rate)
            yield figure
            if not is_sustained:
                break
            sustained_rates[release] = rate
        yield _measure_backlog(environment, dataset_name, release)
    note = f"{Release.V0_1}: {sustained_rates[Release.V0_1]:,}"
    yield Figure("sustained rate", sustained_rates[Release.CURRENT], "rows/s", note).require_at_least(1_000, 5_000)


def _measure_rate(environment: Environment, dataset_name: str, release: Release, rate: int) -> tuple[Figure, bool]:
    stream_seconds = environment.options.stream_seconds
    with environment.open_model(dataset_name, release, after_attach=BUILD_MATRIX) as database:
        workload = Workload(database, LIVE_QUERY, [[item] for item in database.sample_items(SAMPLE_SIZE)])
        idle = measure_latency(*workload, environment.options.seconds)
        with run_inserts(environment, database, stream_seconds, CLIENT_COUNT, rate) as stream:
            time.sleep((1 - 1.25 * MEASURED_SHARE) * stream_seconds)  # allows for the warm-up
            busy = measure_latency(*workload, MEASURED_SHARE * stream_seconds)
        note = f"{stream.rows_per_second:,.0f} rows/s achieved; backlog {database.get_backlog():,}"
        verify_model(database)
    figure = Figure(f"{release}: recommend_live at {rate:,} rows/s", busy.mean, "ms", note)
    is_sustained = stream.rows_per_second >= MIN_ACHIEVED_SHARE * rate and busy.mean <= MAX_SLOWDOWN * idle.mean
    return figure.compare_cost("idle", idle.mean), is_sustained


def _measure_backlog(environment: Environment, dataset_name: str, release: Release) -> Figure:
    with (
        environment.open_model(dataset_name, release, after_attach=BUILD_MATRIX) as database,
        environment.open_model(dataset_name, release, after_attach=BUILD_MATRIX) as idle_database,
    ):
        database.execute(read_sql("create_backlog"))
        check_condition(database.get_backlog(), "create_backlog.sql left no backlog")
        users = [[user] for user in database.sample_users(SAMPLE_SIZE)]
        workload = Workload(database, "SELECT * FROM recommend_for_user(%s, 10)", users)
        operation = f"{release}: recommend_for_user, backlog {database.get_backlog():,}"
        targets = (1.5, 1) if release is Release.CURRENT else (None, None)
        idle_workload = workload._replace(database=idle_database)
        return compare_latency_cost(environment, operation, workload, "idle", idle_workload, *targets)
