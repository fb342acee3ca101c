"""A temporary Citus cluster on loopback, for the tests and the benchmark."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import psycopg
from psycopg import sql

from pgrec_sql.server import Server


def has_citus(server: Server) -> bool:
    with psycopg.connect(server.url) as connection:
        return bool(connection.execute("SELECT FROM pg_available_extensions WHERE name = 'citus'").rowcount)


class Cluster:
    def __init__(self, coordinator: Server, *workers: Server) -> None:
        self.coordinator, self.workers, self.nodes = coordinator, workers, (coordinator, *workers)

    @classmethod
    @contextmanager
    def start(cls, worker_count: int, settings: Mapping[str, object]) -> Iterator[Cluster]:
        with ExitStack() as stack:
            citus_settings = {"shared_preload_libraries": "citus", **settings}
            yield cls(*(stack.enter_context(Server(citus_settings)) for _ in range(1 + worker_count)))

    @contextmanager
    def create_database(self, name: str, owner: str = "postgres") -> Iterator[str]:
        """Creates an empty database on every node, with no workers added. Yields the owner's coordinator URL."""
        self.execute_on_all_nodes(
            sql.SQL("CREATE DATABASE {} OWNER {}").format(sql.Identifier(name), sql.Identifier(owner))
        )
        try:
            yield self.coordinator.url_for(name, owner)
        finally:
            self.execute_on_all_nodes(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(sql.Identifier(name)))

    def add_workers(self, database: str, *workers: Server) -> None:
        """Registers `workers` for `database`, and creates the Citus extension in it if necessary."""
        self.execute_on_all_nodes(sql.SQL("CREATE EXTENSION IF NOT EXISTS citus").format(), database)
        with psycopg.connect(self.coordinator.url_for(database), autocommit=True) as connection:
            connection.execute(
                "SELECT citus_set_coordinator_host(%s, %s)", [self.coordinator.host, self.coordinator.port]
            )
            for worker in workers:
                connection.execute("SELECT citus_add_node(%s, %s)", [worker.host, worker.port])
            # Propagates the owner role, which predates the extension. Only a superuser may do so.
            for (owner,) in connection.execute(
                "SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = %s", [database]
            ):
                connection.execute(
                    sql.SQL("ALTER DATABASE {} OWNER TO {}").format(*map(sql.Identifier, (database, owner)))
                )

    def execute_on_all_nodes(self, statement: sql.Composed, database: str = "postgres") -> None:
        for node in self.nodes:
            with psycopg.connect(node.url_for(database), autocommit=True) as connection:
                connection.execute(statement)
