"""`alembic upgrade head` and `downgrade base`, run by a database owner who is no superuser."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from deploy.commands import NEIGHBOURS, ROOT, dump_database, is_installed, run_alembic, run_psql, run_query
from psycopg.conninfo import conninfo_to_dict

LIVE = "SELECT * FROM recommend_live(1, 10)"
INTARRAY_SCHEMA = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'intarray'"


@pytest.fixture
def write_ini(tmp_path):
    """Writes an alembic.ini with the given [pgrec] section."""

    def write_file(*lines):
        file = tmp_path / "alembic.ini"
        file.write_text("\n".join(["[alembic]", f"script_location = {ROOT / 'alembic'}", "[pgrec]", *lines]))
        return file

    return write_file


def test_upgrade_attaches_the_movielens_model(app_url):
    assert run_query(app_url, "SELECT rolsuper FROM pg_roles WHERE rolname = current_user") == [(False,)]
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    assert run_query(app_url, LIVE) == NEIGHBOURS
    assert run_query(app_url, "SELECT rebuild_matrix(0.01, 10)") == [(4,)]
    assert run_query(app_url, "SELECT m.like_user_ids FROM movies m WHERE id = 2") == [([1, 2],)]
    assert run_query(app_url, INTARRAY_SCHEMA) == [("pgrec_ext",)]
    assert "(head)" in run_alembic("current", DATABASE_URL=app_url).stdout


def test_second_upgrade_changes_nothing(server, app_url):
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    run_query(app_url, "SELECT pgrec.configure(min_support => 2); SELECT rebuild_matrix()")
    before = dump_database(server, app_url)
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    assert dump_database(server, app_url) == before


def test_missing_source_prints_valid_attach_call(empty_db_url):
    output = run_alembic("upgrade", "head", DATABASE_URL=empty_db_url).stderr
    assert "there is no table ratings" in output
    assert run_query(empty_db_url, "SELECT count(*) FROM pgrec.status") == [(0,)]
    run_query(empty_db_url, (ROOT / "tests/deploy/movies.sql").read_text())
    run_query(empty_db_url, output[output.index("SELECT pgrec.attach") :].splitlines()[0])
    assert run_query(empty_db_url, LIVE) == NEIGHBOURS


def test_later_upgrade_attaches_table_created_since(app_url):
    run_query(app_url, "ALTER TABLE movies RENAME TO films")
    assert "there is no table movies" in run_alembic("upgrade", "head", DATABASE_URL=app_url).stderr
    run_query(app_url, "ALTER TABLE films RENAME TO movies")
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    assert run_query(app_url, LIVE) == NEIGHBOURS


def test_downgrade_leaves_the_database_as_it_was(server, app_url):
    before = dump_database(server, app_url)
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    run_query(app_url, "SELECT rebuild_matrix(); SELECT rebuild_user_matrix()")
    run_alembic("downgrade", "base", DATABASE_URL=app_url)
    assert dump_database(server, app_url) == before
    assert "not installed" in run_alembic("downgrade", "base", DATABASE_URL=app_url).stderr
    assert run_alembic("current", DATABASE_URL=app_url).stdout == ""
    assert dump_database(server, app_url) == before


def test_downgrade_refuses_while_another_model_remains(server, app_url):
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    run_query(app_url, "SELECT pgrec.attach('ratings', 'user_id', 'movie_id', schema => 'watched')")
    before = dump_database(server, app_url)
    assert "watched" in run_alembic("downgrade", "base", DATABASE_URL=app_url, succeeds=False).stderr
    assert dump_database(server, app_url) == before


def test_downgrade_keeps_model_of_another_source_in_configured_schema(empty_db_url):
    run_alembic("upgrade", "head", DATABASE_URL=empty_db_url)
    run_query(
        empty_db_url, "CREATE TABLE buys (user_id int, item_id text); SELECT pgrec.attach('buys', 'user_id', 'item_id')"
    )
    run_alembic("upgrade", "head", DATABASE_URL=empty_db_url)
    run_alembic("downgrade", "base", DATABASE_URL=empty_db_url, succeeds=False)
    assert run_query(empty_db_url, "SELECT count(*) FROM pgrec.status") == [(1,)]


@pytest.mark.parametrize("relation", ["item_item_matrix", "pgrec.status"])
def test_downgrade_names_a_view_that_depends_on_pgrec(server, app_url, relation):
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    run_query(app_url, f"CREATE VIEW dashboard AS SELECT * FROM {relation}")
    before = dump_database(server, app_url)
    assert "dashboard" in run_alembic("downgrade", "base", DATABASE_URL=app_url, succeeds=False).stderr
    assert dump_database(server, app_url) == before


@pytest.mark.parametrize("schema", ["public", '"Shared Extensions"'])
def test_existing_intarray_is_reused_and_not_dropped(server, app_url, schema):
    run_query(app_url, f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE EXTENSION intarray SCHEMA {schema}")
    before = dump_database(server, app_url, "--schema-only")
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    assert run_query(app_url, INTARRAY_SCHEMA) == [(schema,)]
    assert run_query(app_url, "SELECT to_regnamespace('pgrec_ext')") == [(None,)]
    run_query(app_url, "INSERT INTO ratings (user_id, movie_id, rating) VALUES (4, 2, 5), (4, 1, 5), (4, 4, 1)")
    assert run_query(app_url, LIVE) == [(2, 3 / 4), (3, 1 / 4)]
    run_alembic("downgrade", "base", DATABASE_URL=app_url)
    assert dump_database(server, app_url, "--schema-only") == before


def test_version_view_is_private(app_url):
    run_query(app_url, "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC")
    run_query(app_url, "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC")
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    table = "'pgrec.alembic_version'::regclass"
    assert run_query(app_url, f"SELECT has_table_privilege('public', {table}, 'SELECT, INSERT, UPDATE')") == [(False,)]


def test_upgrade_refuses_existing_nonempty_schema(server, app_url):
    run_query(app_url, "CREATE SCHEMA pgrec; CREATE TABLE pgrec.notes (note text)")
    before = dump_database(server, app_url)
    assert "did not make" in run_alembic("upgrade", "head", DATABASE_URL=app_url, succeeds=False).stderr
    assert dump_database(server, app_url) == before


def test_concurrent_upgrades_succeed_under_serializable_default(app_url):
    run_query(app_url, f"ALTER DATABASE {app_url.rpartition('/')[2]} SET default_transaction_isolation = serializable")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: run_alembic("upgrade", "head", DATABASE_URL=app_url), range(3)))
    assert run_query(app_url, LIVE) == NEIGHBOURS


@pytest.mark.parametrize("url_source", ["-x", "postgres://", "postgresql+psycopg2://", "PG*"])
def test_database_url_precedence(server, empty_db_url, url_source):
    wrong_url = server.url_for("no_such_database")
    if url_source == "-x":
        run_alembic("-x", f"url={empty_db_url}", "upgrade", "head", DATABASE_URL=wrong_url)
    elif url_source == "PG*":
        parts = conninfo_to_dict(empty_db_url)
        address = {"PGHOST": parts["host"], "PGPORT": parts["port"]}
        run_alembic("upgrade", "head", PGUSER=parts["user"], PGDATABASE=parts["dbname"], **address)
    else:
        run_alembic(
            "upgrade", "head", DATABASE_URL=empty_db_url.replace("postgresql://", url_source), PGDATABASE="postgres"
        )
    assert is_installed(empty_db_url)


def test_ini_section_accepts_settings_and_special_characters(app_url, write_ini):
    ini_file = write_ini(
        "source = ratings",
        "user_column = user_id",
        "item_column = movie_id",
        "schema = It's :my 100% $pgrec$ {x}",
        r"row_filter = movie_id % 4 <> 0 AND rating::text NOT LIKE '\_%'",
        "min_support = 2",
        "time_column =",
    )
    run_alembic("-c", ini_file, "upgrade", "head", DATABASE_URL=app_url)
    assert run_query(app_url, """SELECT * FROM "It's :my 100% $pgrec$ {x}".recommend_live(1)""") == NEIGHBOURS[:1]
    run_alembic("-c", ini_file, "downgrade", "base", DATABASE_URL=app_url)
    assert not is_installed(app_url)


@pytest.mark.parametrize(
    ("line", "expected_text"),
    [
        ("item_column = movieid", "movieid"),
        ("item_colum = movie_id", "item_colum"),
        ("", "item_column"),
        ("item_column = movie_id\nmetric = euclid", "euclid"),
    ],
)
def test_invalid_ini_section_is_named_and_installs_nothing(app_url, write_ini, line, expected_text):
    ini_file = write_ini("source = ratings", "user_column = user_id", line)
    cause, hint = run_alembic(
        "-c", ini_file, "upgrade", "head", DATABASE_URL=app_url, succeeds=False
    ).stderr.splitlines()
    assert expected_text in cause
    assert hint.startswith("Hint: ")
    assert not is_installed(app_url)


def test_server_notices_are_printed(app_url):
    run_query(app_url, "UPDATE ratings SET rating = 2")
    output = run_alembic("upgrade", "head", DATABASE_URL=app_url).stderr
    assert "WARNING: " in output
    assert "Hint: " in output


def test_offline_scripts_equal_online_runs(server, app_url):
    initial_dump = dump_database(server, app_url)
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    online_schema = dump_database(server, app_url, "--schema-only")
    run_psql(server, app_url, run_alembic("downgrade", "head:base", "--sql").stdout)
    assert dump_database(server, app_url) == initial_dump
    run_psql(server, app_url, run_alembic("upgrade", "head", "--sql").stdout)
    assert dump_database(server, app_url, "--schema-only") == online_schema
    assert run_query(app_url, LIVE) == NEIGHBOURS
