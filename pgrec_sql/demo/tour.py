"""Starts a temporary server, loads a dataset, installs pgrec and runs tour.sql in psql."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import click

from pgrec_sql import database
from pgrec_sql.demo import movielens, sample
from pgrec_sql.errors import PgrecError
from pgrec_sql.install import install
from pgrec_sql.server import Server, clear_connection_variables

TOUR_SCRIPT = Path(__file__).with_suffix(".sql")
SCRIPT_OPTIONS = ("--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--pset=pager=off", "--pset=footer=off")


def run_tour(movielens_path: Path | None, open_prompt: bool) -> None:
    dataset = movielens.read_dataset(movielens_path) if movielens_path else sample.generate_dataset()
    clear_connection_variables()
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, lambda number, _: sys.exit(128 + number))  # SystemExit stops the server
    click.echo("Starting a temporary PostgreSQL server...", err=True)
    with Server(settings={"listen_addresses": "", "fsync": "off", "max_wal_size": "4GB"}) as server:
        with database.connect(server.url) as connection:
            dataset.load_tables(connection)
        install(server.url)
        psql_command: list[str | Path] = [server.bindir / "psql", "--dbname", server.url]
        environment = os.environ | {"PGCLIENTENCODING": "UTF8"}
        if exit_code := subprocess.call([*psql_command, *SCRIPT_OPTIONS, "--file", TOUR_SCRIPT], env=environment):
            raise PgrecError(f"psql exited with code {exit_code} while running {TOUR_SCRIPT.name}")
        if open_prompt:
            click.echo("\\df+ lists the functions, and \\q deletes the server.")
            click.echo(f"For a report, run in another terminal: pgrec report --url {server.url} --label-column title")
            signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C cancels psql's query, not this process
            subprocess.run(psql_command)
        else:
            click.echo("For a prompt on this data, run pgrec demo --psql (or make demo ARGS=--psql).")
