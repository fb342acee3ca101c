"""refresh_matrix after 10 to 100,000 new rows, against release 0.1, a rebuild and the similaripy pipeline."""

import math
from collections.abc import Iterator
from functools import partial

from bench import pipeline
from bench.checks import check_condition, check_matrix
from bench.database import Database, read_sql
from bench.datasets import DATASETS
from bench.environment import Environment
from bench.releases import MIN_SPEEDUP, Release
from bench.report import Figure
from bench.timing import measure_median_seconds, measure_seconds, run_interleaved

DATASET_NAMES = ["ml-100k", "ml-1m", "gowalla"]
METRICS = ["jaccard", "rp3beta", "cosine", "pearson"]
RATING_METRICS = ["cosine", "pearson"]
# Round counts by row count. Largest first, so that the small batches arrive in a nearly complete dataset.
ROUND_COUNTS = {100_000: 1, 10_000: 1, 1_000: 3, 100: 5, 10: 9}
PIPELINE_SPEEDUPS = {10: 10, 100: 2}  # required, by row count
REBUILD_SPEEDUPS = {1_000: 1.2, 10_000: 0.5, 100_000: 0.5}
SMALL_DATASET_NAME = "ml-100k"  # too small for the largest batch and for the targets, small enough for all metrics


def select_metrics(environment: Environment, dataset_name: str) -> list[str]:
    metrics = environment.options.metrics or (METRICS if dataset_name == SMALL_DATASET_NAME else METRICS[:1])
    return [metric for metric in metrics if DATASETS[dataset_name].has_ratings or metric not in RATING_METRICS]


def build_rebuild_statement(metric: str) -> str:
    return f"SELECT rebuild_matrix({pipeline.THRESHOLD if metric == 'jaccard' else 0}, {pipeline.K})"


def measure_refresh_seconds(database: Database) -> float:
    def refresh_matrix() -> None:
        remaining_work = database.fetch_value("SELECT refresh_matrix()")
        check_condition(remaining_work == 0, f"refresh_matrix returned {remaining_work}, expected 0")

    return measure_seconds(refresh_matrix)


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    for metric in select_metrics(environment, dataset_name):
        yield from _measure_metric(environment, dataset_name, metric)


def _measure_metric(environment: Environment, dataset_name: str, metric: str) -> Iterator[Figure]:
    """The new rows are real rows, held out at random. The model is deferred, so that the refresh does all the work."""
    is_small = dataset_name == SMALL_DATASET_NAME
    round_counts = {
        row_count: round_count if metric == "jaccard" else 1
        for row_count, round_count in ROUND_COUNTS.items()
        if not (is_small and row_count == max(ROUND_COUNTS))
    }
    held_out_count = sum(row_count * round_count for row_count, round_count in round_counts.items())
    rebuild_statement = build_rebuild_statement(metric)
    with environment.open_both_releases(
        dataset_name,
        before_attach=read_sql("hold_out_rows").format(row_count=held_out_count),
        after_attach=(rebuild_statement,),
        metric=metric,
        freshness="deferred",
    ) as (database, previous):
        results = {
            row_count: _measure_batches(database, previous, row_count, round_count)
            for row_count, round_count in round_counts.items()
        }
        refreshed_matrix = database.fetch_matrix()
        rebuild_seconds = measure_median_seconds(database.execute, rebuild_statement)
        check_matrix(refreshed_matrix, database.fetch_matrix(), f"refresh against rebuild, {metric}")
        database.execute(read_sql("baseline_likes"))
        pipeline_seconds = measure_median_seconds(pipeline.run_pipeline, environment, database, pipeline.fit_similaripy)
        if metric == "jaccard":
            pipeline.check_similaripy(database)

    for row_count, (seconds, previous_seconds) in sorted(results.items()):
        figure = Figure(f"{metric}, {row_count:,} rows", seconds, "s")
        yield figure.compare_speed(Release.V0_1, previous_seconds, MIN_SPEEDUP)
        yield figure.compare_speed("rebuild", rebuild_seconds, None if is_small else REBUILD_SPEEDUPS.get(row_count))
        if metric == "jaccard":
            required = None if is_small else PIPELINE_SPEEDUPS.get(row_count)
            yield figure.compare_speed("similaripy pipeline", pipeline_seconds, required)


def _measure_batches(database: Database, previous: Database, row_count: int, round_count: int) -> tuple[float, float]:
    def measure_batch(connection: Database) -> float:
        connection.execute(read_sql("insert_held_out_rows"), [row_count])
        return measure_refresh_seconds(connection)

    database.vacuum_and_checkpoint()
    previous.vacuum_and_checkpoint()
    measurements = {Release.CURRENT: partial(measure_batch, database), Release.V0_1: partial(measure_batch, previous)}
    rounds = run_interleaved(round_count, measurements, max_seconds=math.inf)
    check_matrix(database.fetch_matrix(), previous.fetch_matrix(), f"{Release.V0_1}, refresh after {row_count} rows")
    return rounds.get_median_pair(Release.CURRENT, Release.V0_1)
