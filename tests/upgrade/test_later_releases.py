"""Released revisions never change, and a later release replaces the code and keeps every model."""

from pathlib import Path

import pytest
from alembic.script import ScriptDirectory
from deploy.commands import MOVIES, NEIGHBOURS, copy_project, dump_database, run_alembic, run_pgrec, run_psql, run_query

from pgrec_sql import __version__
from pgrec_sql.install import create_config
from pgrec_sql.migrate.templates import compute_checksum

REVISIONS = ScriptDirectory.from_config(create_config())
HEAD = REVISIONS.get_current_head()
RELEASED_CHECKSUMS = {"0001": "f6858f8bcad83d29", "0002": "2c229e8446fb6ece"}
# Code that the later release does not have, or has with other signatures.
OBSOLETE_CODE = """
    CREATE TYPE _pgrec.obsolete_type AS (id int);
    CREATE FUNCTION _pgrec.get_obsolete(id int) RETURNS _pgrec.obsolete_type RETURN ROW(id)::_pgrec.obsolete_type;
    CREATE TYPE _pgrec.changed_type AS (id int);
    CREATE FUNCTION _pgrec.get_changed(id int) RETURNS _pgrec.changed_type RETURN ROW(id)::_pgrec.changed_type;
    CREATE FUNCTION pgrec.get_extended(id int) RETURNS int RETURN id;
"""
LATER_CODE = """
    CREATE TYPE _pgrec.changed_type AS (key text, score float8);
    CREATE FUNCTION _pgrec.get_changed(renamed int) RETURNS SETOF _pgrec.changed_type BEGIN ATOMIC SELECT '', 1; END;
    CREATE OR REPLACE FUNCTION pgrec.get_extended(id int, added int DEFAULT 0) RETURNS int RETURN id + added;
"""
PRESERVED_QUERIES = (
    "SELECT schema, healthy, settings, users, items, likes, pairs FROM pgrec.status ORDER BY 1",
    "SELECT * FROM best_pairs ORDER BY 1, 2",
    "SELECT * FROM item_likes ORDER BY 1",
    "SELECT * FROM top_list",
    "SELECT * FROM watched.recommend_live(1)",
)


def test_released_revisions_are_unchanged():
    """Databases have already applied them: change a table in a new revision instead."""
    checksums = {name: compute_checksum(REVISIONS.get_revision(name).module.upgrade()) for name in RELEASED_CHECKSUMS}
    assert checksums == RELEASED_CHECKSUMS


def append_text(path, text):
    path.write_text(path.read_text() + text)


def copy_as_later_release(directory):
    project = copy_project(directory)
    for name in ("__init__.py", "sql/api/version.sql"):
        path = project / "pgrec_sql" / name
        path.write_text(path.read_text().replace(__version__, "9.0.0"))
    append_text(project / "pgrec_sql/sql/api/version.sql", LATER_CODE)
    return project


@pytest.fixture(scope="module")
def patch_project(tmp_path_factory):
    """A later release that changes only code."""
    return copy_as_later_release(tmp_path_factory.mktemp("patch"))


@pytest.fixture(scope="module")
def revised_project(tmp_path_factory):
    """A later release that also has a revision, which adds a table."""
    project = copy_as_later_release(tmp_path_factory.mktemp("revised"))
    run_alembic("revision", "--rev-id", "9000", "-m", "later", cwd=project)
    directory = project / "alembic/versions/9000_later"
    directory.mkdir()
    (directory / "1_tables.sql").write_text("CREATE TABLE pgrec.later (id int PRIMARY KEY);")
    return project


@pytest.mark.parametrize(("project_name", "revision"), [("patch_project", HEAD), ("revised_project", "9000")])
def test_later_release_replaces_all_code_and_keeps_models(
    request, server, db_url, empty_db_url, new_role, project_name, revision
):
    project = request.getfixturevalue(project_name)
    reader = new_role()
    run_pgrec("install", "--url", empty_db_url, cwd=project)
    for url in (db_url, empty_db_url):
        run_query(
            url, MOVIES + "SELECT pgrec.attach('ratings', 'user_id', 'movie_id', 'rating', item_table => 'movies')"
        )
        run_query(
            url, "SELECT pgrec.attach('ratings', 'user_id', 'movie_id', schema => 'watched', metric => 'rp3beta')"
        )
        run_query(url, "SELECT pgrec.configure(max_user_items => 50); SELECT rebuild_matrix(0.01, 10), train_ranker()")
        run_query(url, "SELECT pgrec.grant_access(%s)", [reader.info.user])
        run_query(url, "CREATE VIEW best_pairs AS SELECT * FROM item_item_matrix WHERE sim_score > 0.5")
        run_query(url, "CREATE VIEW top_list AS SELECT * FROM recommend_for_user(1)")
    before = [run_query(db_url, query) for query in PRESERVED_QUERIES]
    run_query(db_url, OBSOLETE_CODE + "ALTER FUNCTION recommend_live SET work_mem = '77MB'")

    run_psql(server, db_url, run_pgrec("sql", "--from", HEAD, cwd=project).stdout)

    assert run_query(db_url, "SELECT version_num, pgrec.version() FROM pgrec.alembic_version") == [(revision, "9.0.0")]
    assert [run_query(db_url, query) for query in PRESERVED_QUERIES] == before
    assert dump_database(server, db_url, "--schema-only") == dump_database(server, empty_db_url, "--schema-only")
    assert reader.execute("SELECT * FROM recommend(1, 1)").fetchall() == NEIGHBOURS[:1]
    run_query(db_url, "INSERT INTO ratings (user_id, movie_id, rating) VALUES (4, 2, 5), (4, 1, 5), (4, 4, 1)")
    assert run_query(db_url, "SELECT * FROM recommend_live(1)") == [(2, 3 / 4), (3, 1 / 4)]
    for command in ("install", "uninstall"):
        assert "pgrec 9.0.0" in run_pgrec(command, "--url", db_url, succeeds=False).stderr


def test_upgrade_script_refuses_database_before_its_start_revision(server, empty_db_url):
    script = run_pgrec("sql", "--from", "0001").stdout
    assert "not installed" in run_psql(server, empty_db_url, script, succeeds=False).stderr


def test_upgrade_refuses_revision_whose_files_have_changed(db_url, tmp_path):
    project = copy_project(tmp_path)
    revision_directory = project / "alembic/versions" / Path(REVISIONS.get_revision(HEAD).path).stem
    (revision_directory / "9_forgotten.sql").write_text("CREATE TABLE pgrec.forgotten (id int PRIMARY KEY);")
    assert "checksum" in run_pgrec("install", "--url", db_url, cwd=project, succeeds=False).stderr


@pytest.mark.parametrize("arguments", [("upgrade", "0001"), ("downgrade", "-1"), ("stamp", "0001")])
def test_alembic_refuses_to_move_to_a_revision_without_code(server, db_url, arguments):
    before = dump_database(server, db_url)
    assert "alembic downgrade base" in run_alembic(*arguments, DATABASE_URL=db_url, succeeds=False).stderr
    assert dump_database(server, db_url) == before
