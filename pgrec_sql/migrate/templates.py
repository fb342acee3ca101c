"""Builds one plpgsql block from the templates in this package's sql directory."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from textwrap import indent

from psycopg import sql

TEMPLATE_DIRECTORY = Path(__file__).parent / "sql"
INCLUDE_PATTERN = re.compile(r"^( *)\{include (\w+\.sql)\}$", re.MULTILINE)
CHECKSUM_LENGTH = 16


@dataclass(frozen=True)
class SqlFile:
    """A file of plain SQL statements. `name` labels it in the script."""

    name: str
    path: Path

    def read_text(self) -> str:
        return self.path.read_text(encoding="utf-8")


def render_template(name: str, /, **values: object) -> sql.Composed:
    """Returns `name`.sql with each {placeholder} replaced: a Composable as it is, any other value as a literal.

    A line `{include other.sql}` is replaced by that template first.
    """
    return sql.SQL(_read_template(f"{name}.sql")).format(**values)


def _read_template(file_name: str) -> str:
    template = (TEMPLATE_DIRECTORY / file_name).read_text(encoding="utf-8").rstrip()
    return INCLUDE_PATTERN.sub(lambda match: indent(_read_template(match[2]), match[1]), template)


def join_statements(statements: Iterable[sql.Composable]) -> sql.Composed:
    return sql.SQL("\n").join(statements)


def render_execute_statements(files: Iterable[SqlFile]) -> sql.Composed:
    """Returns a plpgsql EXECUTE statement for each file, so that an error's context is one file."""
    return join_statements(
        sql.SQL(f"EXECUTE {dollar_quote(f'-- {file.name}\n{file.read_text()}', 'file')};") for file in files
    )


def render_do_blocks(files: Iterable[SqlFile]) -> sql.Composed:
    """Returns a DO block for each file of table changes, in which each statement has its own query text.

    Citus applies DDL to shards by sending that text, and fails if it holds several statements, as with EXECUTE.
    """
    return join_statements(
        sql.SQL(f"DO {dollar_quote(f'-- {file.name}\nBEGIN\n{file.read_text()}\nEND', 'file')};") for file in files
    )


def render_do_statement(block: sql.Composable) -> str:
    """Returns `block` as a single statement, which is atomic even where a migration tool opens no transaction."""
    return f"DO {dollar_quote(block.as_string(), 'pgrec')};\n"


def dollar_quote(text: str, tag: str) -> str:
    """Quotes `text`, lengthening `tag` until `text` does not contain it."""
    while f"${tag}$" in text:
        tag += "_"
    return f"${tag}$\n{text.rstrip()}\n${tag}$"


def compute_checksum(files: Iterable[SqlFile]) -> str:
    return sha256("".join(file.read_text() for file in files).encode()).hexdigest()[:CHECKSUM_LENGTH]
