"""Training, tenants, item features and every list function return the same results as on a single node."""

from pathlib import Path

import psycopg
import pytest
from cluster.helpers import hide_function
from harness import Model, assert_same, copy_rows
from samples import generate_visits

SHOP_SCRIPT = (Path(__file__).parent / "shop.sql").read_text()
SETTINGS = {
    "time_column": "created_at",
    "event_column": "event",
    "event_weights": '{"view": 1, "buy": 5, "hide": -5}',
    "weight_column": "quantity",
    "item_table": "products",
    "feature_columns": "{brand,tags}",
    "group_column": "brand",
    "max_per_group": 2,
    "boost_column": "boost",
}
WRITES = """
    DELETE FROM events WHERE user_id = 7;
    UPDATE events SET created_at = '2024-01-20' WHERE user_id = 1 AND item_id % 2 = 0;
    INSERT INTO events VALUES (1, 1, 31, 'buy', 1, '2024-03-01'), (2, 2, 31, 'buy', 1, '2024-03-01');
    INSERT INTO events SELECT 3, user_id, item_id, event, quantity, created_at FROM events WHERE user_id < 9"""


def create_shop_model(db, distribution_calls=(), **settings):
    db.execute(SHOP_SCRIPT)
    for call in distribution_calls:
        db.execute(f"SELECT {call}")
    return Model(db, "events", **SETTINGS, **settings).attach()


def read_lists(model, **tenant):
    personal_list = model.recommend_for_user(1, **tenant)
    return {
        "recommend": model.recommend(1, **tenant),
        "recommend for a new item": model.recommend(33, **tenant),
        "recommend_live": model.recommend_live(1, **tenant),
        "recommend_for_user": personal_list,
        "recommend_for_items": model.recommend_for_items([1, 2], **tenant),
        "recommend_trending": model.recommend_trending(**tenant),
        "rank_for_user": model.rank_for_user(1, [33, 5, 20, 99, 8], **tenant),
        "recommend_users": model.recommend_users(8, **tenant),
        "explain_recommendation": model.explain_recommendation(1, personal_list[0][0], **tenant),
        "find_liked_items": model.find_liked_items([1, 2, 3], **tenant),
        "item_item_matrix": sorted(model.read_view("item_item_matrix")),
    }


def assert_same_lists(actual_model, expected_model, **tenant):
    actual_lists = read_lists(actual_model, **tenant)
    for name, expected in read_lists(expected_model, **tenant).items():
        assert expected, name
        assert_same(actual_lists[name], expected, name)


def test_trained_tenants_match_single_node(db, single_node_db):
    distributed = create_shop_model(db, tenant_column="shop_id")
    models = distributed, create_shop_model(single_node_db, tenant_column="shop_id")
    distributed.call_admin("distribute")
    for model in models:
        model.rebuild_matrix(0, 10)
    assert_same_lists(*models, tenant=1)
    assert_same(*(model.train_ranker() for model in models))
    assert_same_lists(*models, tenant=2)
    for model in models:
        model.db.execute(WRITES)
        model.refresh()
        model.train_ranker()
    for tenant in (1, 3):
        assert_same_lists(*models, tenant=tenant)
    assert_same(*(model.call_admin("evaluate", tenant="1") for model in models))
    assert distributed.get_status().healthy
    assert distributed.call_admin("verify") == []


@pytest.mark.parametrize(
    "distribution_calls",
    [
        ["create_distributed_table('events', 'shop_id')", "create_reference_table('products')"],
        ["create_distributed_table('events', 'user_id')", "create_distributed_table('products', 'id')"],
    ],
    ids=["by tenant", "by user and item"],
)
def test_tenants_of_sharded_tables_match_single_node(db, single_node_db, distribution_calls):
    distributed = create_shop_model(db, distribution_calls, tenant_column="shop_id")
    models = distributed, create_shop_model(single_node_db, tenant_column="shop_id")
    distributed.call_admin("distribute")
    for model in models:
        model.rebuild_matrix(0, 10)
        model.db.execute(WRITES)
        model.refresh()
    for tenant in (1, 3):
        assert_same_lists(*models, tenant=tenant)
    assert distributed.call_admin("verify") == []


def test_ranker_trained_on_sharded_source_matches_oracle(db):
    db.execute("CREATE TABLE ratings (user_id int, item_id int, rating real, rated_at timestamptz)")
    db.execute("SELECT create_distributed_table('ratings', 'user_id')")
    copy_rows(db, generate_visits())
    model = Model(db, time_column="rated_at").attach()
    model.call_admin("distribute")
    model.train_ranker()
    # These rows change only their times, which the replicas must follow too.
    db.execute("UPDATE ratings SET rated_at = '2020-01-01' WHERE user_id < 30 AND item_id % 5 = 0")
    model.refresh()
    oracle = model.build_oracle()
    oracle.fitted_weights = model.train_ranker()
    assert any(weight > 0 for signal, _, weight in oracle.fitted_weights if signal == "sequence")
    for user in (1, 2, 3):
        assert_same(model.recommend_for_user(user), oracle.recommend_for_user(user), user)


def test_queued_training_matches_single_node(db, single_node_db):
    models = create_shop_model(db), create_shop_model(single_node_db)
    models[0].call_admin("distribute")
    for model in models:
        model.rebuild_matrix()
        model.call_admin("start_training")
        model.refresh()
        model.db.execute(WRITES)
        model.refresh()
    assert_same_lists(*models)


@pytest.mark.parametrize("kernel", ["compute_affinity_list", "compute_sequence_list"])
def test_learned_lists_are_computed_on_workers(cluster, connect_to_node, db, kernel):
    model = create_shop_model(db)
    model.call_admin("distribute")
    model.call_admin("start_training")  # unlike train_ranker, it also computes the lists of signals that get no weight
    with (
        hide_function(connect_to_node(cluster.workers[0]), kernel),
        pytest.raises(psycopg.errors.UndefinedFunction, match=kernel),
    ):
        model.refresh()
