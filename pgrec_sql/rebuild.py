"""Drives a queued rebuild or training from several connections, each of which calls refresh_matrix in a loop."""

import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock

import click
from psycopg import sql

from pgrec_sql import database, status

PROGRESS_STEPS = 1000


def start_rebuild(url: str | None, schema: str, matrix_parameters: Mapping[str, float]) -> None:
    """Queues every list. `matrix_parameters` has the threshold and k that differ from the engine's defaults."""
    _call_admin_function(url, "start_rebuild", {"schema": schema, **matrix_parameters})


def start_training(url: str | None, schema: str) -> None:
    """Queues the learned lists and the fitting of the ranker's weights."""
    _call_admin_function(url, "start_training", {"schema": schema})


def refresh_until_done(url: str | None, schema: str, jobs: int, max_seconds: float, label: str = "Rebuilding") -> None:
    """Refreshes until no work remains. An interrupt loses nothing: a later refresh resumes the work."""
    stop_event, progress_lock = Event(), Lock()
    max_remaining_work = 1
    with click.progressbar(length=PROGRESS_STEPS, label=f"{label} {schema}", file=sys.stderr) as progress_bar:

        def report_progress(remaining_work: int) -> None:
            nonlocal max_remaining_work
            with progress_lock:
                # The work can grow: writes continue, and reading the source finds more items.
                max_remaining_work = max(max_remaining_work, remaining_work)
                position = PROGRESS_STEPS - PROGRESS_STEPS * remaining_work // max_remaining_work
                progress_bar.update(position - progress_bar.pos)

        with ThreadPoolExecutor(jobs) as pool:
            workers = [
                pool.submit(_run_refresh_loop, url, schema, max_seconds, stop_event, report_progress)
                for _ in range(jobs)
            ]
            try:
                for worker in workers:
                    worker.result()
            except KeyboardInterrupt:
                click.echo("\nStopping. pgrec rebuild --refresh resumes from here.", err=True)
                raise
            finally:
                stop_event.set()
        # On a manual model, a call that overlapped the last one may have started another resync.
        (model,) = status.read_status(url, schema)
        if jobs > 1 and (model["backlog"] or model["stale_items"]):
            _run_refresh_loop(url, schema, max_seconds, Event(), report_progress)
        report_progress(0)


def _call_admin_function(url: str | None, function: str, arguments: Mapping[str, object]) -> None:
    named_arguments = sql.SQL(", ").join(
        sql.SQL("{} => {}").format(sql.Identifier(name), value) for name, value in arguments.items()
    )
    with database.connect(url) as connection, connection.transaction():
        connection.execute(sql.SQL("SELECT {}({})").format(sql.Identifier("pgrec", function), named_arguments))


def _run_refresh_loop(
    url: str | None, schema: str, max_seconds: float, stop_event: Event, report_progress: Callable[[int], None]
) -> None:
    refresh_query = sql.SQL("SELECT {}.refresh_matrix({})").format(sql.Identifier(schema), max_seconds)
    try:
        with database.connect(url) as connection:
            while not stop_event.is_set():
                with connection.transaction():
                    ((remaining_work,),) = connection.execute(refresh_query).fetchall()
                report_progress(remaining_work)
                if remaining_work == 0:
                    return
    finally:
        stop_event.set()
