"""install and uninstall on copies of a database, and after a framework's reset."""

import pytest
from deploy.commands import (
    MODEL,
    MOVIES,
    NEIGHBOURS,
    dump_database,
    is_installed,
    run_alembic,
    run_pgrec,
    run_psql,
    run_query,
)
from harness import list_pgrec_tables

MOVIE_ROWS = MOVIES[MOVIES.index("INSERT") :]


def assert_installer_recognizes_model(url):
    assert "(head)" in run_alembic("current", DATABASE_URL=url).stdout
    output = run_pgrec("install", "--url", url, *MODEL).stdout
    assert "already installed" in output and "public.ratings" in output
    run_query(url, MOVIE_ROWS)
    assert run_query(url, "SELECT * FROM recommend_live(1)") == NEIGHBOURS
    assert "has models: public" in run_pgrec("uninstall", "--url", url, succeeds=False).stderr
    assert run_pgrec("uninstall", "--url", url, "--detach", "public").stdout.startswith("Removed pgrec")
    assert not is_installed(url)


def test_installer_recognizes_schema_only_copy(server, model_url, empty_db_url):
    options = ("--schema-only", "--no-privileges", "--no-owner", "--no-comments")
    run_psql(server, empty_db_url, "\n".join(dump_database(server, model_url, *options)))
    assert_installer_recognizes_model(empty_db_url)


def test_installer_recognizes_truncated_database(model_url, db):
    db.execute(f"TRUNCATE movies, ratings, {', '.join(list_pgrec_tables(db))}")
    assert_installer_recognizes_model(model_url)


@pytest.mark.parametrize("schema", ["public", "recommendations"])
def test_migrations_replay_after_schema_public_is_dropped(server, app_url, schema):
    """Prisma's reset drops the schemas that it manages, which leaves the engine and an orphaned model."""
    script = run_pgrec("sql", *MODEL, "--item-table", "movies", "--schema", schema).stdout
    run_psql(server, app_url, script)
    run_query(app_url, "INSERT INTO ratings (user_id, movie_id, rating) VALUES (9, 1, 5), (9, 3, 5), (9, 4, 1)")
    run_query(app_url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    run_psql(server, app_url, MOVIES + script)
    assert run_query(app_url, "SELECT schema, healthy FROM pgrec.status") == [(schema, True)]
    assert run_query(app_url, f"SELECT * FROM {schema}.recommend_live(1)") == NEIGHBOURS


def test_uninstall_drops_orphaned_model(model_url):
    run_query(model_url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    run_pgrec("uninstall", "--url", model_url)
    assert not is_installed(model_url)


def test_fresh_install_has_no_row_for_a_subscription_to_conflict_with(db):
    assert [table for table in list_pgrec_tables(db) if db.execute(f"SELECT FROM {table}").rowcount] == []


def test_uninstall_reports_what_it_did_not_remove(empty_db_url):
    run_query(empty_db_url, "CREATE SCHEMA pgrec; CREATE TABLE pgrec.notes (note text)")
    output = run_pgrec("uninstall", "--url", empty_db_url).stdout
    assert output.splitlines() == ["pgrec is not installed.", "Schema pgrec remains in the database."]


def test_uninstall_refuses_to_drop_a_table_that_pgrec_did_not_create(db_url):
    run_query(db_url, "CREATE TABLE pgrec.notes (note text)")
    assert "pgrec.notes" in run_pgrec("uninstall", "--url", db_url, succeeds=False).stderr
