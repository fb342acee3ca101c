"""recommend_live against release 0.1, the naive query and pgvector."""

from collections.abc import Iterator

from bench import baselines
from bench.checks import check_list, check_query
from bench.comparisons import Workload, compare_release_latency, measure_latency_pair
from bench.database import read_sql
from bench.environment import Environment
from bench.report import Figure

DATASET_NAMES = ["ml-1m", "gowalla"]
LIVE_QUERY = "SELECT * FROM recommend_live(%s, 10)"
OPERATION = "recommend_live, mean"
SAMPLE_SIZE, CHECK_SAMPLE_SIZE = 50, 10


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    with (
        environment.open_both_releases(dataset_name) as (database, previous),
        baselines.open_baseline_connection(database) as baseline,
    ):
        items = [[item] for item in database.sample_items(SAMPLE_SIZE)]
        workload = Workload(database, LIVE_QUERY, items)
        check_query(database, previous, LIVE_QUERY, items)
        yield compare_release_latency(environment, OPERATION, workload, previous, required=1)

        baselines.create_naive_tables(baseline)
        baseline_queries: list[tuple[str, str, dict[str, float]]] = [("naive query", "naive_live", {"required": 10})]
        if baselines.has_extension(database, "vector"):
            baseline.execute(read_sql("pgvector_setup"))
            baseline_queries.append(("pgvector", "pgvector_live", {"goal": 2}))
        database.vacuum_and_checkpoint()
        for name, file_name, targets in baseline_queries:
            query = read_sql(file_name)
            for item in items[:CHECK_SAMPLE_SIZE]:
                expected = [row for row in baseline.execute(query, item) if row[1] > 0 and [row[0]] != item]
                check_list(database.execute(LIVE_QUERY, item).fetchall(), expected[:10], f"{name}, item {item}")
            latency, baseline_latency = measure_latency_pair(environment, workload, Workload(baseline, query, items))
            yield Figure(OPERATION, latency.mean, "ms").compare_speed(name, baseline_latency.mean, **targets)
