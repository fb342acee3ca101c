"""pgrec rebuild and pgrec train give what rebuild_matrix and train_ranker give."""

import pytest
from deploy.commands import run_pgrec, run_query
from harness import assert_same

MATRIX = 'SELECT * FROM "Shop".item_item_matrix ORDER BY u_id, v_id'
PURCHASES = """
    CREATE TABLE buys AS
    SELECT n % 499 AS user_id, 'sku' || abs(hashint4(n)) % (1 + n % 600) AS item_id FROM generate_series(1, 12000) n;
    CREATE INDEX ON buys (user_id);
"""


def attach_model(url, options=""):
    run_query(url, PURCHASES + f"SELECT pgrec.attach('buys', 'user_id', 'item_id', schema => 'Shop' {options})")


def run_rebuild(url, *options, **run_options):
    return run_pgrec("rebuild", "--url", url, "--schema", "Shop", *options, **run_options)


def assert_is_rebuilt(url, *matrix_parameters):
    stored = run_query(url, MATRIX)
    assert run_query(url, 'SELECT "Shop".rebuild_matrix(%s, %s)', matrix_parameters) == [(len(stored),)]
    assert run_query(url, MATRIX) == stored != []


@pytest.mark.parametrize("options", ["", ", fill => false", ", freshness => 'manual'", ", freshness => 'deferred'"])
@pytest.mark.parametrize("jobs", [1, 3])
def test_parallel_jobs_build_the_same_matrix(db_url, jobs, options):
    attach_model(db_url, options)
    output = run_rebuild(db_url, "--jobs", jobs, "--threshold", 0.02, "--k", 7, "--max-seconds", 0.01).stdout
    assert f"{len(run_query(db_url, MATRIX)):,} pairs" in output
    assert run_query(db_url, "SELECT backlog, stale_items FROM pgrec.status") == [(0, 0)]
    assert_is_rebuilt(db_url, 0.02, 7)


def test_refresh_keeps_last_threshold_and_k(db_url):
    attach_model(db_url)
    run_rebuild(db_url, "--k", 3)
    run_query(db_url, "DELETE FROM buys WHERE user_id < 100")
    run_rebuild(db_url, "--refresh", "--jobs", 2)
    assert_is_rebuilt(db_url, 0, 3)


def test_empty_matrix_prints_warning(db_url):
    attach_model(db_url)
    assert "WARNING" in run_rebuild(db_url, "--threshold", 1).stderr


def test_rebuild_works_under_serializable_default(db_url, db_name):
    attach_model(db_url)
    run_query(db_url, f"ALTER DATABASE {db_name} SET default_transaction_isolation = serializable")
    run_rebuild(db_url, "--jobs", 2)
    run_query(db_url, f"ALTER DATABASE {db_name} RESET default_transaction_isolation")
    assert_is_rebuilt(db_url, 0, 100)


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [(("--k", -1), "-1"), (("--jobs", 0), "--jobs"), (("--schema", "shop"), "Shop"), (("--refresh", "--k", 1), "--k")],
)
def test_invalid_options_leave_matrix_unchanged(db_url, options, expected_text):
    attach_model(db_url)
    run_query(db_url, 'SELECT "Shop".rebuild_matrix(0, 2)')
    before = run_query(db_url, MATRIX)
    assert expected_text in run_rebuild(db_url, *options, succeeds=False).stderr
    assert run_query(db_url, MATRIX) == before


@pytest.mark.parametrize("jobs", [1, 3])
def test_train_gives_the_lists_that_train_ranker_gives(db_url, jobs):
    lists_query = 'SELECT user_id, r.* FROM generate_series(1, 5) user_id, "Shop".recommend_for_user(user_id) r'
    attach_model(db_url)
    untrained_lists = run_query(db_url, lists_query)
    run_pgrec("train", "--url", db_url, "--schema", "Shop", "--jobs", jobs, "--max-seconds", 0.05)
    trained_lists = run_query(db_url, lists_query)
    assert trained_lists != untrained_lists
    run_query(db_url, 'SELECT "Shop".train_ranker()')
    assert_same(trained_lists, run_query(db_url, lists_query))
