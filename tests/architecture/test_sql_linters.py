"""plpgsql_check and pgspot, on the installed functions: the engine's, and those generated for models."""

import re
import sys

import pytest
from deploy.commands import MOVIES, run_command
from harness import fetch_column

from pgrec_sql.migrate.manifest import list_code_files

# Between them: integer, text and uuid keys, a table and a watched view, and every kind of column.
MODELS = """
    SELECT pgrec.attach('ratings', 'user_id', 'movie_id', 'rating', item_table => 'movies');
    CREATE TABLE orders (id int PRIMARY KEY, customer uuid, shop_id int, ordered_at timestamptz);
    CREATE TABLE lines (order_id int REFERENCES orders, sku text, quantity int, kind text);
    CREATE TABLE products (sku text PRIMARY KEY, brand text, tags text[], boost real);
    CREATE VIEW purchases AS SELECT * FROM orders JOIN lines ON order_id = id;
    SELECT pgrec.attach(
        'purchases', 'customer', 'sku', schema => 'shop', time_column => 'ordered_at', max_age => '1 year',
        tenant_column => 'shop_id', weight_column => 'quantity', event_column => 'kind', event_weights => '{"buy": 5}',
        item_table => 'products', feature_columns => '{brand, tags}', group_column => 'brand', max_per_group => 2,
        boost_column => 'boost');
    SELECT pgrec.watch('orders', 'SELECT customer, shop_id FROM changed', schema => 'shop');
    SELECT pgrec.watch('lines', 'SELECT customer, shop_id FROM changed JOIN orders ON id = order_id', schema => 'shop');
"""
FUNCTIONS = """
    FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
    WHERE p.pronamespace::regnamespace::text IN ('pgrec', '_pgrec', 'public', 'shop')
"""
# A trigger function is checked against each table that uses it.
FINDINGS = f"""
    SELECT DISTINCT f.oid::regproc || ' line ' || coalesce(c.lineno, 0) || ': ' || c.message
    FROM (SELECT p.oid {FUNCTIONS} AND l.lanname = 'plpgsql') f
    LEFT JOIN pg_trigger t ON t.tgfoid = f.oid,
    linter.plpgsql_check_function_tb(
        f.oid::regprocedure, coalesce(t.tgrelid, 0)::regclass, fatal_errors => false, extra_warnings => false,
        oldtable => CASE WHEN t.oid IS NOT NULL THEN 'pgrec_old'::name END,
        newtable => CASE WHEN t.oid IS NOT NULL THEN 'pgrec_new'::name END) c
    WHERE NOT (c.level = 'warning' AND c.sqlstate = '42804')  -- an assignment cast, such as of '{{}}' to an array
      AND f.oid::regproc::text <> ALL (%s) AND c.message !~ 'pg_dist_'  -- these need Citus
    ORDER BY 1
"""
# A trace function runs the owner's watch query, so it is pinned to the owner's search_path and not to pg_catalog.
IS_TRACE = "p.proname ~ '^model_[0-9]+_trace_'"
DEFINERS = f"SELECT pg_get_functiondef(p.oid) || ';' {FUNCTIONS} AND p.prosecdef AND NOT {IS_TRACE}"
COMPOSITE_VARIABLE = re.compile(r"\b(\w+) _?pgrec\.\w+(?=;| :=)")


@pytest.fixture
def models(db):
    db.execute(MOVIES + MODELS)


def list_citus_functions():
    """They use Citus's catalog and functions, which this server lacks. tests/cluster runs them."""
    files = [file for file in list_code_files() if file.name.startswith("citus/")]
    return [name for file in files for name in re.findall(r"REPLACE FUNCTION (_pgrec\.\w+)", file.read_text())]


def test_plpgsql_check_finds_nothing(models, db, admin):
    if not admin.execute("SELECT FROM pg_available_extensions WHERE name = 'plpgsql_check'").rowcount:
        pytest.skip("needs the plpgsql_check extension")
    admin.execute("CREATE SCHEMA linter; CREATE EXTENSION plpgsql_check SCHEMA linter")
    db.execute("CREATE FUNCTION _pgrec.canary() RETURNS void LANGUAGE plpgsql AS 'BEGIN PERFORM typo; END'")
    findings = "\n".join(fetch_column(admin, FINDINGS, [list_citus_functions()]))
    assert findings == '_pgrec.canary line 1: column "typo" does not exist', findings


def test_pgspot_finds_nothing_in_security_definer_functions(models, db, tmp_path):
    pytest.importorskip("pgspot", reason="needs pgspot, from the lint extra")

    def run_pgspot(**run_options):
        # pgspot has no catalog, so it accepts an assignment to a variable's field only if that is declared a record.
        definitions = [COMPOSITE_VARIABLE.sub(r"\1 record", text) for text in fetch_column(db, DEFINERS)]
        script = tmp_path / "definers.sql"
        # The SET is for the arguments' defaults, whose types were resolved when the function was created.
        script.write_text("\n".join(["SET search_path = pg_catalog, pg_temp;", *definitions]))
        # PS002 is CREATE OR REPLACE itself, which is how PostgreSQL prints every definition.
        return run_command(sys.executable, "-m", "pgspot", "--ignore", "PS002", script, **run_options).stdout

    run_pgspot()
    db.execute("CREATE FUNCTION _pgrec.canary() RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS 'BEGIN END'")
    assert "PS003" in run_pgspot(succeeds=False)


def test_trace_functions_are_private_and_pinned(models, db):
    traces = db.execute(
        f"SELECT proconfig, has_function_privilege('public', p.oid, 'EXECUTE') {FUNCTIONS} AND {IS_TRACE}"
    )
    paths = [(dict(entry.split("=") for entry in settings)["search_path"], is_open) for settings, is_open in traces]
    assert [(path.endswith(", pg_temp"), is_open) for path, is_open in paths] == [(True, False)] * 2
