"""A distributed model returns the same results as a single node."""

import random

import psycopg
import pytest
from cluster.helpers import create_distributed_model, hide_function
from harness import (
    METRICS,
    Model,
    assert_same,
    collect_results,
    copy_rows,
    create_model,
    create_ratings,
    expect_error,
    fetch_value,
    has_bitmaps,
    run_lifecycle_scenario,
)
from samples import DENSE, SMALL, SPARSE, TINY, generate_writes

from pgrec_sql import rebuild


def assert_same_matrices(actual_model, expected_model):
    for name in ("item_item_matrix", "user_user_matrix"):
        assert expected_model.get_matrix(name)
        assert_same(actual_model.get_matrix(name), expected_model.get_matrix(name), name)


def apply_random_writes(models, seed, count, users=30, items=20):
    for statement, parameters in generate_writes(random.Random(seed), count, users, items):
        for model in models:
            model.db.execute(statement, parameters)


@pytest.mark.parametrize("metric", METRICS)
def test_rebuild_and_refresh_match_single_node(db, single_node_db, metric):
    models = create_distributed_model(db, SMALL, metric=metric), create_model(single_node_db, SMALL, metric=metric)
    for function in ("rebuild_matrix", "rebuild_user_matrix"):
        assert models[0].call_scalar(function, 0, 5) == models[1].call_scalar(function, 0, 5)
    assert_same_matrices(*models)
    for seed in range(3):
        apply_random_writes(models, seed, count=4)
        for model in models:
            model.refresh()
        assert_same_matrices(*models)
    models[0].assert_matrix(0, 5)


def test_lists_are_computed_on_every_worker_and_not_on_coordinator(cluster, connect_to_node, db):
    model = create_distributed_model(db, SPARSE)
    with hide_function(connect_to_node(cluster.coordinator), "compute_lists"):
        model.rebuild_matrix()
    model.assert_matrix()
    for worker in cluster.workers:
        with (
            hide_function(connect_to_node(worker), "compute_lists"),
            pytest.raises(psycopg.errors.UndefinedFunction, match="compute_lists"),
        ):
            model.rebuild_matrix()


def test_replicas_follow_updates_and_rebuilds_of_dense_index(db):
    model = create_distributed_model(db, DENSE)
    assert has_bitmaps(db)
    model.rebuild_matrix(0.01, 5)
    apply_random_writes([model], seed=0, count=6, users=150, items=150)
    model.refresh()
    model.assert_matrix(0.01, 5)
    version_query = "SELECT batch_number FROM pgrec.dense_indexes"
    old_version = fetch_value(db, version_query)
    db.execute("DELETE FROM ratings WHERE item_id % 2 = 0")
    model.refresh()
    assert fetch_value(db, version_query) > old_version
    model.assert_matrix(0.01, 5)


def test_time_limited_refreshes_from_two_connections(db, db_url):
    model = create_distributed_model(db, SPARSE)
    rebuild.start_rebuild(db_url, "public", {"threshold": 0, "k": 100})
    rebuild.refresh_until_done(db_url, "public", jobs=2, max_seconds=0.01)
    model.assert_matrix()


@pytest.mark.parametrize(
    "distribution_call",
    [
        "create_distributed_table('ratings', 'user_id')",
        "create_distributed_table('ratings', 'item_id')",
        "create_reference_table('ratings')",
    ],
)
def test_distributed_source_is_manual_and_exact(db, distribution_call):
    db.execute("CREATE TABLE ratings (id serial, user_id int, item_id int, rating real, rated_at timestamptz)")
    db.execute(f"SELECT {distribution_call}")
    copy_rows(db, SMALL)
    with expect_error("ratings"):
        Model(db, freshness="immediate").attach()
    model = Model(db, rating_column="rating").attach()
    assert model.get_status().freshness == "manual"
    model.call_admin("distribute")
    model.rebuild_matrix()
    model.assert_matrix()
    db.execute("DELETE FROM ratings WHERE user_id < 5")
    copy_rows(db, [(40, 1, 5), (40, 2, 5), (40, 3, 1)])
    model.refresh()
    oracle = model.assert_exact()
    model.assert_matrix()
    assert_same(model.recommend_for_user(40), oracle.recommend_for_user(40))
    assert model.call_admin("verify") == []
    assert model.call_admin("evaluate")


def test_views_of_sharded_tables_serve_as_source_and_available_items(db):
    create_ratings(db, SMALL, table="all_ratings")
    db.execute("ALTER TABLE all_ratings DROP id; CREATE TABLE stock AS SELECT generate_series(1, 20) AS id")
    db.execute("SELECT create_distributed_table('all_ratings', 'user_id'), create_distributed_table('stock', 'id')")
    db.execute("CREATE VIEW ratings AS SELECT * FROM all_ratings WHERE item_id <> 3")
    db.execute("CREATE VIEW in_stock AS SELECT id FROM stock WHERE id > 4")
    model = Model(db, rating_column="rating", available_items="in_stock").attach()
    model.rebuild_matrix()
    oracle = model.assert_exact()
    assert_same(model.recommend(1), oracle.recommend_live(1))
    assert_same(model.recommend_for_user(1), oracle.recommend_for_user(1))


def test_reads_and_evaluation_match_single_node(db, single_node_db):
    distributed, single_node = create_distributed_model(db, TINY), create_model(single_node_db, TINY)
    for model in (distributed, single_node):
        model.rebuild_matrix()
        model.rebuild_user_matrix()
    assert collect_results(distributed) == collect_results(single_node)
    assert distributed.call_admin("evaluate", holdout=0.5) == single_node.call_admin("evaluate", holdout=0.5)
    assert distributed.get_status().pairs == single_node.get_status().pairs > 0


def test_lifecycle_scenario(db):
    run_lifecycle_scenario(create_distributed_model(db, TINY))
