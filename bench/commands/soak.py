"""Writers with timeouts, bulk updates and cancels, readers and maintenance, while backends and the server are killed.

The same writers run at the same time on a bare table in another database, so that both see the same machine load.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

from bench.checks import check_condition
from bench.database import Database, read_sql
from bench.environment import Environment
from bench.report import Figure
from bench.soak_clients import HEAVY_USER_COUNT, HEAVY_USER_ITEM_COUNT, TIMEOUTS, WRITER_COUNT, Client
from bench.timing import Latency, summarize_latencies

DATASET_NAMES = ["ml-100k"]
READER_COUNT, CRASH_COUNT = 2, 2
REBUILD_STATEMENT = "SELECT rebuild_matrix(0, 10)"
TERMINATE_QUERY = """
    SELECT pg_terminate_backend(pid) FROM (
        SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
        ORDER BY random() LIMIT 1) target"""
REQUIRED_EVENTS = [
    "write transactions",
    "writes under a timeout",
    "bulk updates",
    "writes of heavy users",
    "cancels",
    "exact snapshots",
    "rebuilds and refreshes",
    "backends terminated",
    "crashes",
]
FORBIDDEN_EVENTS = [
    "failed writes",
    "transaction timeouts",
    "lost cancels",
    "deadlocks",
    "failed reads",
    "failed maintenance",
    "inexact snapshots",
    "verify rows",
]

type Job = tuple[Client, Callable[[Client], str], str]  # a client, its step, and the event that counts its errors


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    setup = read_sql("soak_setup").format(
        heavy_user_count=HEAVY_USER_COUNT, heavy_user_item_count=HEAVY_USER_ITEM_COUNT
    )
    with (
        environment.open_model(dataset_name, before_attach=setup, after_attach=(REBUILD_STATEMENT,)) as database,
        environment.open_database(dataset_name) as bare,
    ):
        bare.execute(setup)
        bare.vacuum_and_checkpoint()
        jobs, bare_jobs = _create_jobs(database, has_model=True), _create_jobs(bare, has_model=False)
        name, bare_name = database.info.dbname, bare.info.dbname
        event_counts = _run_jobs(environment, database, jobs + bare_jobs) + _count_events(environment, jobs, name)
        with database.open_connection() as connection:
            event_counts["verify rows"] = connection.fetch_value("SELECT count(*) FROM pgrec.verify()")
            connection.execute("SELECT refresh_matrix()")
            refreshed_matrix = connection.fetch_matrix()
            connection.execute(REBUILD_STATEMENT)
            check_condition(refreshed_matrix == connection.fetch_matrix(), "the last refresh differs from a rebuild")

    bare_counts = _count_events(environment, bare_jobs, bare_name)
    yield Figure("duration", environment.options.soak_seconds, "s")
    for event in REQUIRED_EVENTS + FORBIDDEN_EVENTS:
        figure = Figure(event, event_counts[event], note=f"bare table: {bare_counts[event]:,}" * (event in bare_counts))
        yield figure.require_at_least(1) if event in REQUIRED_EVENTS else figure.require_at_most(0)
    for kind in ("small", "heavy user", "bulk"):
        latency, bare_latency = _summarize_commits(jobs, kind), _summarize_commits(bare_jobs, kind)
        yield Figure(f"{kind} commit, p99", latency.p99, "ms").compare_cost("bare table", bare_latency.p99)
        yield Figure(f"{kind} commit, maximum", latency.maximum, "ms").compare_cost("bare table", bare_latency.maximum)
    failures = {event: event_counts[event] for event in FORBIDDEN_EVENTS if event_counts[event]}
    check_condition(not failures, f"the soak counted {failures}; the bare table counted {dict(bare_counts)}")


def _create_jobs(database: Database, has_model: bool) -> list[Job]:
    settings = database.fetch_column("SELECT name FROM pg_settings WHERE name = ANY (%s)", [list(TIMEOUTS)])
    write_steps: list[Callable[[Client], str]] = [
        *(partial(Client.write_rows, partition=partition) for partition in range(WRITER_COUNT)),
        *(partial(Client.write_with_timeout, setting=setting) for setting in settings),
        Client.update_in_bulk,
        Client.update_heavy_user,
        Client.cancel_commit_loop,
    ]
    steps = [(step, "failed writes") for step in write_steps]
    if has_model:
        steps += [(Client.check_snapshot, "failed reads")] * READER_COUNT
        steps += [(Client.maintain_matrix, "failed maintenance")]
    bounds = database.execute("SELECT max(id), max(user_id) FROM initial_rows").fetchall()[0]
    return [(Client(database, seed, *bounds), *step) for seed, step in enumerate(steps)]


def _run_jobs(environment: Environment, database: Database, jobs: list[Job]) -> Counter[str]:
    """Terminates one of the model's backends every second, and crashes the server at regular intervals."""
    event_counts: Counter[str] = Counter()
    is_stopped, server = Event(), environment.server
    with ThreadPoolExecutor(len(jobs)) as executor:
        futures = [executor.submit(client.run_until_stopped, step, event, is_stopped) for client, step, event in jobs]
        try:
            for period_index in range(CRASH_COUNT + 1):
                if period_index:
                    server.stop("immediate")
                    server.start()
                    event_counts["crashes"] += 1
                with database.open_connection() as connection:
                    for _ in range(max(1, round(environment.options.soak_seconds / (CRASH_COUNT + 1)))):
                        time.sleep(1)
                        event_counts["backends terminated"] += sum(connection.fetch_column(TERMINATE_QUERY))
        finally:
            is_stopped.set()
    for future in futures:
        future.result()
    return event_counts


def _count_events(environment: Environment, jobs: list[Job], database_name: str) -> Counter[str]:
    """A transaction timeout closes the connection, and the client may not receive its cause, so the log is read."""
    log_line = f"{database_name} FATAL:  terminating connection due to transaction timeout"
    timeouts = Counter({"transaction timeouts": environment.server.log.read_text().count(log_line)})
    return sum((client.event_counts for client, _, _ in jobs), timeouts)


def _summarize_commits(jobs: list[Job], kind: str) -> Latency:
    return summarize_latencies([value for client, _, _ in jobs for value in client.commit_milliseconds[kind]])
