"""attach, and COPY into an attached table, against release 0.1 and COPY into the same table with no model."""

import math
from collections.abc import Iterator
from functools import partial

from bench.checks import verify_model
from bench.database import Database
from bench.environment import Environment
from bench.releases import MIN_SPEEDUP, Release
from bench.report import Figure
from bench.timing import measure_seconds, run_interleaved

DATASET_NAMES = ["ml-1m", "gowalla"]
COLUMNS = "user_id, item_id, rating, created_at"


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    def measure_attach(release: Release) -> float:
        with environment.open_database(dataset_name, release) as database:
            return measure_seconds(database.attach_model)

    measurements = {release: partial(measure_attach, release) for release in Release}
    rounds = run_interleaved(environment.options.rounds, measurements, max_seconds=math.inf)
    attach_seconds, previous_attach_seconds = rounds.get_median_pair(Release.CURRENT, Release.V0_1)

    copy_seconds, backlogs = {}, {}
    for release in Release:
        with environment.open_database(dataset_name, release) as database:
            with database.cursor().copy(f"COPY ratings ({COLUMNS}) TO STDOUT") as copy:
                data = b"".join(copy)
            database.execute("CREATE TABLE attached (LIKE ratings INCLUDING ALL)")
            database.attach_model()
            verify_model(database)
            database.attach_model("attached", schema="copied")
            copy_seconds[release] = _measure_copy(database, "attached", data)
            backlogs[release] = database.get_backlog("copied")
            if release is Release.CURRENT:
                verify_model(database, "copied")
                database.execute("CREATE TABLE bare (LIKE ratings INCLUDING ALL)")
                bare_seconds = _measure_copy(database, "bare", data)
            # The commit applies a bounded part of a bulk write, so the comparison includes the remainder.
            copy_seconds[release] += measure_seconds(database.execute, "SELECT copied.refresh_matrix()")

    attach = Figure("attach", attach_seconds, "s")
    yield attach.compare_speed(Release.V0_1, previous_attach_seconds, 2, 4)
    yield attach.compare_cost("bare COPY", bare_seconds, 5, 2)
    note = f"backlog before the refresh: {backlogs[Release.CURRENT]:,}"
    copy_figure = Figure("COPY into an attached table, and refresh", copy_seconds[Release.CURRENT], "s", note)
    yield copy_figure.compare_speed(Release.V0_1, copy_seconds[Release.V0_1], MIN_SPEEDUP)
    yield copy_figure.compare_cost("bare COPY", bare_seconds, 5, 2)


def _measure_copy(database: Database, table: str, data: bytes) -> float:
    def copy_data() -> None:
        with database.cursor().copy(f"COPY {table} ({COLUMNS}) FROM STDIN") as copy:
            copy.write(data)

    database.execute("CHECKPOINT")
    return measure_seconds(copy_data)
