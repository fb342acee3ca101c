"""Additional connections and roles for a test's own database."""

import secrets
from contextlib import ExitStack

import psycopg
import pytest
from harness import create_model
from psycopg import sql
from psycopg.conninfo import make_conninfo
from samples import TINY


@pytest.fixture
def connect(db_url):
    """Opens autocommit connections. They have a lock_timeout, so that a blocked test fails instead of hanging."""
    with ExitStack() as stack:

        def open_connection(url=db_url, **overrides):
            db = psycopg.connect(make_conninfo(url, options="-c lock_timeout=5s", **overrides), autocommit=True)
            stack.callback(db.close)
            return db

        yield open_connection


@pytest.fixture
def new_role(admin, connect):
    """Creates a role with no privileges, whose name needs quoting, and returns its connection."""

    def create_role():
        name, password = f"Role {secrets.token_hex(4)}", secrets.token_hex()
        admin.execute(sql.SQL("CREATE ROLE {} LOGIN PASSWORD {}").format(sql.Identifier(name), password))
        return connect(user=name, password=password)

    return create_role


@pytest.fixture
def tiny(db):
    """A model of the TINY ratings, with default settings."""
    return create_model(db, TINY)
