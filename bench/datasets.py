"""The public datasets under PGREC_DATA, and generated power-law datasets.

This module needs only the standard library, so that the tests can import it.
"""

import csv
import gzip
import os
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

GENERATED_START_TIME = datetime(2025, 1, 1, tzinfo=UTC)
GENERATED_TIME_SPAN = timedelta(days=365)
MAX_BESTSELLER_LIKES = 50_000
MAX_GENERATED_USER_ITEMS = 2_000


class Row(NamedTuple):
    """One interaction. `user` is None for a guest."""

    user: int | None
    item: int | str
    rating: float | None = None
    time: datetime | None = None


class MissingDataError(Exception):
    """An input of a benchmark, such as a file under PGREC_DATA, is not available."""


@dataclass(frozen=True)
class PublicDataset:
    name: str
    file_names: tuple[str, ...]
    parse_file: Callable[[Path], Iterable[Row]]
    source_url: str
    item_type: str = "int"
    has_ratings: bool = True
    has_times: bool = True

    def find_file(self, file_name: str) -> Path:
        data_directory = os.environ.get("PGREC_DATA")
        path = Path(data_directory or "$PGREC_DATA", self.name, file_name)
        if not data_directory or not path.is_file():
            raise MissingDataError(f"{path} is missing: set PGREC_DATA, and download the file from {self.source_url}")
        return path

    def read_file(self, file_name: str) -> list[Row]:
        return list(self.parse_file(self.find_file(file_name)))

    def read_rows(self) -> list[Row]:
        """Returns all rows, in file order."""
        return [row for file_name in self.file_names for row in self.read_file(file_name)]


@dataclass(frozen=True)
class GeneratedDataset:
    """About `row_count` distinct likes, with a user for every 10 rows and an item for every 50.

    Items per user follow a Pareto distribution, item popularity follows Zipf's law, and times are uniform. One
    bestseller is liked by MAX_BESTSELLER_LIKES users, or by half of all users if that is fewer.
    """

    name: str
    row_count: int
    item_type: str = "int"
    has_ratings: bool = False
    has_times: bool = True

    def read_rows(self) -> Iterator[Row]:
        rng, time_rng = random.Random(0), random.Random(1)
        user_count, item_count = self.row_count // 10, self.row_count // 50
        bestseller, *other_items = rng.sample(range(item_count), item_count)  # ids are independent of popularity
        cumulative_weights = list(accumulate(1 / (rank + 30) for rank in range(len(other_items))))
        bestseller_users = set(rng.sample(range(user_count), min(MAX_BESTSELLER_LIKES, user_count // 2)))
        for user in range(user_count):
            draw_count = min(1 + int(14.3 * (rng.paretovariate(2.5) - 1)), MAX_GENERATED_USER_ITEMS)
            items = list(set(rng.choices(other_items, cum_weights=cumulative_weights, k=draw_count)))
            for item in [*items, bestseller] if user in bestseller_users else items:
                yield Row(user, item, None, GENERATED_START_TIME + time_rng.random() * GENERATED_TIME_SPAN)


def parse_ratings(
    path: Path, separator: str, parse_item: Callable[[str], int | str] = int, header_line_count: int = 0
) -> Iterator[Row]:
    """Each line is a user, an item, a rating and a time in Unix seconds."""
    for line in path.read_text().splitlines()[header_line_count:]:
        user, item, rating, seconds = line.split(separator)
        yield Row(int(user), parse_item(item), float(rating), datetime.fromtimestamp(int(seconds), UTC))


def parse_user_lists(path: Path) -> Iterator[Row]:
    """Each line is a user followed by their items."""
    for line in path.read_text().splitlines():
        user, *items = map(int, line.split())
        yield from (Row(user, item) for item in items)


def parse_sequences(path: Path) -> Iterator[Row]:
    """Each line is a user followed by their items in order. The n-th item from the end gets a time n days back."""
    for line in path.read_text().splitlines():
        user, *items = map(int, line.split())
        for index, item in enumerate(items):
            yield Row(user, item, None, GENERATED_START_TIME - timedelta(days=len(items) - index))


def parse_baskets(path: Path) -> Iterator[Row]:
    """Each line is a user, an item and a time in Unix seconds."""
    for line in path.read_text().splitlines():
        user, item, seconds = line.split()
        yield Row(int(user), item, None, datetime.fromtimestamp(int(seconds), UTC))


def read_invoice_lines(path: Path) -> Iterator[dict[str, str]]:
    """Reads Online Retail as published, including cancellations."""
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


def parse_purchases(path: Path) -> Iterator[Row]:
    for line in read_invoice_lines(path):
        if not line["InvoiceNo"].startswith("C"):  # a cancellation
            customer = int(float(line["CustomerID"])) if line["CustomerID"] else None
            yield Row(customer, line["StockCode"], None, datetime.fromisoformat(line["InvoiceDate"] + "Z"))


GROUPLENS_URL = "https://grouplens.org/datasets/movielens/"
S3REC_URL = "https://github.com/RUCAIBox/CIKM2020-S3Rec (data)"
AMAZON_DATASETS = [
    PublicDataset("amazon-beauty", ("Beauty.txt",), parse_sequences, S3REC_URL, has_ratings=False),
    PublicDataset("amazon-toys", ("Toys_and_Games.txt",), parse_sequences, S3REC_URL, has_ratings=False),
]
GOWALLA = PublicDataset(
    "gowalla",
    ("train.txt", "valid.txt", "test.txt"),
    parse_user_lists,
    "https://github.com/geon0325/LightGCNpp (data/gowalla)",
    has_ratings=False,
    has_times=False,
)
PUBLIC_DATASETS = [
    PublicDataset("ml-100k", ("u.data",), partial(parse_ratings, separator="\t"), GROUPLENS_URL),
    PublicDataset(
        "ml-latest-small", ("ratings.csv",), partial(parse_ratings, separator=",", header_line_count=1), GROUPLENS_URL
    ),
    PublicDataset(
        "movietweetings-100k",
        ("ratings.dat",),
        partial(parse_ratings, separator="::", parse_item=str),
        "https://github.com/sidooms/MovieTweetings (snapshots/100K)",
        item_type="text",
    ),
    PublicDataset(
        "online-retail",
        ("online-retail.csv.gz",),
        parse_purchases,
        "https://archive.ics.uci.edu/dataset/352/online+retail (saved as gzipped CSV)",
        item_type="text",
        has_ratings=False,
    ),
    # Its times are not used, so that copies without them give the same figures.
    PublicDataset("ml-1m", ("ratings.dat",), partial(parse_ratings, separator="::"), GROUPLENS_URL, has_times=False),
    GOWALLA,
    PublicDataset(
        "ta-feng",
        ("ta_feng.txt",),
        parse_baskets,
        "https://github.com/alexeyromanov-hse/time_aware_item_weighting (notebooks/data)",
        item_type="text",
        has_ratings=False,
    ),
    *AMAZON_DATASETS,
]
GENERATED_DATASETS = [
    GeneratedDataset("power-law-100k", 100_000),
    GeneratedDataset("power-law-1m", 1_000_000),
    GeneratedDataset("power-law-2.5m", 2_500_000),
    GeneratedDataset("power-law-10m", 10_000_000),
]
DATASETS: dict[str, PublicDataset | GeneratedDataset] = {dataset.name: dataset for dataset in PUBLIC_DATASETS}
DATASETS |= {dataset.name: dataset for dataset in GENERATED_DATASETS}
