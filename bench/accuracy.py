"""Scores recommended lists against a split's test rows."""

import math
import random
from collections.abc import Callable
from statistics import fmean
from typing import Any, NamedTuple

from bench.splits import Split, group_items_by_user

type Lists = dict[Any, list[Any]]  # by user


def compute_ndcg(items: list[Any], relevant_items: set[Any], k: int) -> float:
    gain = sum(1 / math.log2(index + 2) for index, item in enumerate(items[:k]) if item in relevant_items)
    return gain / sum(1 / math.log2(index + 2) for index in range(min(k, len(relevant_items))))


def compute_recall(items: list[Any], relevant_items: set[Any], k: int) -> float:
    return len(relevant_items.intersection(items[:k])) / len(relevant_items)


class Metric(NamedTuple):
    name: str
    compute: Callable[[list[Any], set[Any], int], float]
    k: int


NDCG_AT_10 = Metric("nDCG@10", compute_ndcg, 10)
RECALL_AT_10 = Metric("Recall@10", compute_recall, 10)
RECALL_AT_20 = Metric("Recall@20", compute_recall, 20)


class Accuracy(NamedTuple):
    score: float
    coverage: float  # distinct items in all lists / known items


class Task:
    """Predicting the test items of at most `max_users` users who have a known row. Seen items need `include_seen`."""

    def __init__(self, split: Split, metric: Metric, include_seen: bool, max_users: int | None) -> None:
        self.metric, self.include_seen = metric, include_seen
        self.seen_items = group_items_by_user(split.list_known_rows())
        self.item_count = len(set().union(*self.seen_items.values()))
        self.relevant_items = {
            user: items - self.get_excluded_items(user)
            for user, items in group_items_by_user(split.test).items()
            if user in self.seen_items
        }
        users = sorted(user for user, items in self.relevant_items.items() if items)
        self.users = random.Random(0).sample(users, min(max_users or len(users), len(users)))

    def get_excluded_items(self, user: Any) -> set[Any]:
        return set() if self.include_seen else self.seen_items[user]

    def score_lists(self, lists: Lists) -> Accuracy:
        scores = [self.metric.compute(lists[user], self.relevant_items[user], self.metric.k) for user in self.users]
        return Accuracy(fmean(scores), len(set().union(*lists.values())) / self.item_count)
