"""A connection to each engine that can run an exported script."""

import os
import secrets
from dataclasses import dataclass

import psycopg
import pytest
from export.helpers import export_script, read_matrix
from psycopg import sql

from bench.cluster import Cluster, has_citus


@dataclass
class Warehouse:
    engine: str
    db: psycopg.Connection

    def run_export(self, **options):
        """Runs the script for these options on table `ratings`, and returns the matrix."""
        self.db.execute(export_script(dialect="greenplum" if self.engine == "greenplum" else "postgres", **options))
        return read_matrix(self.db)

    def distribute_source(self):
        """Shards `ratings` by row id, so that each user's rows are on several nodes. Greenplum does so by default."""
        if self.engine == "citus":
            self.db.execute("SELECT create_distributed_table('ratings', 'id', shard_count => 4)")


@pytest.fixture(scope="package")
def postgres_url(server, new_database):
    with new_database() as name:
        yield server.url_for(name)


@pytest.fixture(scope="package")
def citus_url(server):
    if not has_citus(server):
        pytest.skip("needs the Citus extension in this PostgreSQL")
    with Cluster.start(2, {"fsync": "off"}) as cluster:
        cluster.add_workers("postgres", *cluster.workers)
        yield cluster.coordinator.url


@pytest.fixture(scope="package")
def greenplum_url():
    return os.environ.get("PGREC_GREENPLUM_URL") or pytest.skip(
        "needs PGREC_GREENPLUM_URL, the URL of a Greenplum or Apache Cloudberry database"
    )


@pytest.fixture(params=["postgres", "citus", "greenplum"])
def warehouse(request):
    """A Warehouse whose search_path is a new schema, which is dropped after the test."""
    schema = sql.Identifier(f"pgrec_test_{secrets.token_hex(4)}")
    with psycopg.connect(request.getfixturevalue(f"{request.param}_url"), autocommit=True) as db:
        db.execute(sql.SQL("CREATE SCHEMA {0}; SET search_path = {0}").format(schema))
        yield Warehouse(request.param, db)
        db.rollback()
        db.execute(sql.SQL("DROP SCHEMA {} CASCADE").format(schema))
