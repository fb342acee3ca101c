"""The baselines of the quality command that run in Python: EASE and implicit's ALS. Neither is tuned."""

from collections.abc import Callable
from itertools import batched
from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.linalg import inv
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from bench.accuracy import Lists, Task
from bench.datasets import Row
from bench.splits import Split, group_items_by_user

EASE_PENALTY = 250
MAX_EASE_ITEMS = 13_000  # EASE inverts a dense matrix of items by items
ALS_SETTINGS = {"factors": 64, "regularization": 10, "alpha": 10, "iterations": 15, "random_state": 0}
USERS_PER_BATCH = 1000

type Scorer = Callable[[Any], Any]  # from a sparse matrix of users by items to a dense one of scores


def fit_ease(interactions: Any) -> Scorer:
    gram = (interactions.T @ interactions).toarray()
    gram[np.diag_indices_from(gram)] += EASE_PENALTY
    weights = inv(gram, overwrite_a=True, assume_a="pos")
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return lambda histories: histories @ weights


def fit_als(interactions: Any) -> Scorer:
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(**ALS_SETTINGS)
        model.fit(interactions, show_progress=False)
    return lambda histories: model.recalculate_user(np.arange(histories.shape[0]), histories) @ model.item_factors.T


class MatrixRanker:
    """Fits on the training rows, and scores each user from all their known rows."""

    def __init__(self, split: Split, fit: Callable[[Any], Scorer]) -> None:
        self.items = list_items(split.train)
        self.item_indexes = {item: index for index, item in enumerate(self.items)}
        self.score_histories = fit(self._build_matrix(list(group_items_by_user(split.train).values())))

    def recommend_lists(self, task: Task) -> Lists:
        lists = {}
        for users in batched(task.users, USERS_PER_BATCH, strict=False):
            histories = self._build_matrix([task.seen_items[user] for user in users])
            scores = self.score_histories(histories)
            if not task.include_seen:
                scores[histories.nonzero()] = -np.inf
            for user, user_scores in zip(users, scores, strict=True):
                best = np.argpartition(-user_scores, task.metric.k)[: task.metric.k]
                lists[user] = [self.items[index] for index in best[np.argsort(-user_scores[best])]]
        return lists

    def _build_matrix(self, item_sets: list[set[Any]]) -> Any:
        rows = [sorted(self.item_indexes[item] for item in items if item in self.item_indexes) for items in item_sets]
        columns = [index for row in rows for index in row]
        row_starts = np.cumsum([0, *map(len, rows)])
        return csr_matrix((np.ones(len(columns), np.float32), columns, row_starts), (len(rows), len(self.items)))


def list_items(rows: list[Row]) -> list[Any]:
    return sorted({row.item for row in rows})
