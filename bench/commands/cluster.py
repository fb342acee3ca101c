"""rebuild_matrix(0.01, 10) on Citus with one worker and with two, each limited to one core."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from bench.checks import check_matrix
from bench.cluster import Cluster, has_citus
from bench.commands.refresh import build_rebuild_statement
from bench.database import Database
from bench.datasets import DATASETS, MissingDataError
from bench.environment import Environment
from bench.releases import Release, install_release
from bench.report import Figure
from bench.timing import measure_seconds, run_interleaved

DATASET_NAMES = ["gowalla"]
MAX_WORKER_COUNT = 2


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    if not has_citus(environment.server):
        raise MissingDataError("this PostgreSQL installation has no Citus extension")
    with Cluster.start(MAX_WORKER_COUNT, {"max_parallel_workers_per_gather": 0}) as cluster, ExitStack() as stack:
        databases = {
            worker_count: stack.enter_context(_open_model(cluster, dataset_name, worker_count))
            for worker_count in range(MAX_WORKER_COUNT + 1)
        }
        measurements = {
            worker_count: partial(measure_seconds, database.execute, build_rebuild_statement("jaccard"))
            for worker_count, database in databases.items()
        }
        rounds = run_interleaved(environment.options.rounds, measurements, max_seconds=math.inf)
        for worker_count in (1, 2):
            check_matrix(databases[worker_count].fetch_matrix(), databases[0].fetch_matrix(), f"{worker_count} workers")
    seconds, baseline_seconds = rounds.get_median_pair(1, 0)
    yield Figure("one worker", seconds, "s").compare_cost("no Citus", baseline_seconds)
    seconds, baseline_seconds = rounds.get_median_pair(2, 1)
    yield Figure("two workers", seconds, "s").compare_speed("one worker", baseline_seconds, required=1.7)


@contextmanager
def _open_model(cluster: Cluster, dataset_name: str, worker_count: int) -> Iterator[Database]:
    name = f"bench_{worker_count}"
    with cluster.create_database(name) as url, Database.open(url, DATASETS[dataset_name].has_ratings) as database:
        install_release(url, Release.CURRENT)
        database.load_dataset(dataset_name)
        database.attach_model()
        if worker_count:
            cluster.add_workers(name, *cluster.workers[:worker_count])
            database.execute("SELECT pgrec.distribute()")
        database.vacuum_and_checkpoint()
        yield database
