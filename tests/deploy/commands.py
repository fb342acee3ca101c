"""Runs pgrec, alembic and PostgreSQL's client programs as a user would."""

import os
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import psycopg

ROOT = Path(__file__).parents[2]
MODEL = ("--source", "ratings", "--user-column", "user_id", "--item-column", "movie_id", "--rating-column", "rating")
MOVIES = (Path(__file__).parent / "movies.sql").read_text()
# The neighbours of item 1 in movies.sql.
NEIGHBOURS = [(2, 2 / 3), (3, 1 / 3)]


def run_command(*command, cwd=ROOT, stdin="", succeeds=True, **environment):
    result = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        input=stdin,
        capture_output=True,
        text=True,
    )
    assert (result.returncode == 0) == succeeds, (result.stdout + result.stderr)[:3000]
    assert "Traceback" not in result.stderr, result.stderr
    return result


def run_pgrec(*arguments, **options):
    return run_command(sys.executable, "-m", "pgrec_sql", *arguments, **options)


def run_alembic(*arguments, **options):
    return run_command(sys.executable, "-m", "alembic", *arguments, **options)


def run_psql(server, url, script, *arguments, **options):
    psql_command = (server.bindir / "psql", "-Xq", "-v", "ON_ERROR_STOP=1")
    return run_command(*psql_command, *arguments, "-f-", url, stdin=script, **options)


def dump_database(server, url, *arguments):
    """Returns pg_dump's lines, with each object's grants sorted and without the random key of \\restrict."""
    lines = run_command(server.bindir / "pg_dump", *arguments, url).stdout.splitlines()
    lines = [line for line in lines if not line.startswith(("\\restrict", "\\unrestrict"))]
    groups = groupby(lines, key=lambda line: line.startswith("GRANT "))
    return [line for is_grant, group in groups for line in (sorted(group) if is_grant else group)]


def run_query(url, statement, parameters=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


def is_installed(url):
    return run_query(url, "SELECT count(*) > 0 FROM pg_namespace WHERE nspname LIKE '%pgrec%'") == [(True,)]


def copy_project(destination):
    """Copies the files that a release is built from, to change or build them without touching the checkout."""
    for directory in ("pgrec_sql", "alembic"):
        shutil.copytree(ROOT / directory, destination / directory, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ROOT.iterdir():
        if file.is_file() and file.name != ".git":
            shutil.copy(file, destination)
    return destination
