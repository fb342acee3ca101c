"""One real server for the session, and a fresh database for each test."""

import itertools
from contextlib import contextmanager

import psycopg
import pytest
from psycopg import sql
from pytest_postgresql.janitor import DatabaseJanitor

from pgrec_sql.install import install
from pgrec_sql.server import Server, clear_connection_variables

pytest_plugins = ["harness", "tests.fixtures"]

OWNER = "app_owner"
database_numbers = itertools.count()


def pytest_configure():
    clear_connection_variables()


@pytest.fixture(scope="session")
def server():
    """pytest-postgresql's own process fixture cannot start a server as root, so its janitor uses this one."""
    with Server(settings={"fsync": "off", "full_page_writes": "off", "wal_level": "logical"}) as server:
        with psycopg.connect(server.url, autocommit=True) as superuser:
            superuser.execute(f"CREATE ROLE {OWNER} LOGIN")
        yield server


@pytest.fixture(scope="session")
def new_database(server):
    """`with new_database(template) as name` creates a database whose owner is not a superuser."""

    @contextmanager
    def create_database(template=None):
        name = f"test_{next(database_numbers)}"
        janitor = DatabaseJanitor(
            user="postgres", host=server.host, port=server.port, dbname=name, template_dbname=template
        )
        with janitor:
            with janitor.cursor() as cursor:
                cursor.execute(sql.SQL("ALTER DATABASE {} OWNER TO {}").format(*map(sql.Identifier, (name, OWNER))))
            yield name

    return create_database


@pytest.fixture(scope="session")
def engine_template(server, new_database):
    with new_database() as name:
        install(server.url_for(name, OWNER))
        yield name


@pytest.fixture
def empty_db_url(server, new_database):
    with new_database() as name:
        yield server.url_for(name, OWNER)


@pytest.fixture
def db_name(new_database, engine_template):
    with new_database(engine_template) as name:
        yield name


@pytest.fixture
def db_url(server, db_name):
    return server.url_for(db_name, OWNER)


@pytest.fixture
def db(db_url):
    """The owner's connection to a database with the engine installed."""
    with psycopg.connect(db_url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def admin(server, db_name):
    """A superuser's connection to the same database."""
    with psycopg.connect(server.url_for(db_name), autocommit=True) as connection:
        yield connection
