"""Single-row inserts per second from 1 and 8 pgbench clients, against the bare table and release 0.1."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from bench import baselines
from bench.checks import verify_model
from bench.database import Database, read_sql
from bench.environment import Environment
from bench.pgbench import run_inserts
from bench.releases import MIN_SPEEDUP, Release
from bench.report import Figure
from bench.timing import run_interleaved

DATASET_NAMES = ["ml-1m"]
CLIENT_COUNTS = [1, 8]
TARGET_SHARES = {"immediate": (0.5, 0.7), "deferred": (0.75, 0.9)}  # of the bare table's rate: (required, goal)
MIN_RUN_SECONDS = 2  # each pgbench connection is new, and first loads and plans the trigger code
BARE_TABLE = "bare table"


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    """Each run of a model starts from a new copy, so that it inherits no backlog."""

    def measure_rate(database: Database, client_count: int) -> float:
        seconds = max(MIN_RUN_SECONDS, 3 * environment.options.seconds)
        with run_inserts(environment, database, seconds, client_count) as stream:
            pass
        return stream.rows_per_second

    def measure_bare_rate(client_count: int, has_naive_trigger: bool = False) -> float:
        with environment.open_database(dataset_name, Release.V0_1) as database:  # for intarray; nothing is attached
            if has_naive_trigger:
                with baselines.open_baseline_connection(database) as baseline:
                    baselines.create_naive_tables(baseline)
                    baseline.execute(read_sql("naive_trigger"))
                database.vacuum_and_checkpoint()
            return measure_rate(database, client_count)

    def measure_model_rate(client_count: int, release: Release, freshness: str) -> float:
        with environment.open_model(dataset_name, release) as database:
            database.execute("SELECT pgrec.configure(freshness => %s)", [freshness])
            rate = measure_rate(database, client_count)
            if release is Release.CURRENT:
                verify_model(database)
            return rate

    for client_count in CLIENT_COUNTS:
        measurements: dict[str, Callable[[], float]] = {BARE_TABLE: partial(measure_bare_rate, client_count)}
        for release in Release:
            for freshness in TARGET_SHARES:
                measurements[f"{release} {freshness}"] = partial(measure_model_rate, client_count, release, freshness)
        rounds = run_interleaved(environment.options.rounds, measurements, max_seconds=math.inf)
        for freshness, targets in TARGET_SHARES.items():
            operation, key = f"{freshness}, clients: {client_count}", f"{Release.CURRENT} {freshness}"
            rate, bare_rate = rounds.get_median_pair(key, BARE_TABLE)
            yield Figure(operation, rate, "rows/s").compare_rate(BARE_TABLE, bare_rate, *targets)
            rate, previous_rate = rounds.get_median_pair(key, f"{Release.V0_1} {freshness}")
            yield Figure(operation, rate, "rows/s").compare_rate(Release.V0_1, previous_rate, MIN_SPEEDUP)
        naive_rate = measure_bare_rate(client_count, has_naive_trigger=True)
        yield Figure(f"naive trigger, clients: {client_count}", naive_rate, "rows/s")
