"""The temporary server, which gives each measurement a new database copied from a cached template."""

import uuid
import zlib
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from bench.database import Database
from bench.datasets import DATASETS, Row
from bench.releases import Release, install_release
from bench.usage import Usage, monitor_usage
from pgrec_sql.server import Server

SERVER_SETTINGS = {"log_line_prefix": "%m [%p] %d "}  # the soak counts log lines by database
EMPTY_TEMPLATE = "template0"
# Values for `after_attach`.
BUILD_MATRIX = ("SELECT rebuild_matrix()",)
BUILD_MATRIX_AND_TRAIN = (*BUILD_MATRIX, "SELECT train_ranker()")


class Environment:
    """Each `open_` method yields a connection to a new database, and drops that database on exit."""

    def __init__(self, server: Server, options: Namespace) -> None:
        self.server, self.options = server, options
        self.step_usages: dict[str, Usage] = {}  # by model template: the cost of its last step

    def scale_loops(self, factor: float) -> Environment:
        """Returns the same environment with option `seconds` multiplied by `factor`."""
        return Environment(self.server, Namespace(**vars(self.options) | {"seconds": factor * self.options.seconds}))

    def get_training_steps(self) -> tuple[str, ...]:
        return BUILD_MATRIX if self.options.no_training else BUILD_MATRIX_AND_TRAIN

    @contextmanager
    def open_database(
        self, dataset_name: str, release: Release = Release.CURRENT, rows: Iterable[Row] | None = None
    ) -> Iterator[Database]:
        """`release` is installed, table `ratings` holds `rows` (by default the whole dataset), and has no model."""
        template = self._get_dataset_template(dataset_name) if rows is None else EMPTY_TEMPLATE
        with self._open_copy(template, DATASETS[dataset_name].has_ratings) as database:
            if rows is not None:
                database.load_dataset(dataset_name, rows)
            install_release(database.url, release)
            yield database

    def open_model(
        self, dataset_name: str, release: Release = Release.CURRENT, **arguments: Any
    ) -> AbstractContextManager[Database]:
        """As `open_database`, with a model. `arguments` are those of `get_model_template`."""
        template = self.get_model_template(dataset_name, release, **arguments)
        return self._open_copy(template, DATASETS[dataset_name].has_ratings)

    @contextmanager
    def open_both_releases(self, dataset_name: str, **arguments: Any) -> Iterator[tuple[Database, Database]]:
        """Calls `open_model` with the same `arguments` for the current release and for release 0.1."""
        with (
            self.open_model(dataset_name, Release.CURRENT, **arguments) as current,
            self.open_model(dataset_name, Release.V0_1, **arguments) as previous,
        ):
            yield current, previous

    def get_model_template(
        self,
        dataset_name: str,
        release: Release,
        before_attach: str = "",
        after_attach: tuple[str, ...] = (),
        **settings: Any,
    ) -> str:
        """Runs the SQL `before_attach`, attach with `settings`, and each of `after_attach`, caching each step."""
        arguments = repr((before_attach, after_attach, sorted(settings.items())))
        name = f"{release} {dataset_name} {zlib.crc32(arguments.encode()):08x}"

        def run_last_step(database: Database) -> None:
            if after_attach:
                run_step: Callable[[], object] = partial(database.execute, after_attach[-1])
            else:
                install_release(database.url, release)
                database.execute(before_attach)
                run_step = partial(database.attach_model, **settings)
            with monitor_usage(self.server) as self.step_usages[name]:
                run_step()
            database.vacuum_and_checkpoint()

        if after_attach:
            parent = self.get_model_template(dataset_name, release, before_attach, after_attach[:-1], **settings)
        else:
            parent = self._get_dataset_template(dataset_name)
        self._ensure_template(name, parent, DATASETS[dataset_name].has_ratings, run_last_step)
        return name

    def _get_dataset_template(self, dataset_name: str) -> str:
        self._ensure_template(dataset_name, EMPTY_TEMPLATE, False, lambda database: database.load_dataset(dataset_name))
        return dataset_name

    def _ensure_template(self, name: str, parent: str, has_ratings: bool, populate: Callable[[Database], None]) -> None:
        """Renames the database only after `populate` succeeds, so that a failure leaves no partial template."""
        if not self._execute("SELECT FROM pg_database WHERE datname = %s", [name]):
            with self._open_copy(parent, has_ratings) as database:
                populate(database)
                temporary_name = database.info.dbname
                database.close()
                self._execute(f'ALTER DATABASE {temporary_name} RENAME TO "{name}"')

    @contextmanager
    def _open_copy(self, template: str, has_ratings: bool) -> Iterator[Database]:
        name = f"bench_{uuid.uuid4().hex}"
        self._execute(f'CREATE DATABASE {name} TEMPLATE "{template}" STRATEGY file_copy')
        try:
            with Database.open(self.server.url_for(name), has_ratings) as database:
                yield database
        finally:
            self._execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    def _execute(self, statement: str, parameters: Any = None) -> int:
        """Runs a statement in the maintenance database, and returns its row count."""
        with Database.open(self.server.url) as database:
            return database.execute(statement, parameters).rowcount
