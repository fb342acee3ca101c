"""The train/test splits of the public datasets. docs/quality.md describes them."""

import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from bench.datasets import AMAZON_DATASETS, DATASETS, GOWALLA, Row

type Features = dict[Any, list[int]]


class Split(NamedTuple):
    """`recent` rows are inserted after training, with no refresh. `features` are by item."""

    train: list[Row]
    test: list[Row]
    recent: Sequence[Row] = ()
    features: Features | None = None

    def list_known_rows(self) -> list[Row]:
        return [*self.train, *self.recent]


def group_items_by_user(rows: Iterable[Row]) -> dict[Any, set[Any]]:
    items_by_user = defaultdict(set)
    for row in rows:
        items_by_user[row.user].add(row.item)
    return dict(items_by_user)


def partition_rows(rows: Iterable[Row], is_selected: Callable[[Row], bool]) -> tuple[list[Row], list[Row]]:
    """Returns the other rows, and the selected rows."""
    parts: tuple[list[Row], list[Row]] = [], []
    for row in rows:
        parts[is_selected(row)].append(row)
    return parts


def get_time(row: Row) -> datetime:
    if row.time is None:
        raise ValueError(f"{row} has no time")
    return row.time


def cut_last_days(rows: list[Row], day_count: float) -> tuple[list[Row], list[Row]]:
    """Returns the rows up to `day_count` days before the latest, and those after."""
    cutoff_time = max(map(get_time, rows)) - timedelta(days=day_count)
    return partition_rows(rows, lambda row: get_time(row) > cutoff_time)


def split_last_days(dataset_name: str, day_count: int) -> Split:
    return Split(*cut_last_days([row for row in DATASETS[dataset_name].read_rows() if row.user is not None], day_count))


def split_last_item(dataset_name: str) -> Split:
    """Each user's last row is the test, and the row before it is recent."""
    dataset = next(dataset for dataset in AMAZON_DATASETS if dataset.name == dataset_name)
    rows = dataset.read_rows()
    attributes = json.loads(
        dataset.find_file(dataset.file_names[0].replace(".txt", "_item2attributes.json")).read_text()
    )
    # The files number items by first appearance, which reveals the order of a user's items.
    items = sorted({int(row.item) for row in rows})
    shuffled_ids = dict(zip(items, random.Random(0).sample(items, len(items)), strict=True))
    earlier, test = cut_last_days([row._replace(item=shuffled_ids[int(row.item)]) for row in rows], 0.5)
    train, recent = cut_last_days(earlier, 0.5)
    return Split(train, test, recent, {shuffled_ids[item]: attributes.get(str(item), []) for item in items})


def hold_out_items(split: Split, item_share: float) -> Split:
    """Removes all known rows of a random share of the items, and keeps only those items' test rows."""
    items = sorted(split.features or ())
    new_items = set(random.Random(0).sample(items, round(item_share * len(items))))
    train, recent = ([row for row in rows if row.item not in new_items] for rows in (split.train, split.recent))
    return Split(train, [row for row in split.test if row.item in new_items], recent, split.features)


def split_ml_100k_for_ranking() -> Split:
    """The split of Microsoft Recommenders' SAR figure: three quarters of each user's rows are training rows."""
    rows = [row._replace(time=None) for row in DATASETS["ml-100k"].read_rows()]
    draws = np.random.RandomState(42).rand(len(rows))
    rows_by_user: dict[int | None, list[Row]] = defaultdict(list)
    for index in draws.argsort():
        rows_by_user[rows[index].user].append(rows[index])
    split = Split([], [])
    for user_rows in rows_by_user.values():
        train_count = round(0.75 * len(user_rows))
        split.train.extend(user_rows[:train_count])
        split.test.extend(user_rows[train_count:])
    return split


def split_ml_100k_for_rating() -> Split:
    """GroupLens's split u1."""
    rows = list(DATASETS["ml-100k"].read_rows())
    return Split(rows[20_000:], rows[:20_000])


def split_gowalla() -> Split:
    """The split of the LightGCN paper."""
    train, validation, test = map(GOWALLA.read_file, GOWALLA.file_names)
    return Split(train + validation, test)
