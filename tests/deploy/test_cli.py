"""pgrec install, uninstall, sql and status."""

import json
import re
import socket

import pytest
from deploy.commands import MODEL, NEIGHBOURS, dump_database, is_installed, run_alembic, run_pgrec, run_psql, run_query

from pgrec_sql.migrate.model import ARGUMENTS


def test_install_then_uninstall(server, app_url):
    before = dump_database(server, app_url)
    run_pgrec("install", "--url", app_url)
    assert run_query(app_url, "SELECT count(*) FROM pgrec.status") == [(0,)]
    for _ in range(2):
        run_pgrec("install", *MODEL, "--schema", "films", "--ignore-row-security", DATABASE_URL=app_url)
        assert run_query(app_url, "SELECT * FROM films.recommend_live(1)") == NEIGHBOURS
    assert "films" in run_pgrec("uninstall", "--url", app_url, succeeds=False).stderr
    assert run_query(app_url, "SELECT * FROM films.recommend_live(1)") == NEIGHBOURS
    run_pgrec("uninstall", "--url", app_url, "--detach", "films")
    assert dump_database(server, app_url) == before


@pytest.mark.parametrize("feature_columns", ["title, id", "{title,id}"])
def test_install_passes_intervals_json_and_arrays(app_url, feature_columns):
    run_query(app_url, "ALTER TABLE ratings ADD kind text DEFAULT 'view'")
    run_pgrec(
        *("install", "--url", app_url, *MODEL, "--time-column", "rated_at", "--max-age", "90 days"),
        *("--event-column", "kind", "--event-weights", '{"view": 2}'),
        *("--item-table", "movies", "--feature-columns", feature_columns),
    )
    ((settings,),) = run_query(app_url, "SELECT settings FROM pgrec.status")
    expected = {"max_age": "90 days", "event_weights": {"view": 2}, "feature_columns": ["title", "id"]}
    assert {name: settings[name] for name in expected} == expected


def test_every_argument_of_attach_is_an_option(db):
    (names,) = db.execute("SELECT proargnames[:pronargs] FROM pg_proc WHERE oid = 'pgrec.attach'::regproc").fetchone()
    assert sorted(ARGUMENTS) == sorted(names)


def test_package_and_engine_versions_match(db):
    assert db.execute("SELECT pgrec.version()").fetchone() == (run_pgrec("--version").stdout.split()[-1],)


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ((*MODEL, "--source", "ratngs"), "ratngs"),
        ((*MODEL, "--item-column", "film_id"), "film_id"),
        ((*MODEL, "--likes", "most"), "most"),
        (("--source", "ratings"), "user_column"),
    ],
)
def test_invalid_model_installs_nothing(app_url, options, expected_text):
    cause, hint = run_pgrec("install", "--url", app_url, *options, succeeds=False).stderr.splitlines()
    assert expected_text in cause
    assert hint.startswith("Hint: ")
    assert not is_installed(app_url)


def test_second_source_in_same_schema_is_refused(model_url):
    run_query(model_url, "CREATE TABLE buys (user_id int, item_id text)")
    other = ("--source", "buys", "--user-column", "user_id", "--item-column", "item_id")
    assert "public" in run_pgrec("install", "--url", model_url, *other, succeeds=False).stderr
    assert run_query(model_url, "SELECT * FROM recommend_live(1)") == NEIGHBOURS


def test_missing_create_privilege_is_reported(server):
    output = run_pgrec("install", "--url", server.url_for("postgres", "app_owner"), succeeds=False).stderr
    assert "permission denied for database postgres" in output


@pytest.fixture
def closed_port():
    """A port that is bound but not listening."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


@pytest.mark.parametrize(
    "command", [(run_pgrec, "install"), (run_pgrec, "status"), (run_pgrec, "rebuild"), (run_alembic, "upgrade", "head")]
)
def test_connection_error_is_one_line_without_password(closed_port, command):
    program, *arguments = command
    result = program(*arguments, DATABASE_URL=f"postgres://me:sesame@127.0.0.1:{closed_port}/shop", succeeds=False)
    (line,) = (result.stdout + result.stderr).splitlines()
    assert "cannot connect" in line
    assert str(closed_port) in line
    assert "sesame" not in line


@pytest.mark.parametrize(
    "url_prefix",
    ["mysql://me:sesame", "postgres://me:open@sesame", "postgres://me:sesame/x", "postgres://me:%sesame", "me:sesame"],
)
def test_malformed_url_is_not_quoted(closed_port, url_prefix):
    output = run_pgrec("install", "--url", f"{url_prefix}@127.0.0.1:{closed_port}/shop", succeeds=False).stderr
    assert "malformed" in output
    assert "sesame" not in output


def test_plain_script_is_idempotent_and_compatible_with_alembic(server, app_url):
    before = dump_database(server, app_url)
    script = run_pgrec("sql", *MODEL).stdout
    assert not re.search(r"^(BEGIN;|COMMIT|\\)", script, re.MULTILINE)
    assert "${" not in script, "Flyway would read a placeholder"
    run_query(app_url, script)
    assert run_query(app_url, "SELECT * FROM recommend_live(1)") == NEIGHBOURS
    assert "(head)" in run_alembic("current", DATABASE_URL=app_url).stdout
    installed = dump_database(server, app_url)
    run_psql(server, app_url, script)
    assert dump_database(server, app_url) == installed
    run_alembic("downgrade", "base", DATABASE_URL=app_url)
    assert dump_database(server, app_url) == before


def test_plain_scripts_restore_session_settings(server, app_url):
    before = dump_database(server, app_url)
    show = "SELECT 'settings', md5(string_agg(setting, ',' ORDER BY name)) FROM pg_settings WHERE name !~ '[.]';"
    steps = [
        show,
        run_pgrec("sql", *MODEL).stdout,
        show,
        run_pgrec("sql", "--uninstall", "--detach", "public").stdout,
        show,
    ]
    first, installed, removed = re.findall(r"settings\|.+", run_psql(server, app_url, "\n".join(steps), "-1At").stdout)
    assert first == installed == removed
    assert dump_database(server, app_url) == before


def test_sql_names_an_unknown_revision():
    result = run_pgrec("sql", "--from", "9999", succeeds=False)
    assert "9999" in result.stderr
    assert result.stdout == ""


def test_status_of_a_healthy_model(model_url):
    output = run_pgrec("status", "--url", model_url).stdout
    assert output.startswith("public: healthy")
    assert "likes 6" in output and "not built" in output
    run_query(model_url, "SELECT rebuild_matrix(0.01, 7), train_ranker()")
    output = run_pgrec("status", "--url", model_url).stdout
    assert "threshold 0.01, k 7" in output and "never" not in output
    (model,) = json.loads(run_pgrec("status", "--url", model_url, "--json").stdout)
    assert (model["schema"], model["users"], model["settings"]["metric"]) == ("public", 3, "jaccard")


@pytest.mark.parametrize(
    "breaking_statement", ["ALTER TABLE ratings DISABLE TRIGGER USER", "DROP TABLE ratings CASCADE"]
)
def test_status_fails_for_an_unhealthy_model_and_gives_advice(model_url, breaking_statement):
    run_query(model_url, "CREATE TABLE buys (user_id int, item_id text)")
    run_query(model_url, "SELECT pgrec.attach('buys', 'user_id', 'item_id', schema => 'shop')")
    run_query(model_url, breaking_statement)
    output = run_pgrec("status", "--url", model_url, succeeds=False).stdout
    ((advice,),) = run_query(model_url, "SELECT advice FROM pgrec.status WHERE schema = 'public'")
    assert "public: UNHEALTHY" in output
    assert advice in output
    assert "public:" not in run_pgrec("status", "--url", model_url, "--schema", "shop").stdout


def test_status_without_an_engine_or_a_model(empty_db_url, db_url):
    assert "not installed" in run_pgrec("status", "--url", empty_db_url, succeeds=False).stderr
    assert "no model" in run_pgrec("status", "--url", db_url).stdout
    assert '"shop"' in run_pgrec("status", "--url", db_url, "--schema", "shop", succeeds=False).stderr
