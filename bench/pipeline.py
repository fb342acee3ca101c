"""The export-fit-import baselines: binary COPY out, a compiled and threaded fit, binary COPY into an indexed table."""

import math
import subprocess
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import similaripy
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix

from bench.checks import check_condition, check_matrix, check_scores
from bench.database import Database, Matrix
from bench.environment import Environment

THRESHOLD, K = 0.01, 10
EXPORT_STATEMENT = "COPY baseline.likes (id, user_id) TO STDOUT (FORMAT binary)"
FLOAT32_TOLERANCE = 1e-5

# A row of binary COPY is its field count, followed by each field's length and bytes.
COPY_HEADER, COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
LIKE_ROW = np.dtype(">i2, >i4, >i4, >i4, >i4")
PAIR_ROW = np.dtype(">i2, >i4, >i4, >i4, >i4, >i4, >f8")


def fit_similaripy(item_users: Any) -> Any:
    return similaripy.jaccard(item_users, k=K + 1, verbose=False)  # an item's first neighbour is itself


def fit_implicit(item_users: Any) -> Any:
    """implicit has no Jaccard. Cosine over likes counts the same shared users, and divides differently."""
    model = CosineRecommender(K=K + 1)
    with warnings.catch_warnings(action="ignore"):  # it warns of a conversion that it makes itself
        model.fit(item_users.T.tocsr(), show_progress=False)
    return model.similarity.tocoo()


def run_pipeline(environment: Environment, database: Database, fit: Callable[[Any], Any]) -> None:
    """Fills baseline.matrix from baseline.likes. psql does the export, being over ten times as fast as psycopg."""
    command = [f"{environment.server.bindir}/psql", "--no-psqlrc", "--command", EXPORT_STATEMENT, database.url]
    likes = np.frombuffer(subprocess.check_output(command)[len(COPY_HEADER) : -len(COPY_TRAILER)], LIKE_ROW)
    scores = fit(csr_matrix((np.ones(len(likes), np.float32), (likes["f2"], likes["f4"]))))
    mask = (scores.row != scores.col) & (scores.data > np.float32(THRESHOLD * (1 + 1e-6)))
    pairs = np.full(mask.sum(), np.array((3, 4, 0, 4, 0, 8, 0), PAIR_ROW))
    pairs["f2"], pairs["f4"], pairs["f6"] = scores.row[mask], scores.col[mask], scores.data[mask]
    with database.transaction():
        database.execute("TRUNCATE baseline.matrix")
        with database.cursor().copy("COPY baseline.matrix FROM STDIN (FORMAT binary)") as copy:
            copy.write(COPY_HEADER + pairs.tobytes() + COPY_TRAILER)


def fetch_matrices(database: Database) -> tuple[Matrix, Matrix]:
    """Returns pgrec's matrix and the baseline's, both keyed by the baseline's item indexes."""
    indexes = dict(database.execute("SELECT item_id, id FROM baseline.items").fetchall())
    matrix = {(indexes[u], indexes[v]): score for (u, v), score in database.fetch_matrix().items()}
    return matrix, database.fetch_matrix("baseline.matrix")


def check_similaripy(database: Database) -> None:
    """Checks that each item has the same top K scores, to single precision."""
    matrix, baseline_matrix = fetch_matrices(database)
    # An item that ties with K others for a score of 1 may be missing from its own K + 1 neighbours.
    top_pairs: Matrix = {}
    pair_counts: Counter[int] = Counter()
    for pair, score in sorted(baseline_matrix.items(), key=lambda entry: -entry[1]):
        pair_counts[pair[0]] += 1
        if pair_counts[pair[0]] <= K:
            top_pairs[pair] = score
    check_matrix(matrix, top_pairs, "similaripy", FLOAT32_TOLERANCE)


def check_implicit(database: Database) -> None:
    """Checks that implicit's cosine implies pgrec's intersection size, for the pairs that both keep."""
    matrix, cosines = fetch_matrices(database)
    like_counts = dict(database.execute("SELECT id, cardinality(like_user_ids) FROM baseline.items").fetchall())
    common_pairs = matrix.keys() & cosines.keys()
    check_condition(common_pairs, "implicit returned none of pgrec's pairs")
    for u, v in common_pairs:
        intersection_size = round(cosines[u, v] * math.sqrt(like_counts[u] * like_counts[v]))
        jaccard = intersection_size / (like_counts[u] + like_counts[v] - intersection_size)
        check_scores([matrix[u, v]], [jaccard], f"implicit, item indexes {u} and {v}")
