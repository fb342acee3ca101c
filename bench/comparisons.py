"""Interleaved comparisons of query latency, which most commands share."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from bench.database import Database
from bench.environment import Environment
from bench.releases import MIN_SPEEDUP, Release
from bench.report import Figure
from bench.timing import Latency, measure_latency, run_interleaved


class Workload(NamedTuple):
    """A query, and the parameters of each call."""

    database: Database
    query: str
    parameters: Sequence[Any]


def measure_latency_pair(environment: Environment, workload: Workload, baseline: Workload) -> tuple[Latency, Latency]:
    seconds = environment.options.seconds
    measurements = {
        "pgrec": partial(measure_latency, *workload, seconds),
        "baseline": partial(measure_latency, *baseline, seconds),
    }
    return run_interleaved(environment.options.rounds, measurements).get_median_pair("pgrec", "baseline")


def compare_latency_cost(
    environment: Environment,
    operation: str,
    workload: Workload,
    baseline_name: str,
    baseline: Workload,
    required: float | None = None,
    goal: float | None = None,
) -> Figure:
    """The targets are maximums of the ratio of the mean latencies."""
    latency, baseline_latency = measure_latency_pair(environment, workload, baseline)
    return Figure(operation, latency.mean, "ms").compare_cost(baseline_name, baseline_latency.mean, required, goal)


def compare_release_latency(
    environment: Environment,
    operation: str,
    workload: Workload,
    previous: Database,
    required: float = MIN_SPEEDUP,
    goal: float | None = None,
) -> Figure:
    """Also runs `workload` on `previous`, a database of release 0.1. The targets are minimum speedups."""
    latency, previous_latency = measure_latency_pair(environment, workload, workload._replace(database=previous))
    figure = Figure(operation, latency.mean, "ms", f"p99 {latency.p99:.3g} ms, against {previous_latency.p99:.3g}")
    return figure.compare_speed(Release.V0_1, previous_latency.mean, required, goal)
