"""An application's own Alembic history neither changes nor detects pgrec."""

import re

import pytest
from deploy.commands import NEIGHBOURS, ROOT, dump_database, run_alembic, run_query

METADATA = """
import sqlalchemy as sa
target_metadata = sa.MetaData()
sa.Table("movies", target_metadata,
         sa.Column("id", sa.Integer, primary_key=True), sa.Column("title", sa.Text, nullable=False))
sa.Table("ratings", target_metadata,
         sa.Column("id", sa.Integer, primary_key=True),
         sa.Column("user_id", sa.Integer, nullable=False, index=True),
         sa.Column("movie_id", sa.ForeignKey("movies.id"), nullable=False),
         sa.Column("rating", sa.Integer, nullable=False),
         sa.Column("rated_at", sa.DateTime(timezone=True)))
"""


@pytest.fixture
def application(tmp_path, app_url):
    """A project created by `alembic init`, at a first revision that indexes the ratings' users."""
    run_alembic("init", "migrations", cwd=tmp_path)
    ini, env = tmp_path / "alembic.ini", tmp_path / "migrations/env.py"
    url = app_url.replace("postgresql:", "postgresql+psycopg:")
    ini.write_text(ini.read_text().replace("driver://user:pass@localhost/dbname", url))
    env.write_text(env.read_text().replace("target_metadata = None", METADATA))
    run_alembic("revision", "--autogenerate", "--rev-id", "app1", cwd=tmp_path)
    run_alembic("upgrade", "head", cwd=tmp_path)
    return tmp_path


def test_application_and_pgrec_histories_are_independent(server, app_url, application):
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    engine_dump = dump_database(server, app_url, "--schema=pgrec")
    assert "No new upgrade operations" in run_alembic("check", cwd=application).stdout

    env = application / "migrations/env.py"
    env.write_text(env.read_text().replace('sa.Column("title"', 'sa.Column("year", sa.Integer), sa.Column("title"'))
    run_alembic("revision", "--autogenerate", "--rev-id", "app2", cwd=application)
    (generated,) = (application / "migrations/versions").glob("app2*.py")
    operations = [line.strip().partition("(")[0] for line in generated.read_text().splitlines() if " op." in line]
    assert operations == ["op.add_column", "op.drop_column"]

    run_alembic("upgrade", "head", cwd=application)
    run_alembic("downgrade", "app1", cwd=application)
    assert dump_database(server, app_url, "--schema=pgrec") == engine_dump
    assert run_query(app_url, "SELECT * FROM recommend_live(1)") == NEIGHBOURS

    run_alembic("downgrade", "base", DATABASE_URL=app_url)
    assert run_alembic("current", cwd=application).stdout.split() == ["app1"]


def test_documented_filter_hides_pgrec_from_autogenerate(app_url, application):
    run_alembic("upgrade", "head", DATABASE_URL=app_url)
    env = application / "migrations/env.py"
    env.write_text(env.read_text().replace("connection=connection,", "connection=connection, include_schemas=True,"))
    assert "pgrec" in run_alembic("check", cwd=application, succeeds=False).stdout

    (name_filter,) = re.findall(r"include_name=lambda .*", (ROOT / "docs/install.md").read_text())
    env.write_text(env.read_text().replace("include_schemas=True,", f"include_schemas=True, {name_filter}"))
    assert "No new upgrade operations" in run_alembic("check", cwd=application).stdout
