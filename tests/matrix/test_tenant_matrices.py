"""Rebuild and refresh cover every tenant of a model, including those that appear later."""

import pytest
from harness import Model, assert_same, fetch_value
from oracle import Oracle
from samples import generate_ratings


def insert_tenant(db, tenant, seed):
    rows = generate_ratings(users=25, items=15, max_per_user=6, seed=seed)
    users, items, _ = map(list, zip(*rows, strict=True))
    db.execute("INSERT INTO events SELECT %s, unnest(%s::int[]), unnest(%s::int[])", [tenant, users, items])


def assert_tenant_matrices(db, threshold, k):
    for (tenant,) in db.execute("SELECT DISTINCT shop FROM events").fetchall():
        rows = db.execute("SELECT user_id, item_id, NULL, NULL FROM events WHERE shop = %s", [tenant]).fetchall()
        stored = db.execute("SELECT * FROM item_item_matrix WHERE tenant = %s ORDER BY 1, 3 DESC, 2", [tenant])
        assert_same([row[:3] for row in stored], Oracle(rows, rated=False).items.compute_matrix(threshold, k), tenant)


@pytest.fixture
def model(db):
    db.execute("CREATE TABLE events (shop int, user_id int, item_id int)")
    return Model(db, "events", tenant_column="shop", freshness="deferred").attach()


def test_later_tenant_gets_a_matrix_with_the_same_parameters(db, model):
    assert model.call_scalar("rebuild_matrix", 0.1, 2) == 0
    for tenant in (1, 2):
        insert_tenant(db, tenant, seed=tenant)
        model.refresh()
        assert_tenant_matrices(db, 0.1, 2)
    db.execute("DELETE FROM events WHERE (shop, user_id) = (1, 3)")
    model.refresh()
    assert_tenant_matrices(db, 0.1, 2)


def test_queued_rebuild_covers_every_tenant_in_time_limited_calls(db, model):
    for tenant in range(4):
        insert_tenant(db, tenant, seed=tenant)
    assert model.call_scalar("rebuild_matrix", 0, 1) == len(model.read_view("item_item_matrix"))
    model.call_admin("start_rebuild", k=3)
    remaining_work = [model.call_scalar("refresh_matrix", 0) for _ in range(4)]
    assert remaining_work[-1] == 0 < remaining_work[-2]
    assert_tenant_matrices(db, 0, 3)


def test_refresh_does_not_write_for_idle_tenants(db, model):
    db.execute("INSERT INTO events SELECT shop, 1, item FROM generate_series(1, 100) shop, generate_series(1, 2) item")
    model.rebuild_matrix()
    db.execute("INSERT INTO events VALUES (7, 1, 3)")
    write_count_query = "SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_xact_user_tables"
    with db.transaction():
        initial_count = fetch_value(db, write_count_query)
        model.refresh()
        assert 0 < fetch_value(db, write_count_query) - initial_count < 50
    assert_tenant_matrices(db, 0, 100)
