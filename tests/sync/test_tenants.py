"""Tenants are stored apart: no write in one changes any answer in another."""

import random
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
from harness import FRESHNESS, Model, assert_same, fetch_value, open_transaction
from oracle import Oracle

START = datetime(2020, 1, 1, tzinfo=UTC)
TENANTS = {"int": [1, 2, 3], "text": ["a", "A", ""], "uuid": [UUID(int=n) for n in range(3)]}


def insert_rows(db, rng, tenant, count):
    for _ in range(count):
        row = [tenant, rng.randint(1, 8), rng.randint(1, 9), rng.randint(1, 5), START + timedelta(rng.uniform(0, 30))]
        db.execute("INSERT INTO ratings VALUES (%s, %s, %s, %s, %s)", row)


def create_tenant_model(db, tenant_type="int", index="tenant, user_id", **options):
    db.execute(f"""CREATE TABLE ratings (
                       tenant {tenant_type}, user_id int, item_id int, rating int, rated_at timestamptz);
                   CREATE INDEX ON ratings ({index})""")
    for seed, tenant in enumerate([*TENANTS[tenant_type][:2], None]):
        insert_rows(db, random.Random(seed), tenant, 40)
    return Model(db, tenant_column="tenant", rating_column="rating", time_column="rated_at", **options).attach()


def assert_tenant_exact(model, tenant):
    query = "SELECT user_id, item_id, rating, rated_at FROM ratings WHERE tenant = %s"
    oracle = Oracle(model.db.execute(query, [tenant]).fetchall(), timed=True)
    likes = model.db.execute("SELECT item_id, like_user_ids FROM item_likes WHERE tenant = %s", [tenant]).fetchall()
    assert dict(likes) == oracle.item_likes()
    for key in (1, 5):
        assert_same(model.recommend_live(key, tenant=tenant), oracle.recommend_live(key))
        assert_same(model.similar_users(key, tenant=tenant), oracle.similar_users(key))


def collect_tenant_answers(model, tenant):
    calls = {
        "recommend": [1],
        "recommend_live": [1],
        "recommend_for_user": [1],
        "recommend_for_items": [[2, 3]],
        "recommend_trending": [],
        "recommend_users": [2],
        "rank_for_user": [2, [1, 2, 3, 99]],
        "find_liked_items": [[1, 2]],
        "similar_users": [1],
        "predict_rating": [1, 9],
        "item_similarity": [1, 2],
    }
    matrix = model.db.execute("SELECT * FROM item_item_matrix WHERE tenant = %s ORDER BY 1, 2", [tenant]).fetchall()
    return [matrix, *(getattr(model, name)(*arguments, tenant=tenant) for name, arguments in calls.items())]


@pytest.mark.parametrize("tenant_type", TENANTS)
def test_no_write_in_one_tenant_changes_an_answer_in_another(db, tenant_type):
    model, rng = create_tenant_model(db, tenant_type), random.Random(7)
    fixed, changing, new = TENANTS[tenant_type]
    model.rebuild_matrix()
    expected = collect_tenant_answers(model, fixed)
    assert all(expected)
    for step in range(6):
        with open_transaction(db):
            insert_rows(db, rng, rng.choice([changing, new]), 5)
            db.execute("DELETE FROM ratings WHERE tenant = %s AND user_id = %s", [changing, rng.randint(1, 8)])
            db.execute("UPDATE ratings SET tenant = %s WHERE tenant = %s AND item_id = %s", [new, changing, step])
            assert collect_tenant_answers(model, fixed) == expected
            for tenant in (changing, new):
                assert_tenant_exact(model, tenant)
        if step % 2:
            model.refresh()
        assert collect_tenant_answers(model, fixed) == expected
    assert model.call_admin("verify") == []


@pytest.mark.parametrize("index", ["tenant, user_id", "user_id"])
@pytest.mark.parametrize("freshness", FRESHNESS)
def test_a_resync_in_short_calls_finds_every_tenant(db, index, freshness):
    model = create_tenant_model(db, index=index, freshness=freshness)
    with open_transaction(db, "REPEATABLE READ"):
        db.execute("TRUNCATE ratings")
        for tenant in (2, 3):
            insert_rows(db, random.Random(tenant + 10), tenant, 30)
    db.execute("DELETE FROM pgrec.change_log WHERE keys IS NOT NULL")  # so that only the resync can find them
    while model.call_scalar("refresh_matrix", 0):
        pass
    for tenant in (1, 2, 3):
        assert_tenant_exact(model, tenant)


def test_triggers_and_functions_do_not_multiply_with_tenants(db):
    model = create_tenant_model(db)
    count_objects = "SELECT (SELECT count(*) FROM pg_proc) + (SELECT count(*) FROM pg_trigger)"
    object_count = fetch_value(db, count_objects)
    db.execute("INSERT INTO ratings SELECT n, 1, n % 2, 1 + n % 5 FROM generate_series(10, 60) n")
    model.refresh()
    assert fetch_value(db, count_objects) == object_count


def test_a_watch_selects_the_user_and_the_tenant(db):
    create_tenant_model(db).call_admin("detach")
    db.execute("CREATE VIEW rated AS TABLE ratings")
    model = Model(db, "rated", tenant_column="tenant", rating_column="rating", time_column="rated_at").attach()
    model.call_admin("watch", "ratings", "SELECT user_id, tenant FROM changed")
    with open_transaction(db):
        db.execute("UPDATE ratings SET tenant = 3 WHERE tenant = 1 AND user_id < 4")
        for tenant in (1, 2, 3):
            assert_tenant_exact(model, tenant)
    model.refresh()
    for tenant in (1, 2, 3):
        assert_tenant_exact(model, tenant)


def test_verify_finds_a_missing_posting_chunk_of_one_tenant(db):
    create_tenant_model(db, next(iter(TENANTS)))
    db.execute(
        "DELETE FROM pgrec.item_posting_chunks"
        " WHERE ctid = (SELECT min(ctid) FROM pgrec.item_posting_chunks WHERE like_user_ids <> '{}')"
    )
    assert ("wrong like list",) in db.execute("SELECT problem FROM pgrec.verify()").fetchall()
