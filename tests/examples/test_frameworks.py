"""Runs the commands of docs/frameworks.md in a copy of each example application."""

import secrets
import shutil
from functools import partial

import psycopg
import pytest
from deploy.commands import dump_database
from manual import ROOT, read_code, run_shell

EXAMPLES = ROOT / "examples"


def read_commands(section):
    return read_code("docs/frameworks.md", "sh", section)


def fetch_rows(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchall()


@pytest.fixture
def create_database(server):
    """Returns the URL of a new database. Its owner has CREATEDB, which the frameworks' test runners need."""
    role, database_names = f"developer_{secrets.token_hex(4)}", []
    with psycopg.connect(server.url, autocommit=True) as superuser:
        superuser.execute(f"CREATE ROLE {role} LOGIN CREATEDB")

        def create(as_superuser=False):
            database_names.append(name := f"{role}_{len(database_names)}")
            superuser.execute(f"CREATE DATABASE {name} OWNER {role}")
            return server.url_for(name) if as_superuser else server.url_for(name, role)

        yield create
        for name in database_names:
            superuser.execute(f"DROP DATABASE IF EXISTS {name}")


@pytest.fixture
def open_example(server, tmp_path):
    """Copies an example to tmp_path, and returns a function that runs a shell script there."""

    def copy_example(name, **variables):
        shutil.copytree(EXAMPLES / name, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules"))
        return partial(run_shell, server, cwd=tmp_path, **variables)

    return copy_example


def check_migration_is_reversible(server, url, run, rollback_command, migrate_command):
    assert fetch_rows(url, "SELECT healthy FROM pgrec.status") == [(True,)]
    run(rollback_command)
    assert [line for line in dump_database(server, url, "--schema-only") if "pgrec" in line or "intarray" in line] == []
    run(migrate_command)
    assert fetch_rows(url, "SELECT healthy FROM pgrec.status") == [(True,)]


def test_django_migrates_and_passes_its_tests(server, create_database, open_example):
    pytest.importorskip("django")
    run = open_example("django", DATABASE_URL=(url := create_database()))
    assert "Ran 4 tests" in run(*read_commands("Django"))
    run("python manage.py makemigrations --check")
    check_migration_is_reversible(server, url, run, "python manage.py migrate movies 0001", "python manage.py migrate")


def test_sqlalchemy_migrates_and_passes_its_tests(server, create_database, open_example):
    run = open_example("sqlalchemy", DATABASE_URL=(url := create_database()))
    assert "3 passed" in run(*read_commands("SQLAlchemy"))
    check_migration_is_reversible(server, url, run, "alembic downgrade 0001", "alembic upgrade head")


# Fixture loading disables triggers with DISABLE TRIGGER ALL, and databases in development often belong to a superuser.
@pytest.mark.parametrize("as_superuser", [False, True], ids=["owner", "superuser"])
def test_rails_passes_its_tests_on_structure_sql(server, create_database, open_example, require_command, as_superuser):
    require_command("Ruby with railties, activerecord and pg", "ruby", "-rrails", "-ractive_record", "-rpg", "-e", "")
    url, test_url = create_database(as_superuser), create_database(as_superuser)
    run = open_example("ruby", DATABASE_URL=url, TEST_DATABASE_URL=test_url)
    assert "2 runs, 3 assertions, 0 failures, 0 errors" in run(*read_commands("Rails"))
    run("RAILS_ENV=test rake db:rollback")  # uninstalls from the database that structure.sql created
    assert fetch_rows(test_url, "SELECT nspname FROM pg_namespace WHERE nspname ~ 'pgrec'") == []
    run("rake db:migrate")
    check_migration_is_reversible(server, url, run, "rake db:rollback", "rake db:migrate")


def test_prisma_migrates_and_prints_similar_movies(create_database, open_example, require_command, tmp_path):
    example = EXAMPLES / "prisma"
    require_command("Node, and npm install in examples/prisma", "node", "-e", "import('prisma/config')", cwd=example)
    run = open_example("prisma", DATABASE_URL=(url := create_database()), DO_NOT_TRACK="1", NO_UPDATE_NOTIFIER="1")
    (tmp_path / "node_modules").symlink_to(example / "node_modules")
    plan_commands, migrate_commands = read_commands("Prisma")
    run(plan_commands)
    (migration,) = tmp_path.glob("migrations/app/*/migration.ts")
    source = migration.read_text().replace("\n    ];", "\n      installPgrec,\n    ];")
    migration.write_text(source + 'import { installPgrec } from "../../../install-pgrec.ts";\n')
    run(migrate_commands)
    with psycopg.connect(url) as connection:
        connection.execute("INSERT INTO movies VALUES (1, 'Alpha'), (2, 'Beta'), (3, 'Gamma')")
        connection.execute("""
            INSERT INTO ratings (user_id, movie_id, rating)
            VALUES (1, 1, 5), (1, 2, 5), (1, 3, 1), (2, 1, 5), (2, 2, 4), (2, 3, 1), (3, 1, 5), (3, 3, 1)""")
    assert run("node recommend.ts 1") == "0.667 Beta\n"
    run("npx prisma db verify")
