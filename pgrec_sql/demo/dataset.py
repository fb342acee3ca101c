"""The demo's row types, and their bulk load into its tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from pgrec_sql.database import Connection

SQL_DIRECTORY = Path(__file__).parent


class Movie(NamedTuple):
    id: int
    title: str
    genres: list[str]


class Rating(NamedTuple):
    user_id: int
    movie_id: int
    rating: float
    rated_at: datetime


@dataclass(frozen=True)
class Dataset:
    movies: Iterable[Movie]
    ratings: Iterable[Rating]

    def load_tables(self, connection: Connection) -> None:
        connection.execute((SQL_DIRECTORY / "tables.sql").read_bytes())
        for table, columns, rows in (("movies", Movie._fields, self.movies), ("ratings", Rating._fields, self.ratings)):
            with connection.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        connection.execute((SQL_DIRECTORY / "after_load.sql").read_bytes())
        connection.execute("VACUUM ANALYZE movies, ratings")
