"""The SQL obeys manifest.toml: which directory may call which, and write which tables."""

import re

import pytest
from deploy.commands import ROOT
from harness import fetch_column

from pgrec_sql.migrate.manifest import CODE_DIRECTORY, list_code_files, read_manifest

DIRECTORIES = read_manifest()
LINE_LIMIT = 120
DEFINITION_PATTERN = re.compile(r"CREATE (?:OR REPLACE )?(?:FUNCTION|PROCEDURE|AGGREGATE|TYPE|DOMAIN) (_?pgrec\.\w+)")
PRIVATE_NAME_PATTERN = re.compile(r"\b_pgrec\.\w+")
WRITE_PATTERN = re.compile(r"\b(?:INSERT\s+INTO|UPDATE|DELETE\s+FROM|MERGE\s+INTO|TRUNCATE)\s+pgrec\.(\w+)")

for_each_directory = pytest.mark.parametrize("directory", DIRECTORIES, ids=lambda directory: directory.name)


def find_in_files(pattern, files):
    """Returns (file name, match) for each match of `pattern` outside comments."""
    return [(file.name, match) for file in files for match in pattern.findall(re.sub(r"--.*", "", file.read_text()))]


def map_definitions_to_directories():
    return {
        name: directory.name
        for directory in DIRECTORIES
        for _, name in find_in_files(DEFINITION_PATTERN, directory.list_files())
    }


def test_manifest_lists_every_file_once():
    assert sorted(file.path for file in list_code_files()) == sorted(CODE_DIRECTORY.rglob("*.sql"))


def test_manifest_allows_calls_only_to_earlier_directories():
    for index, directory in enumerate(DIRECTORIES):
        assert set(directory.calls) <= {earlier.name for earlier in DIRECTORIES[:index]}, directory.name


@for_each_directory
def test_directory_calls_only_declared_directories(directory):
    owners = map_definitions_to_directories()
    violations = {
        f"{file_name} uses {name} of {owners[name]}/"
        for file_name, name in find_in_files(PRIVATE_NAME_PATTERN, directory.list_files())
        if name in owners and owners[name] not in (directory.name, *directory.calls)
    }
    assert not violations, "\n".join(sorted(violations))


@for_each_directory
def test_directory_writes_only_declared_tables(directory):
    violations = {
        f"{file_name} writes pgrec.{table}"
        for file_name, table in find_in_files(WRITE_PATTERN, directory.list_files())
        if table not in directory.writes
    }
    assert not violations, "\n".join(sorted(violations))


def test_manifest_declares_a_writer_for_every_table(db):
    tables = fetch_column(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'pgrec'")
    tables.append("worker_tasks")  # created by pgrec.distribute
    assert set(tables) - {table for directory in DIRECTORIES for table in directory.writes} == set()


def test_only_api_directory_creates_functions_in_schema_pgrec(db):
    owners = map_definitions_to_directories()
    functions = fetch_column(db, "SELECT 'pgrec.' || proname FROM pg_proc WHERE pronamespace = 'pgrec'::regnamespace")
    assert {name: owners.get(name) for name in functions} == dict.fromkeys(functions, "api")


def test_every_private_function_and_type_is_used():
    """The installer, the commands, the benchmarks and the tests count as users."""
    paths = [path for root in ("pgrec_sql", "bench", "tests") for path in (ROOT / root).rglob("*.*")]
    text = "".join(path.read_text() for path in paths if path.suffix in (".sql", ".py"))
    used_names = set(PRIVATE_NAME_PATTERN.findall(DEFINITION_PATTERN.sub("", text)))
    private_names = {name for name in map_definitions_to_directories() if name.startswith("_")}
    assert not private_names - used_names, "\n".join(sorted(private_names - used_names))


def test_sql_lines_fit_the_column_limit():
    """ruff checks the Python. Revision 0001 was released before the limit, and must not change."""
    paths = [path for root in ("pgrec_sql", "alembic", "bench", "tests") for path in (ROOT / root).rglob("*.sql*")]
    violations = [
        f"{path.relative_to(ROOT)}:{number}"
        for path in paths
        if path.suffix in (".sql", ".mako") and not path.match("0001_engine/upgrade.sql")
        for number, line in enumerate(path.read_text().splitlines(), start=1)
        if len(line) > LINE_LIMIT
    ]
    assert not violations, "\n".join(violations)
