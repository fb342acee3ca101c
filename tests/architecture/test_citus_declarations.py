"""The lists in sql/citus agree with the code. These checks need no Citus, unlike tests/cluster."""

import re

from harness import fetch_column

CALL_PATTERN = re.compile(r"\b_pgrec\.(\w+)\(")
TABLE_PATTERN = re.compile(r"\b(?:FROM|JOIN|INSERT\s+INTO|UPDATE)\s+pgrec\.(\w+)")


def read_definitions(db):
    query = "SELECT proname, pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = '_pgrec'::regnamespace"
    return {name: re.sub(r"--.*", "", definition) for name, definition in db.execute(query)}


def find_reachable_functions(definitions, entry_points):
    reachable, pending = set(), set(entry_points)
    while pending:
        reachable |= pending
        callees = {callee for name in pending for callee in CALL_PATTERN.findall(definitions[name])}
        pending = (callees & definitions.keys()) - reachable
    return reachable


def test_workers_have_all_functions_and_tables_that_kernels_use(db):
    definitions = read_definitions(db)
    reachable = find_reachable_functions(definitions, ["compute_worker_lists"])
    query = "SELECT proname FROM pg_proc WHERE oid IN (SELECT _pgrec.list_worker_functions())"
    assert reachable - set(fetch_column(db, query)) == set(), "declare these PARALLEL SAFE"
    used_tables = {table for name in reachable for table in TABLE_PATTERN.findall(definitions[name])}
    assert used_tables == set(fetch_column(db, "SELECT table_name FROM _pgrec.list_replicated_tables()"))


def test_all_functions_that_query_sharded_table_are_declared(db):
    expected = {name for name, text in read_definitions(db).items() if "neighbour_lists" in TABLE_PATTERN.findall(text)}
    assert set(fetch_column(db, "SELECT _pgrec.list_shard_query_functions()")) == expected
