"""Compatibility with PgBouncer, pg_cron, safeupdate, and the application's own arrays."""

import os
import re
import shutil
import subprocess

import psycopg
import pytest
from deploy.commands import ROOT
from harness import copy_rows, create_model, fetch_column, fetch_value, run_lifecycle_scenario, wait_until
from samples import TINY

from pgrec_sql.install import install
from pgrec_sql.server import Server, find_free_port


@pytest.fixture
def pooled_url(db, server, tmp_path):
    """The test's database through PgBouncer in transaction mode, with round-robin server connections."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("PgBouncer is not installed")
    port, settings = find_free_port(), tmp_path / "pgbouncer.ini"
    settings.write_text(f"""[databases]
pooled = host={server.host} port={server.port} dbname={db.info.dbname} user={db.info.user} application_name=pooled
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
""")
    as_user = ["--user=nobody"] if os.geteuid() == 0 else []
    with subprocess.Popen([program, *as_user, settings], stderr=subprocess.PIPE, text=True) as pgbouncer:
        try:
            assert any("process up" in line for line in pgbouncer.stderr)
            yield f"postgresql://anyone@127.0.0.1:{port}/pooled"
        finally:
            pgbouncer.kill()


def test_no_session_state_remains_behind_pgbouncer(db, pooled_url):
    state = """SELECT name || '=' || setting FROM pg_settings WHERE source = 'session'
               UNION ALL SELECT 'a session lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
               UNION ALL SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()
               UNION ALL SELECT statement FROM pg_prepared_statements"""
    with (
        psycopg.connect(pooled_url, autocommit=True, prepare_threshold=None) as first,
        psycopg.connect(pooled_url, autocommit=True, prepare_threshold=None) as second,
    ):

        def read_session_states():
            with first.transaction(), second.transaction():
                return {
                    fetch_value(client, "SELECT pg_backend_pid()"): fetch_column(client, state)
                    for client in (first, second)
                }

        before = read_session_states()
        assert fetch_value(first, "SELECT pg_backend_pid()") != fetch_value(first, "SELECT pg_backend_pid()")
        run_lifecycle_scenario(create_model(first, TINY))
        assert read_session_states() == before


def test_pg_cron_keeps_a_deferred_model_current(db, connect):
    if not fetch_value(db, "SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_cron'"):
        pytest.skip("pg_cron is not installed")
    manual = (ROOT / "docs/operations.md").read_text(encoding="utf-8")
    create_extension, schedule = re.search(r"^(CREATE EXTENSION pg_cron;)\n(.*)$", manual, re.MULTILINE).groups()
    with Server(settings={"shared_preload_libraries": "pg_cron", "cron.use_background_workers": "on"}) as server:
        install(server.url)
        db = connect(server.url)
        model = create_model(db, TINY, freshness="deferred")
        model.rebuild_matrix()
        copy_rows(db, [(1, "D", 5)])
        db.execute(create_extension)
        db.execute(schedule)
        db.execute("SELECT cron.alter_job(jobid, schedule => '@reboot') FROM cron.job")  # avoids waiting a minute
        db.execute("ALTER SYSTEM SET default_transaction_isolation = serializable")
        server.stop()
        server.start()
        model = model.with_connection(connect(server.url))
        wait_until(lambda: fetch_column(model.db, "SELECT status FROM cron.job_run_details") == ["succeeded"])
        model.assert_exact()
        model.assert_matrix()


def test_lifecycle_with_safeupdate_loaded(db, admin):
    try:
        admin.execute("LOAD 'safeupdate'")
    except psycopg.errors.UndefinedFile:
        pytest.skip("safeupdate is not installed")
    admin.execute(f"SET ROLE {db.info.user}")
    model = create_model(admin, TINY)
    with pytest.raises(psycopg.errors.CardinalityViolation):
        admin.execute("DELETE FROM ratings")
    run_lifecycle_scenario(model)


def find_unconditional_writes(code):
    """Yields the UPDATE and DELETE statements in code, templates included, that have no top-level WHERE."""
    code = re.sub(r"--.*", "", code)
    for start in re.finditer(r"\bDELETE\s+FROM\b|(?<!DO )\bUPDATE\s+\S+(\s+AS)?(\s+\w+)?\s+SET\b", code):
        depth, top_level = 0, ""
        for character in code[start.start() :]:
            depth += (character == "(") - (character == ")")
            if depth < 0 or character == ";":
                break
            top_level += character if depth == 0 else ""
        if not re.search(r"\bWHERE\b", top_level):
            yield top_level


def test_every_update_and_delete_has_where_clause(db, tiny):
    bad = "WITH d AS (DELETE FROM t) SELECT WHERE true; UPDATE t u SET a = (SELECT WHERE true); DELETE FROM t WHERE a;"
    assert len(list(find_unconditional_writes(bad))) == 2
    engine_code = "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE "
    engine_code += "pronamespace::regnamespace::text IN ('pgrec', '_pgrec') AND prokind <> 'a'"
    assert [statement for code in fetch_column(db, engine_code) for statement in find_unconditional_writes(code)] == []


def test_application_gin_indexes_remain_usable(db, tiny):
    db.execute(
        "CREATE TABLE posts (tags int[]); CREATE INDEX tagged ON posts USING gin (tags); SET enable_seqscan = off"
    )
    assert any("tagged" in line for line in fetch_column(db, "EXPLAIN SELECT * FROM posts WHERE tags && '{1}'"))
    assert fetch_value(db, "SELECT '{1, NULL}'::int[] && '{1}'")
