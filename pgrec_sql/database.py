"""Connects to the user's database, prints its notices, and keeps the password out of every message."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
import psycopg
from psycopg.errors import Diagnostic

from pgrec_sql.errors import PgrecError
from pgrec_sql.urls import URL_FORMAT, ConnectionTarget, parse_url

Connection = psycopg.Connection[tuple[Any, ...]]


def resolve_target(url: str | None) -> ConnectionTarget:
    """Returns the database that `url` names, else DATABASE_URL, else libpq's PG* variables."""
    return parse_url(url or os.environ.get("DATABASE_URL", ""))


@contextmanager
def connect(url: str | None = None) -> Iterator[Connection]:
    """Opens an autocommit connection. A database error inside the block is raised as PgrecError."""
    try:
        # No prepared statements, which a transaction pooler may not support.
        connection = psycopg.connect(
            resolve_target(url).conninfo,
            autocommit=True,
            prepare_threshold=None,
            client_encoding="utf8",
            fallback_application_name="pgrec",
        )
    except psycopg.Error as error:
        cause = " ".join(str(error).splitlines()[0].split()).removeprefix("connection failed: ")
        raise PgrecError(f"cannot connect: {cause} (DATABASE_URL names the database, as {URL_FORMAT})") from None
    with connection:
        # Overrides the database's default: a snapshot taken before pgrec's locks would miss rows.
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        connection.add_notice_handler(_print_notice)
        try:
            yield connection
        except psycopg.Error as error:
            message = _format_diagnostic(error.diag) or str(error).splitlines()[0]
            raise PgrecError(message, error.diag.message_hint) from error


def _format_diagnostic(diagnostic: Diagnostic) -> str:
    detail = "; ".join((diagnostic.message_detail or "").splitlines())
    return ": ".join(filter(None, [diagnostic.message_primary, detail]))


def _print_notice(notice: Diagnostic) -> None:
    click.echo(f"{notice.severity}: {_format_diagnostic(notice)}", err=True)
    if notice.message_hint:
        click.echo(f"Hint: {notice.message_hint}", err=True)
