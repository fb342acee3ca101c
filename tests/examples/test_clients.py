"""The examples that query an existing model."""

import sys

import pytest
from deploy.commands import MOVIES, ROOT, run_command, run_psql

EXAMPLES = ROOT / "examples"
EXPECTED_LINES = ["0.667 Beta", "0.333 Gamma"]


@pytest.fixture
def model_url(db, db_url):
    db.execute(MOVIES)
    db.execute("SELECT pgrec.attach('ratings', 'user_id', 'movie_id', 'rating', item_table => 'movies')")
    return db_url


def test_psql_prints_similar_movies(server, model_url):
    output = run_psql(server, model_url, (EXAMPLES / "psql/recommend.sql").read_text(), "-At", "-v", "movie=1").stdout
    assert output.splitlines() == [f"Beta|{2 / 3}", f"Gamma|{1 / 3}"]


def test_python_prints_similar_movies(model_url):
    output = run_command(sys.executable, EXAMPLES / "python/recommend.py", 1, DATABASE_URL=model_url).stdout
    assert output.splitlines() == EXPECTED_LINES


def test_node_prints_similar_movies(model_url, require_command):
    require_command("Node, and npm install in examples/node", "node", "-e", "import('pg')", cwd=EXAMPLES / "node")
    assert (
        run_command("node", EXAMPLES / "node/recommend.js", 1, DATABASE_URL=model_url).stdout.splitlines()
        == EXPECTED_LINES
    )
