"""Timing of one call, and of a stream of queries through psycopg."""

import time
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from statistics import fmean, median
from typing import Any, NamedTuple, SupportsFloat

from bench.database import Database

MAX_REPEATED_SECONDS = 10
WARM_UP_SHARE = 0.2
MAX_WARM_UP_SECONDS = 1
# A prepared statement gets a custom plan for its first five executions.
WARM_UP_CALL_COUNT = 7


class Latency(NamedTuple):
    """Times in milliseconds."""

    mean: float
    p99: float
    maximum: float
    call_count: int

    def __float__(self) -> float:
        return self.mean


class Rounds[K, T: SupportsFloat](list[dict[K, T]]):
    """Results by round. A shared machine's speed drifts, so only the results of one round are comparable."""

    def get_median_pair(self, key: K, baseline_key: K) -> tuple[T, T]:
        """Returns both results of the round in which their ratio is the median."""
        pairs = [(results[key], results[baseline_key]) for results in self]
        return sorted(pairs, key=lambda pair: float(pair[0]) / float(pair[1]))[len(pairs) // 2]


def summarize_latencies(milliseconds: Sequence[float]) -> Latency:
    ordered = sorted(milliseconds)
    return Latency(fmean(ordered), ordered[int(0.99 * len(ordered))], ordered[-1], len(ordered))


def measure_seconds(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    start_time = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start_time


def measure_median_seconds(function: Callable[..., object], *arguments: Any) -> float:
    """Returns the median of three runs, or the first run's time if that exceeds MAX_REPEATED_SECONDS."""
    first = measure_seconds(function, *arguments)
    if first > MAX_REPEATED_SECONDS:
        return first
    return median([first, measure_seconds(function, *arguments), measure_seconds(function, *arguments)])


def run_interleaved[K, T: SupportsFloat](
    round_count: int, measurements: Mapping[K, Callable[[], T]], max_seconds: float = MAX_REPEATED_SECONDS
) -> Rounds[K, T]:
    """Runs all measurements in each round. Stops after the first round if that takes more than `max_seconds`."""
    start_time = time.perf_counter()
    rounds: Rounds[K, T] = Rounds()
    for _ in range(round_count):
        rounds.append({key: measure() for key, measure in measurements.items()})
        if len(rounds) == 1 and time.perf_counter() - start_time > max_seconds:
            break
    return rounds


def measure_latency(database: Database, query: str, parameters: Sequence[Any], min_seconds: float) -> Latency:
    """Warms up a prepared query, then runs whole passes over `parameters` until `min_seconds` have elapsed.

    Whole passes give a fast and a slow implementation the same mix of inputs.
    """

    def execute_query(values: Any) -> None:
        database.execute(query, values, prepare=True).fetchall()

    start_time = time.perf_counter()
    for call_count, values in enumerate(cycle(parameters), start=1):
        execute_query(values)
        warm_up_seconds = WARM_UP_SHARE * min_seconds if call_count >= WARM_UP_CALL_COUNT else MAX_WARM_UP_SECONDS
        if time.perf_counter() - start_time >= warm_up_seconds:
            break

    milliseconds: list[float] = []
    deadline = time.perf_counter() + min_seconds
    while not milliseconds or time.perf_counter() < deadline:
        milliseconds += [1000 * measure_seconds(execute_query, values) for values in parameters]
    return summarize_latencies(milliseconds)


def measure_first_call(database: Database, query: str, parameters: Sequence[Any]) -> float:
    """Returns the median milliseconds of a new connection's first query, excluding the time to connect."""
    milliseconds = []
    for values in parameters:
        with database.open_connection() as connection:
            milliseconds.append(1000 * measure_seconds(connection.execute, query, values))
    return median(milliseconds)
