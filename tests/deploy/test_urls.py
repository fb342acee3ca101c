"""Each framework's DATABASE_URL connects as it is, and keeps its TLS requirements."""

import os
import shutil

import pytest
from deploy.commands import MODEL, NEIGHBOURS, run_command, run_pgrec, run_query
from harness import fetch_value
from psycopg.conninfo import conninfo_to_dict

from pgrec_sql import database
from pgrec_sql.errors import PgrecError
from pgrec_sql.server import Server
from pgrec_sql.urls import parse_url


def format_url(template, server):
    return template.format(address=f"{server.host}:{server.port}", port=server.port)


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://postgres@{address}/postgres?schema=public&pgbouncer=true&connection_limit=1&connect_timeout=5",
        "postgres://postgres@{address}/postgres?pool=5&encoding=unicode&prepared_statements=false",
        "postgis://postgres@{address}/postgres",
        "postgresql+asyncpg://postgres@{address}/postgres?ssl=disable&prepared_statement_cache_size=0",
        "jdbc:postgresql://{address}/postgres?user=postgres&password=a%26b&ApplicationName=shop&ssl=false",
        "jdbc:postgresql://{address}/postgres?user=postgres&targetServerType=primary&reWriteBatchedInserts=true",
        "postgresql:///postgres?host=127.0.0.1&port={port}&user=postgres&options=-c%20work_mem%3D5MB",
        "host=127.0.0.1 port={port} user=postgres",
    ],
)
def test_framework_url_connects(server, template):
    with database.connect(format_url(template, server)) as connection:
        assert fetch_value(connection, "SELECT current_user || '@' || current_database()") == "postgres@postgres"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("jdbc:postgresql:shop", {"host": "localhost", "dbname": "shop"}),
        ("jdbc:postgresql:/", {"host": "localhost"}),
        ("jdbc:postgresql://db/?password=a+b%2B", {"host": "db", "password": "a b+"}),
        ("postgres://db?password=a+b", {"host": "db", "password": "a+b"}),
        ("postgres://me:a?b@db?pool=5", {"host": "db", "user": "me", "password": "a?b"}),
        (
            "postgres://db?sslcert=me.crt&sslkey=me.key&schema=x",
            {"host": "db", "sslcert": "me.crt", "sslkey": "me.key"},
        ),
        ("postgres://db?sslmode=disable&ssl=verify-ca", {"host": "db", "sslmode": "verify-ca"}),
    ],
)
def test_url_is_translated_to_libpq_parameters(url, expected):
    assert conninfo_to_dict(parse_url(url).conninfo) == expected


@pytest.mark.parametrize("parameter", ["schema=Shop", "currentSchema=%22Shop%22,public"])
def test_schema_parameter_is_where_the_source_is_looked_up(app_url, parameter):
    run_query(app_url, 'CREATE SCHEMA "Shop"; ALTER TABLE ratings SET SCHEMA "Shop"')
    run_pgrec("install", *MODEL, DATABASE_URL=f"{app_url}?{parameter}")
    assert run_query(app_url, "SELECT * FROM recommend_live(1)") == NEIGHBOURS


@pytest.mark.parametrize("name", ["sslmod", "sslidentity", "sslfactory", "ssl", "sslmode"])
def test_unusable_parameter_is_named_without_its_value(name):
    with pytest.raises(PgrecError, match=name) as caught:
        parse_url(f"postgres://me:sesame@db/shop?{name}=sesame")
    assert "sesame" not in caught.value.message


@pytest.mark.parametrize(
    "template",
    [
        "postgresql+asyncpg://postgres@{address}/postgres?ssl=require",
        "postgresql://postgres@{address}/postgres?ssl=true",
        "postgresql://postgres@{address}/postgres?schema=public&sslmode=require&sslaccept=accept_invalid_certs",
        "postgresql://postgres@{address}/postgres?sslaccept=strict",
        "jdbc:postgresql://{address}/postgres?user=postgres&ssl",
    ],
)
def test_url_that_requires_tls_refuses_server_without_it(server, template):
    with pytest.raises(PgrecError, match="does not support SSL"), database.connect(format_url(template, server)):
        pass


@pytest.fixture(scope="module")
def tls_server():
    """A server with a self-signed certificate for 127.0.0.1, which is in its data directory as server.crt."""
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl program")
    with Server() as server:
        key, certificate = server.datadir / "server.key", server.datadir / "server.crt"
        subject = ("-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1")
        run_command("openssl", "req", "-x509", "-nodes", *subject, "-keyout", key, "-out", certificate)
        for file in (key, certificate):
            os.chown(file, server.datadir.stat().st_uid, -1)
        server.stop()
        server.settings["ssl"] = "on"
        server.start()
        yield server


@pytest.mark.parametrize(
    ("template", "trust_parameter"),
    [
        ("postgresql://postgres@{address}/postgres?sslmode=require&sslaccept=strict", "sslcert={certificate}"),
        ("postgresql+asyncpg://postgres@{address}/postgres?ssl=verify-full", "sslrootcert={certificate}"),
        ("jdbc:postgresql://{address}/postgres?user=postgres&ssl=true", "sslrootcert={certificate}"),
        (
            "jdbc:postgresql://{address}/postgres?user=postgres&ssl=true",
            "sslfactory=org.postgresql.ssl.NonValidatingFactory",
        ),
    ],
)
def test_url_that_requires_verification_refuses_untrusted_certificate(tls_server, template, trust_parameter):
    url = format_url(template, tls_server)
    with pytest.raises(PgrecError, match="certificate"), database.connect(url):
        pass
    with database.connect(f"{url}&{trust_parameter.format(certificate=tls_server.datadir / 'server.crt')}") as db:
        assert fetch_value(db, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
