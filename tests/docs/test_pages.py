"""Runs the pages from top to bottom. A `text` block is the expected last result of the `sql` block before it."""

import re
from functools import partial
from itertools import pairwise

import pytest
from harness import fetch_value
from manual import read_blocks, read_code, run_shell
from psycopg.errors import InsufficientPrivilege


def split_statements(code):
    """Splits at each semicolon that ends a line, as psql does for the SQL in these pages."""
    return [statement.strip() for statement in re.split(r";(?: *--.*)?\n", code) if statement.strip()]


def run_sql(db, code):
    """Returns the last result in the server's text format, with the column names as its first row."""
    table = None
    for statement in split_statements(code):
        cursor = db.execute(statement)
        if cursor.description:
            result, columns = cursor.pgresult, range(len(cursor.description))
            table = [[column.name for column in cursor.description]]
            table += [[(result.get_value(row, n) or b"").decode() for n in columns] for row in range(result.ntuples)]
    return table


def parse_table(text):
    header, _separator, *rows = text.splitlines()
    return [[cell.strip() for cell in line.split("|")] for line in (header, *rows)]


def needs_pg_cron(code):
    return "cron.schedule" in code


@pytest.fixture
def run_commands(server, db_url, tmp_path):
    return partial(run_shell, server, cwd=tmp_path, DATABASE_URL=db_url)


@pytest.fixture
def run_page(db, run_commands):
    def run_blocks(page):
        comparison_count = 0
        for (language, code), (next_language, next_code) in pairwise([*read_blocks(page), (None, None)]):
            if language == "sh":
                run_commands(code)
            elif language == "sql" and not needs_pg_cron(code):
                table = run_sql(db, code)
                if next_language == "text":
                    assert table == parse_table(next_code), code
                    comparison_count += 1
        assert comparison_count == len(read_code(page, "text")) > 0

    return run_blocks


@pytest.fixture
def create_roles(db, admin):
    """Creates roles that a page names. The owner can SET ROLE to each."""

    def create(*names):
        for name in names:
            admin.execute(f"CREATE ROLE {name} ROLE {db.info.user}")

    return create


@pytest.fixture
def ratings(db):
    """The first recipe's tables, not yet attached."""
    run_sql(db, read_code("docs/recipes.md", "sql")[0])


def test_readme_returns_similar_movies_and_a_personal_list(db, ratings):
    (code,) = read_code("README.md", "sql")
    *_, personal, similar = (db.execute(statement).fetchall() for statement in split_statements(code))
    assert similar == [(2, 3 / 4), (3, 2 / 4), (4, 1 / 5)]
    assert [(item_id, because) for item_id, _, because in personal] == [(3, 1), (5, None)]


def test_recipes_return_the_documented_results(db, run_page):
    run_page("docs/recipes.md")
    assert fetch_value(db, "SELECT bool_and(healthy) FROM pgrec.status")


def test_source_recipes_return_the_documented_results(db, create_roles, run_page):
    create_roles("application")
    run_page("docs/recipes-sources.md")
    assert fetch_value(db, "SELECT bool_and(healthy) FROM pgrec.status")
    db.execute("SET ROLE application")
    with pytest.raises(InsufficientPrivilege):
        db.execute("SELECT wiki.recommend_for_user(1, tenant => 'acme')")


def test_storefront_recipes_return_the_documented_results(db, create_roles, run_page):
    create_roles("anon", "authenticated")
    run_page("docs/recipes-storefront.md")
    assert fetch_value(db, "SELECT healthy FROM pgrec.status")
    for role, call in (("authenticated", "recommend_for_user('ann')"), ("anon", "get_my_recommendations()")):
        db.execute(f"SET ROLE {role}")
        with pytest.raises(InsufficientPrivilege):
            db.execute(f"SELECT {call}")


def test_operations_return_the_documented_results(db, admin, ratings, run_page):
    admin.execute("CREATE ROLE storefront; CREATE ROLE mailer; CREATE ROLE scheduler")
    run_page("docs/operations.md")
    assert fetch_value(db, "SELECT healthy AND advice IS NULL AND pairs > 0 FROM pgrec.status")


def test_report_command_writes_a_page(db, ratings, run_commands, tmp_path):
    run_sql(db, read_code("docs/recipes.md", "sql")[1])
    run_commands(*read_code("docs/report.md", "sh"))
    assert "Similar to Alien" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_crontab_line_refreshes_the_matrix(db, ratings, run_commands):
    run_sql(db, read_code("README.md", "sql")[0])
    run_sql(db, "SELECT rebuild_matrix();\nDELETE FROM ratings WHERE user_id = 1;\n")
    assert fetch_value(db, "SELECT stale_items FROM pgrec.status") > 0
    (crontab,) = read_code("docs/operations.md", "crontab")
    *_schedule, command = crontab.splitlines()[-1].split(maxsplit=5)
    db.execute(f"ALTER DATABASE {db.info.dbname} SET default_transaction_isolation = serializable")
    run_commands(command)
    assert fetch_value(db, "SELECT stale_items FROM pgrec.status") == 0
