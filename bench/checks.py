"""Result checks. A time is reported only if pgrec and its baseline return the same result."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from bench.database import Database, Matrix

VERIFY_SAMPLE_SIZE = 200


class ResultMismatchError(Exception):
    pass


def check_condition(condition: object, message: str) -> None:
    if not condition:
        raise ResultMismatchError(message)


def check_scores(actual: Sequence[float], expected: Sequence[float], label: str, tolerance: float = 1e-9) -> None:
    """Compares scores only, for a baseline whose rounding or tie-breaking may select other items."""
    is_equal = len(actual) == len(expected) and all(
        math.isclose(a, b, rel_tol=tolerance) for a, b in zip(actual, expected, strict=True)
    )
    check_condition(is_equal, f"{label}: expected scores {expected}, got {actual}")


def check_list(actual: Sequence[Any], expected: Sequence[Any], label: str) -> None:
    """Compares two lists of (id, score) rows."""
    has_same_ids = [row[0] for row in actual] == [row[0] for row in expected]
    check_condition(has_same_ids, f"{label}: expected {expected}, got {actual}")
    check_scores([row[1] for row in actual], [row[1] for row in expected], label)


def check_query(database: Database, reference: Database, query: str, parameters: Sequence[Any]) -> None:
    """Checks that `query` returns the same (id, score) rows in both databases, for each element of `parameters`."""
    for values in parameters:
        actual, expected = (connection.execute(query, values).fetchall() for connection in (database, reference))
        check_list(actual, expected, f"{query} with {values}")


def check_matrix(actual: Matrix, expected: Matrix, label: str, tolerance: float = 1e-9) -> None:
    """Compares each item's scores. Rounding may select other neighbours among those that tie."""
    actual_scores, expected_scores = _group_scores_by_item(actual), _group_scores_by_item(expected)
    for item in {*actual_scores, *expected_scores}:
        check_scores(actual_scores[item], expected_scores[item], f"{label}, item {item}", tolerance)


def verify_model(database: Database, schema: str = "public") -> None:
    query = "SELECT * FROM pgrec.verify(sample => %s, schema => %s)"
    problems = database.execute(query, [VERIFY_SAMPLE_SIZE, schema]).fetchall()
    check_condition(not problems, f"pgrec.verify returned {problems[:5]}")


def _group_scores_by_item(matrix: Matrix) -> dict[Any, list[float]]:
    scores = defaultdict(list)
    for (item, _), score in sorted(matrix.items(), key=lambda entry: -entry[1]):
        scores[item].append(score)
    return scores
