"""Runs the report's queries."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql
from psycopg.rows import dict_row

from pgrec_sql.database import Connection
from pgrec_sql.errors import PgrecError

type Row = dict[str, Any]

QUERY_DIRECTORY = Path(__file__).with_name("queries")
# Every query can refer to these by name. PostgreSQL does not evaluate a CTE that is not referenced.
SHARED_CTES = ("scope", "ranked_items", "sampled_users")
PARAMETERS = {
    "k": 10,
    "sample_size": 500,  # users whose lists measure the long tail's coverage
    "head_share": 0.1,
    "bucket_count": 40,
    "sample_length": 5,
    "personal_list_count": 2,
    "seed_percentiles": [0.0, 0.1, 0.5],
}


@dataclass(frozen=True)
class Analysis:
    quality: list[Row]
    quality_skip_reason: str | None
    weights: list[Row]
    long_tail: Row
    sample_lists: list[Row]
    labels: dict[str, str | None]


class ModelReader:
    def __init__(self, connection: Connection, schema: str, tenant: str | None) -> None:
        self._cursor = connection.cursor(row_factory=dict_row)
        self._tenant = tenant
        try:
            (self.definition,) = self._cursor.execute(sql.SQL(_read_query("definition")).format(schema=schema))
        except psycopg.errors.InsufficientPrivilege:
            raise PgrecError(
                f'role "{connection.info.user}" cannot read the report\'s data', "Connect as pgrec's owner."
            ) from None
        self._placeholders = PARAMETERS | {
            "schema": schema,
            "tenant": tenant,
            "functions": sql.Identifier(schema),
            "tenant_argument": sql.SQL("" if tenant is None else ", tenant => {}").format(tenant),
            "user_type": sql.SQL(self.definition["user_type"]),
            "item_type": sql.SQL(self.definition["item_type"]),
        }

    def fetch_rows(self, query_name: str, **placeholders: object) -> list[Row]:
        """Runs a query file. Each {placeholder} becomes a quoted literal, unless its value is composed SQL."""
        ctes = ", ".join(f"{name} AS MATERIALIZED (\n{_read_query(name)})" for name in SHARED_CTES)
        query = sql.SQL(f"WITH {ctes} SELECT * FROM (\n{_read_query(query_name)}) result")
        return self._cursor.execute(query.format(**self._placeholders, **placeholders)).fetchall()

    def fetch_analysis(self, label_column: str | None, skip_quality: bool) -> Analysis:
        sample_lists = self.fetch_rows("sample_lists")
        labels = self._fetch_labels(label_column, sample_lists) if label_column is not None else {}
        quality, skip_reason = ([], "--skip-quality was given.") if skip_quality else self._fetch_quality()
        (long_tail,) = self.fetch_rows("long_tail")
        return Analysis(quality, skip_reason, self.fetch_rows("weights"), long_tail, sample_lists, labels)

    def _fetch_quality(self) -> tuple[list[Row], str | None]:
        """Returns the rows of pgrec.evaluate, or the reason why it cannot run."""
        try:
            return self.fetch_rows("quality"), None
        except psycopg.errors.ObjectNotInPrerequisiteState as error:
            return [], f"{error.diag.message_primary}."
        except psycopg.errors.ReadOnlySqlTransaction:
            return [], "pgrec.evaluate needs a connection that can write, and this one is read-only."

    def _fetch_labels(self, label_column: str, sample_lists: list[Row]) -> dict[str, str | None]:
        tenant_column = self.definition["tenant_column"]
        tenant_condition: sql.Composable = sql.SQL("true")
        if tenant_column in self.definition["item_columns"]:
            tenant_condition = sql.SQL("item.{} = {}").format(sql.Identifier(tenant_column), self._tenant)
        keys = [key for row in sample_lists for key in (row["seed_key"], *row["item_keys"], *row["because_keys"])]
        rows = self.fetch_rows(
            "labels",
            item_keys=keys,
            label_column=sql.Identifier(label_column),
            item_table=sql.SQL(self.definition["item_table"]),
            id_column=sql.Identifier(self.definition["item_id_column"]),
            id_type=sql.SQL(self.definition["item_id_type"]),
            tenant_condition=tenant_condition,
        )
        return {row["key"]: row["label"] for row in rows}


def _read_query(name: str) -> str:
    return (QUERY_DIRECTORY / f"{name}.sql").read_text(encoding="utf-8")
