"""A connection to a benchmark database, and the loading of a dataset into its table `ratings`."""

import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import psycopg

from bench.datasets import DATASETS, Row

SQL_DIRECTORY = Path(__file__).with_name("sql")

type Matrix = dict[tuple[Any, Any], float]


def read_sql(name: str) -> str:
    return (SQL_DIRECTORY / f"{name}.sql").read_text()


class Database(psycopg.Connection[Any]):
    """An autocommit connection that knows its URL and whether its dataset has ratings."""

    url: str
    has_ratings: bool

    @classmethod
    def open(cls, url: str, has_ratings: bool = False) -> Self:
        database = cls.connect(url, autocommit=True)
        database.url, database.has_ratings = url, has_ratings
        return database

    def open_connection(self) -> Self:
        """Opens another connection to the same database."""
        return self.open(self.url, self.has_ratings)

    def fetch_value(self, query: str, parameters: Any = None) -> Any:
        return self.fetch_column(query, parameters)[0]

    def fetch_column(self, query: str, parameters: Any = None) -> list[Any]:
        return [row[0] for row in self.execute(query, parameters)]

    def load_dataset(self, dataset_name: str, rows: Iterable[Row] | None = None) -> None:
        """Creates table `ratings` and loads `rows` into it; by default, all rows of the dataset."""
        dataset = DATASETS[dataset_name]
        self.execute(read_sql("source").format(item_type=dataset.item_type))
        with self.cursor().copy("COPY ratings (user_id, item_id, rating, created_at) FROM STDIN") as copy:
            for row in dataset.read_rows() if rows is None else rows:
                copy.write_row(row)
        self.execute("ALTER TABLE ratings ADD PRIMARY KEY (id); CREATE INDEX ON ratings (user_id)")
        self.vacuum_and_checkpoint()

    def attach_model(self, source: str = "ratings", **settings: Any) -> None:
        """Calls pgrec.attach, with a `rating_column` by default if the dataset has ratings."""
        settings = ({"rating_column": "rating"} if self.has_ratings else {}) | settings
        arguments = "".join(f", {name} => %s" for name in settings)
        self.execute(f"SELECT pgrec.attach(%s, 'user_id', 'item_id'{arguments})", [source, *settings.values()])

    def vacuum_and_checkpoint(self) -> None:
        """Does the work of autovacuum and the checkpointer now, so that it does not fall inside a measurement."""
        self.execute("VACUUM ANALYZE")
        self.execute("CHECKPOINT")

    def get_backlog(self, schema: str = "public") -> int:
        return int(self.fetch_value("SELECT backlog FROM pgrec.status WHERE schema = %s", [schema]))

    def fetch_matrix(self, relation: str = "item_item_matrix") -> Matrix:
        matrix = {(u_id, v_id): score for u_id, v_id, score in self.execute(f"TABLE {relation}")}
        if not matrix:
            raise ValueError(f"{relation} is empty")
        return matrix

    def sample_users(self, user_count: int) -> list[Any]:
        """Draws distinct users uniformly."""
        users = self.fetch_column("SELECT DISTINCT user_id FROM ratings WHERE user_id IS NOT NULL ORDER BY 1")
        return random.Random(0).sample(users, min(user_count, len(users)))

    def sample_items(self, item_count: int) -> list[Any]:
        """Draws items with replacement, each with a probability proportional to its row count, as traffic would."""
        max_row_id = self.fetch_value("SELECT max(id) FROM ratings")
        row_ids = random.Random(0).sample(range(1, max_row_id + 1), item_count)
        return self.fetch_column("SELECT item_id FROM ratings WHERE id = ANY (%s) ORDER BY md5(id::text)", [row_ids])
