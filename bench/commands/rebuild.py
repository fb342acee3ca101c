"""rebuild_matrix against release 0.1, the naive query, and the similaripy and implicit pipelines."""

from collections.abc import Iterator
from functools import partial

from bench import baselines, pipeline
from bench.checks import check_condition, check_matrix
from bench.commands.refresh import build_rebuild_statement, select_metrics
from bench.database import Database, read_sql
from bench.environment import Environment
from bench.releases import MIN_SPEEDUP, Release
from bench.report import Figure
from bench.timing import measure_median_seconds, measure_seconds, run_interleaved

NAIVE_QUERY_SPEEDUPS = {"ml-100k": 2, "online-retail": 15, "ml-1m": 25, "gowalla": 10}  # required, by dataset
RELEASE_SPEEDUPS = {"cosine": (1.5, 3), "pearson": (1.5, 3)}  # over release 0.1: (required, goal)
DATASET_NAMES = list(NAIVE_QUERY_SPEEDUPS)
PIPELINES = {
    "similaripy pipeline": (pipeline.fit_similaripy, pipeline.check_similaripy),
    "implicit pipeline": (pipeline.fit_implicit, pipeline.check_implicit),
}


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    for metric in select_metrics(environment, dataset_name):
        with environment.open_both_releases(dataset_name) as (database, previous):
            measurements = {}
            for release, connection in zip(Release, (database, previous), strict=True):
                connection.execute("SELECT pgrec.configure(metric => %s)", [metric])
                measurements[release] = partial(measure_seconds, connection.execute, build_rebuild_statement(metric))
            rounds = run_interleaved(environment.options.rounds, measurements)
            seconds, previous_seconds = rounds.get_median_pair(Release.CURRENT, Release.V0_1)
            check_matrix(database.fetch_matrix(), previous.fetch_matrix(), f"{Release.V0_1}, {metric}")
            figure = Figure(metric, seconds, "s")
            yield figure.compare_speed(Release.V0_1, previous_seconds, *RELEASE_SPEEDUPS.get(metric, [MIN_SPEEDUP]))
            if metric == "jaccard":
                yield from _compare_baselines(environment, dataset_name, database, figure)


def _compare_baselines(
    environment: Environment, dataset_name: str, database: Database, figure: Figure
) -> Iterator[Figure]:
    with baselines.open_baseline_connection(database) as baseline:
        baselines.create_naive_tables(baseline)
        database.vacuum_and_checkpoint()
        if not environment.options.no_naive:
            naive_seconds = measure_seconds(baseline.execute, read_sql("naive_rebuild"))
            matrix, naive_matrix = pipeline.fetch_matrices(database)
            # A pair in an item's top ten is also in its top ten within the triangle that the naive query ranks.
            is_equal = all(naive_matrix.get((u, v)) == score for (u, v), score in matrix.items() if u > v)
            check_condition(is_equal, "the naive query's matrix differs from pgrec's")
            yield figure.compare_speed("naive query", naive_seconds, NAIVE_QUERY_SPEEDUPS.get(dataset_name))
        for name, (fit, check_result) in PIPELINES.items():
            seconds = measure_median_seconds(pipeline.run_pipeline, environment, baseline, fit)
            check_result(database)
            yield figure.compare_speed(name, seconds, goal=2)
