"""Generated power-law data: attach per row, a bestseller's live list and WAL, and a refresh after 10 rows."""

import time
from collections.abc import Iterator
from statistics import median

from bench import report
from bench.checks import check_query, verify_model
from bench.commands.live import LIVE_QUERY
from bench.commands.refresh import measure_refresh_seconds
from bench.comparisons import Workload, compare_release_latency
from bench.database import Database, read_sql
from bench.environment import BUILD_MATRIX, Environment
from bench.releases import Release
from bench.report import Figure
from bench.timing import measure_seconds
from bench.variants import VARIANTS

DATASET_NAMES = ["power-law-1m", "power-law-2.5m", "power-law-10m"]
REFERENCE_DATASET_NAME = DATASET_NAMES[0]
BESTSELLER_QUERY = "SELECT item_id FROM ratings GROUP BY 1 ORDER BY count(*) DESC LIMIT 1"
SAMPLE_SIZE = 20
REFRESH_ROW_COUNT, REFRESH_ROUND_COUNT = 10, 9
WAL_SAMPLE_SIZE = 9
COMMIT_INTERVAL_SECONDS = 0.1  # long enough that each commit applies its own change


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    yield measure_attach(environment, dataset_name)
    yield from measure_model(environment, dataset_name)


def measure_attach(environment: Environment, dataset_name: str) -> Figure:
    with environment.open_database(dataset_name) as database:
        row_count = database.fetch_value("SELECT max(id) FROM ratings")
        seconds = measure_seconds(database.attach_model)
    figure = Figure("attach", 1e6 * seconds / row_count, "us/row", f"{seconds:.1f} s for {row_count:,} rows")
    return _compare_with_reference(dataset_name, figure, required=1.3, goal=1)


def measure_model(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    """The baseline has no matrix in either comparison: on data this sparse, release 0.1's live lists use none."""
    arguments, previous_arguments = (VARIANTS["int"].build_model_arguments(dataset_name, name) for name in Release)
    with environment.open_model(dataset_name, Release.V0_1, **previous_arguments) as previous:
        bestseller = previous.fetch_value(BESTSELLER_QUERY)
        with environment.open_model(dataset_name, **arguments) as database:
            yield _measure_bestseller(environment, "bestseller, no matrix", database, previous, bestseller)
        with environment.open_model(dataset_name, after_attach=BUILD_MATRIX, **arguments) as database:
            yield _measure_bestseller(environment, "bestseller, with a matrix", database, previous, bestseller)
            workload = Workload(database, LIVE_QUERY, [[item] for item in database.sample_items(SAMPLE_SIZE)])
            yield compare_release_latency(environment, "recommend_live, sampled items", workload, previous)
            yield _compare_with_reference(dataset_name, _measure_refresh(database), required=2, goal=1)
            yield _measure_wal(database, previous, bestseller)
            verify_model(database)


def _compare_with_reference(dataset_name: str, figure: Figure, required: float, goal: float) -> Figure:
    reference_value = report.find_saved_value("scale", REFERENCE_DATASET_NAME, figure.operation)
    if reference_value is None or dataset_name == REFERENCE_DATASET_NAME:
        return figure
    return figure.compare_cost(REFERENCE_DATASET_NAME, reference_value, required, goal)


def _measure_bestseller(
    environment: Environment, operation: str, database: Database, previous: Database, bestseller: int
) -> Figure:
    check_query(database, previous, LIVE_QUERY, [[bestseller]])
    return compare_release_latency(
        environment, operation, Workload(database, LIVE_QUERY, [[bestseller]]), previous, 5, 20
    )


def _measure_refresh(database: Database) -> Figure:
    """The model is deferred meanwhile, so that the refresh does all the work."""
    database.execute("SELECT pgrec.configure(freshness => 'deferred')")
    seconds = []
    for round_index in range(REFRESH_ROUND_COUNT):
        database.execute(read_sql("insert_sampled_rows"), {"seed": round_index, "row_count": REFRESH_ROW_COUNT})
        seconds.append(measure_refresh_seconds(database))
    database.execute("SELECT pgrec.configure(freshness => 'immediate')")
    return Figure(f"refresh after {REFRESH_ROW_COUNT} rows", median(seconds), "s", f"slowest: {max(seconds):.3g} s")


def _measure_wal(database: Database, previous: Database, bestseller: int) -> Figure:
    """Excludes full-page images, whose number depends on the time since the last checkpoint."""
    database.execute("ALTER SYSTEM SET full_page_writes = off")
    try:
        database.execute("SELECT pg_reload_conf(), pg_sleep(0.2)")
        size, previous_size = (_measure_like_wal_bytes(connection, bestseller) for connection in (database, previous))
    finally:
        database.execute("ALTER SYSTEM RESET full_page_writes")
        database.execute("SELECT pg_reload_conf()")
    return Figure("WAL of one like of the bestseller", size, "bytes").compare_cost(Release.V0_1, previous_size)


def _measure_like_wal_bytes(database: Database, item: int) -> float:
    statement = "INSERT INTO ratings (id, user_id, item_id, created_at) SELECT max(id) + 1, %s, %s, now() FROM ratings"
    first_user = database.fetch_value("SELECT max(user_id) + 1 FROM ratings")
    sizes = []
    for user in range(first_user, first_user + WAL_SAMPLE_SIZE):
        time.sleep(COMMIT_INTERVAL_SECONDS)
        start_lsn = database.fetch_value("SELECT pg_current_wal_insert_lsn()")
        database.execute(statement, [user, item])
        sizes.append(float(database.fetch_value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", [start_lsn])))
    return median(sizes)
