"""A temporary PostgreSQL server, for the demo, the tests and the benchmarks."""

import os
import shutil
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Self
from urllib.parse import quote

from pgrec_sql import binaries
from pgrec_sql.errors import PgrecError


class Server:
    """A context manager that starts a server on entry, and stops it and deletes its files on exit.

    It uses trust authentication on 127.0.0.1. If the setting `listen_addresses` is empty, it listens only on
    a Unix socket in its private directory. With `standby_of`, it is a streaming replica of that server.
    """

    def __init__(self, settings: Mapping[str, object] | None = None, standby_of: Server | None = None) -> None:
        self._binaries = binaries.find_binaries()
        self._primary = standby_of
        self.bindir = self._binaries.bindir
        self.port = find_free_port()
        self.settings = {"listen_addresses": "127.0.0.1", **(settings or {})}

    def __enter__(self) -> Self:
        self.directory = binaries.create_private_directory()
        self.datadir = self.directory / "data"
        self.log = self.directory / "server.log"
        try:
            self._create_data_directory()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if (self.datadir / "postmaster.pid").exists():
                self.stop("immediate")
        finally:
            shutil.rmtree(self.directory)

    @property
    def host(self) -> str:
        return "127.0.0.1" if self.settings["listen_addresses"] else str(self.directory)

    @property
    def url(self) -> str:
        """The superuser's URL."""
        return self.url_for("postgres")

    def url_for(self, database: str, user: str = "postgres") -> str:
        user, host, database = (quote(part, safe="") for part in (user, self.host, database))
        return f"postgresql://{user}@{host}:{self.port}/{database}"

    def start(self) -> None:
        """Starts with the current `settings`, and waits until connections are accepted."""
        settings = {**self.settings, "port": self.port, "unix_socket_directories": self.directory}
        quoted = {name: str(value).replace("'", "''") for name, value in settings.items()}
        settings_file = self.datadir / "pgrec.conf"
        settings_file.write_text("".join(f"{name} = '{value}'\n" for name, value in quoted.items()))
        settings_file.chmod(0o644)
        try:
            self.run("pg_ctl", "start", "--wait", "--timeout=300", "--pgdata", self.datadir, "--log", self.log)
        except PgrecError as error:
            log_tail = self.log.read_text().splitlines()[-3:] if self.log.exists() else [error.message]
            raise PgrecError(f"PostgreSQL did not start: {' '.join(log_tail)}") from None

    def stop(self, mode: str = "fast") -> None:
        """Stops in one of pg_ctl's modes; `immediate` simulates a crash."""
        self.run("pg_ctl", "stop", "--wait", "--mode", mode, "--pgdata", self.datadir)

    def run(self, program: str, *arguments: str | Path) -> None:
        """Runs one of the server's programs as the user who owns its files."""
        self._binaries.run(program, *arguments, cwd=self.directory)

    def _create_data_directory(self) -> None:
        if self._primary:
            options = ("--write-recovery-conf", "--checkpoint=fast", "--dbname", self._primary.url)
            self.run("pg_basebackup", *options, "--no-sync", "--pgdata", self.datadir)
            return
        options = ("--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale")
        self.run("initdb", *options, "--no-sync", "--pgdata", self.datadir)
        with (self.datadir / "postgresql.conf").open("a") as configuration:
            configuration.write("include 'pgrec.conf'\n")


def find_free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def clear_connection_variables() -> None:
    """Unsets DATABASE_URL and libpq's variables, so that they do not affect connections to a temporary server."""
    for name in list(os.environ):
        if name == "DATABASE_URL" or (name.startswith("PG") and not name.startswith("PGREC_")):
            del os.environ[name]
