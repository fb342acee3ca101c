"""Sample rows and helpers for running `pgrec export`."""

import random
from datetime import UTC, datetime

from click.testing import CliRunner
from samples import generate_ratings

from pgrec_sql.export import command

LIKE_RULES = ["above_mean", "at_least", "votes", "all"]
DEFAULT_OPTIONS = {
    "dialect": "postgres",
    "source": "ratings",
    "user_column": "user_id",
    "item_column": "item_id",
    "target": "exported",
}


def invoke_export(**options):
    """Runs the command. An option whose value is True is passed as a flag."""
    arguments = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in (DEFAULT_OPTIONS | options).items()
    ]
    return CliRunner().invoke(command, arguments)


def export_script(**options):
    result = invoke_export(**options)
    assert result.exit_code == 0, result.output
    return result.stdout


def read_matrix(db, relation="exported"):
    return sorted(db.execute(f"TABLE {relation}"), key=lambda row: (*row[:-2], -row[-1], row[-2]))


def add_edge_cases(rows):
    """Adds times, repeated pairs, and NULL or non-finite values to (user, item, rating) rows."""
    rng = random.Random(0)
    times = [None, datetime(2024, 5, 1, tzinfo=UTC), datetime(2024, 6, 1, tzinfo=UTC)]
    ratings = [-1, 0, 1, 2.5, 5, None, float("nan"), float("inf"), float("-inf")]
    repeats = [(user, item, rng.choice(ratings)) for user, item, _ in rng.choices(rows, k=len(rows))]
    unrated = [(user, 1, None) for user in range(1, 20)]
    null_keys = [(None, 1, 5), (None, 2, 5), (1, None, 5)]
    return [(*row, rng.choice(times)) for row in [*rows, *repeats, *unrated, *null_keys]]


EDGE_CASE_ROWS = add_edge_cases(generate_ratings(users=80, items=40, max_per_user=16))
