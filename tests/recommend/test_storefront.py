"""Every list against the oracle, under each setting, key type and access level, and with tenants."""

import uuid
from decimal import Decimal

import pytest
from harness import Model, create_ratings, get_ids, open_transaction, skip_without_icu
from oracle import Oracle
from storefront import (
    ALL_SETTINGS,
    BOOSTS,
    FEATURES,
    GROUPS,
    TIMES,
    WEIGHTS,
    ListChecker,
    build_storefront_oracle,
    create_products,
    create_storefront,
    describe_products,
    generate_events,
    generate_products,
)

from pgrec_sql.install import install
from pgrec_sql.server import Server

SETTINGS = {
    "plain": {},
    "times": TIMES,
    "weights": WEIGHTS,
    "features": FEATURES,
    "groups": GROUPS,
    "boosts": BOOSTS,
    "times and boosts": TIMES | BOOSTS,
    "all": ALL_SETTINGS,
}
KEY_TYPES = {
    "text": lambda number: f"sku-{number}",
    "uuid": lambda number: uuid.UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128),
    "numeric(30, 0)": lambda number: Decimal(number * 10**20),
    "citext": lambda number: f"sku-{number}",
    "text COLLATE case_insensitive": lambda number: f"sku-{number}",
}


def build_oracle(events, products, settings):
    rows = [(user, item, None, time, quantity) for user, item, quantity, time in events]
    oracle = Oracle(rows, rated=False, available=set(get_ids(products)))
    return describe_products(oracle, products, settings)


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_lists_equal_the_oracle_before_and_after_a_rebuild(db, settings):
    model = create_storefront(db, **settings)
    oracle = build_storefront_oracle(model)
    ListChecker(model, oracle).assert_all_lists()
    model.rebuild_matrix(0.011, 5)
    ListChecker(model, oracle, matrix={"threshold": 0.011, "neighbours": 5}).assert_all_lists()


def test_lists_of_a_trained_model_equal_the_oracle(db):
    model = create_storefront(db, **ALL_SETTINGS)
    oracle = build_storefront_oracle(model)
    oracle.fitted_weights = model.train_ranker()
    with open_transaction(db, "REPEATABLE READ READ ONLY"):
        ListChecker(model, oracle).assert_all_lists()


def test_available_items_apart_from_the_item_table(db):
    model = create_storefront(db, **ALL_SETTINGS)
    db.execute("CREATE VIEW in_stock AS SELECT id FROM generate_series(1, 40) id WHERE id % 4 <> 0")
    model.configure(available_items="in_stock")
    model.rebuild_matrix()
    ListChecker(model, build_storefront_oracle(model)).assert_all_lists()


@pytest.mark.parametrize("settings", [{}, TIMES | FEATURES | BOOSTS, ALL_SETTINGS], ids=["plain", "no groups", "all"])
def test_item_lists_equal_the_oracle_for_a_role_without_personal_access(db, new_role, settings):
    model, reader = create_storefront(db, **settings), new_role()
    model.call_admin("grant_access", reader.info.user)
    model.rebuild_matrix()
    oracle = build_storefront_oracle(model)
    oracle.min_item_users = 2
    ListChecker(model.with_connection(reader), oracle).assert_item_lists()
    model.call_admin("grant_access", reader.info.user, personal=True)
    ListChecker(model.with_connection(reader), build_storefront_oracle(model)).assert_all_lists()


@pytest.mark.parametrize("settings", [TIMES | WEIGHTS | FEATURES | BOOSTS, ALL_SETTINGS], ids=["no groups", "all"])
@pytest.mark.parametrize(("key_type", "make_key"), KEY_TYPES.items(), ids=KEY_TYPES)
def test_lists_equal_the_oracle_for_every_key_type(db, key_type, make_key, settings):
    if key_type == "citext":
        db.execute("CREATE EXTENSION citext")
    elif "COLLATE" in key_type:
        skip_without_icu(db)
        db.execute(
            "CREATE COLLATION case_insensitive (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    events = [(make_key(user), make_key(item), *rest) for user, item, *rest in generate_events()]
    products = [(make_key(item), *rest) for item, *rest in generate_products()]
    create_ratings(db, events, user=key_type, item=key_type)
    create_products(db, products, key_type)
    if key_type == "citext" or "COLLATE" in key_type:
        db.execute("UPDATE products SET id = upper(id) WHERE id IN (SELECT item_id FROM ratings)")
    model = Model(db, item_table="products", **settings).attach()
    model.rebuild_matrix()
    ListChecker(model, build_oracle(events, products, settings), make_key).assert_all_lists()


@pytest.mark.parametrize("is_catalog_shared", [False, True], ids=["a catalog for each tenant", "one catalog"])
@pytest.mark.parametrize("settings", [TIMES | WEIGHTS | FEATURES | BOOSTS, ALL_SETTINGS], ids=["no groups", "all"])
def test_each_tenants_lists_equal_the_oracle_of_its_own_rows(db, settings, is_catalog_shared):
    create_ratings(db)
    create_products(db, generate_products() if is_catalog_shared else [])
    db.execute("ALTER TABLE ratings ADD shop text")
    if not is_catalog_shared:
        db.execute("ALTER TABLE products DROP CONSTRAINT products_pkey, ADD shop text, ADD PRIMARY KEY (shop, id)")
    oracles = {}
    for seed, shop in enumerate(["north", "south"]):
        events, products = generate_events(seed), generate_products(0 if is_catalog_shared else seed)
        db.cursor().executemany(
            "INSERT INTO ratings (user_id, item_id, rating, rated_at, shop) VALUES (%s, %s, %s, %s, %s)",
            [(*event, shop) for event in events],
        )
        if not is_catalog_shared:
            db.cursor().executemany(
                "INSERT INTO products VALUES (%s, %s, %s, %s::tsvector, %s, %s, %s)",
                [(*product, shop) for product in products[seed * 5 :]],
            )
        oracles[shop] = build_oracle(events, products[0 if is_catalog_shared else seed * 5 :], settings)
    model = Model(db, item_table="products", tenant_column="shop", **settings).attach()
    model.rebuild_matrix()
    for shop, oracle in oracles.items():
        ListChecker(model, oracle, tenant=shop).assert_all_lists()
    assert model.recommend(1, fallback=True, tenant="unknown") == model.recommend_for_user(1, tenant="unknown") == []


def test_lists_equal_the_oracle_on_a_standby(connect):
    with Server() as primary:
        install(primary.url)
        model = create_storefront(connect(primary.url), **ALL_SETTINGS)
        oracle = build_storefront_oracle(model)
        with Server(standby_of=primary) as standby:
            ListChecker(model.with_connection(connect(standby.url)), oracle).assert_all_lists()
