"""pgrec installs on PostgreSQL 19, which PGlite provides, and returns what it returns on the test server."""

import json
import shutil
from pathlib import Path

import pytest
from deploy.commands import ROOT, run_command

from pgrec_sql.install import generate_install_script

DIRECTORY = Path(__file__).parent
SETUP = [
    (ROOT / "tests/upgrade/application.sql").read_text(),
    """CREATE TABLE products AS SELECT n AS id, n % 4 AS category FROM generate_series(1, 32) n;
       CREATE TABLE events AS SELECT user_id % 2 AS shop_id, user_id, item_id, rating - 2 AS quantity, rated_at
       FROM ratings;
       SELECT pgrec.attach(
         'events', 'user_id', 'item_id', schema => 'shops', tenant_column => 'shop_id', time_column => 'rated_at',
         weight_column => 'quantity', item_table => 'products', feature_columns => '{category}')""",
    "SELECT pgrec.start_training('shops')",
    "DELETE FROM ratings WHERE user_id < 5; UPDATE order_lines SET item_id = 'sku1' WHERE order_id = 3",
    "SELECT refresh_matrix(), watched.refresh_matrix(), partitioned.refresh_matrix(), shops.refresh_matrix()",
]
QUERIES = [
    "SELECT * FROM recommend(1)",
    "SELECT * FROM recommend_live(2, metric => 'cosine')",
    "SELECT * FROM recommend_for_user(7)",
    "SELECT * FROM recommend_trending()",
    "SELECT * FROM similar_users(7)",
    "SELECT predict_rating(7, 3)",
    "SELECT * FROM item_item_matrix ORDER BY 1, 2",
    "SELECT * FROM watched.recommend_for_items('{sku1, sku2}')",
    "SELECT * FROM partitioned.recommend_live(3)",
    "SELECT * FROM shops.recommend_for_user(7, tenant => 1)",
    "SELECT * FROM shops.recommend(32, tenant => 0)",
    "SELECT schema, healthy, users, likes, pairs FROM pgrec.status ORDER BY 1",
]


def approximate_float(value):
    """WebAssembly's exp and ln may differ from the C library's in the last bits, which training amplifies."""
    return pytest.approx(value, rel=1e-6) if isinstance(value, float) else value


def test_results_equal_the_test_servers(db):
    if not (shutil.which("node") and (DIRECTORY / "node_modules").is_dir()):
        pytest.skip("needs Node.js, and npm install in tests/pglite")
    job = {"setup": [generate_install_script(), *SETUP], "queries": ["SHOW server_version", *QUERIES]}
    version, *results = json.loads(run_command("node", DIRECTORY / "run_queries.js", stdin=json.dumps(job)).stdout)
    assert version[0][0].startswith("19")

    for script in SETUP:
        db.execute(script)
    for query, rows in zip(QUERIES, results, strict=True):
        expected_rows = db.execute(query).fetchall()
        assert expected_rows and rows == [list(map(approximate_float, row)) for row in expected_rows], query
