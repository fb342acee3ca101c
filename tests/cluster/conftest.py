"""A coordinator and two workers. In this directory `db` is the owner's connection to the coordinator."""

import secrets
from contextlib import ExitStack

import psycopg
import pytest
from psycopg import sql

from bench.cluster import Cluster, has_citus
from pgrec_sql.install import install

OWNER = "app_owner"


@pytest.fixture(scope="package")
def cluster(server):
    if not has_citus(server):
        pytest.skip("needs the Citus extension in this PostgreSQL")
    with Cluster.start(2, {"fsync": "off", "citus.shard_count": 4}) as cluster:
        cluster.execute_on_all_nodes(sql.SQL("CREATE ROLE {} LOGIN").format(sql.Identifier(OWNER)))
        yield cluster


@pytest.fixture
def db_name(cluster):
    """The name of a database that exists on every node, with neither Citus nor pgrec."""
    name = f"test_{secrets.token_hex(4)}"
    with cluster.create_database(name, OWNER):
        yield name


@pytest.fixture
def connect_to_node(db_name):
    """Opens an autocommit connection to the test's database on a node, by default as the superuser."""
    with ExitStack() as stack:

        def open_connection(node, user="postgres"):
            connection = psycopg.connect(node.url_for(db_name, user), autocommit=True)
            stack.callback(connection.close)
            return connection

        yield open_connection


@pytest.fixture
def owner_url(cluster, db_name):
    return cluster.coordinator.url_for(db_name, OWNER)


@pytest.fixture
def empty_db_url(cluster, db_name, owner_url):
    cluster.add_workers(db_name, *cluster.workers)
    return owner_url


@pytest.fixture
def db_url(empty_db_url):
    install(empty_db_url)
    return empty_db_url


@pytest.fixture
def admin(cluster, connect_to_node, db_url):
    return connect_to_node(cluster.coordinator)


@pytest.fixture
def single_node_db(server, new_database, engine_template):
    """A connection to a server without Citus, whose results are the expected ones."""
    with new_database(engine_template) as name, psycopg.connect(server.url_for(name, OWNER), autocommit=True) as db:
        yield db
