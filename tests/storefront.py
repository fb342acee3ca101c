"""A seeded shop with times, returns, dislikes and a product table, and a comparison of every list with the oracle."""

import math
import random
from datetime import UTC, datetime, timedelta

import pytest
from harness import Model, assert_same, create_ratings, sample_evenly

START_TIME = datetime(2024, 1, 1, tzinfo=UTC)
USER_COUNT, SOLD_ITEM_COUNT, PRODUCT_COUNT = 30, 32, 40
UNLISTED_ITEMS = {3, 11}  # sold, but missing from the product table
UNKNOWN_KEY = 999

TIMES = {"time_column": "rated_at"}
WEIGHTS = {"weight_column": "rating"}
FEATURES = {"feature_columns": ["brand", "tags", "description"]}
GROUPS = {"group_column": "category", "max_per_group": 2}
BOOSTS = {"boost_column": "boost"}
ALL_SETTINGS = TIMES | WEIGHTS | FEATURES | GROUPS | BOOSTS


def generate_events(seed=0):
    """(user, item, quantity, time) rows. Negative quantities make returns and dislikes."""
    rng = random.Random(seed)
    items = range(1, SOLD_ITEM_COUNT + 1)
    return [
        (user, item, rng.choice([1, 1, 1, 1, 2, 5, -1]), START_TIME + timedelta(seconds=rng.randrange(40 * 86400)))
        for user in range(1, USER_COUNT + 1)
        for item in rng.choices(items, [1 / (item + 1) for item in items], k=rng.randint(1, 9))
    ]


def generate_products(seed=0):
    """(id, brand, tags, description, category, boost) rows. The last few have never been sold."""
    rng = random.Random(seed)
    return [
        (
            item,
            rng.choice(["acme", "bolt", "core", "dune", None]),
            rng.sample(range(12), rng.randint(0, 3)),
            " ".join(rng.sample(["red", "blue", "large", "small", "wool", "steel", "round"], 2)),
            rng.choice(["bags", "cups", "hats", "toys", None]),
            rng.choice([None, None, 1, 1, 1, 0.5, 1.5, 3, 400, 0, -1, math.nan]),
        )
        for item in range(1, PRODUCT_COUNT + 1)
        if item not in UNLISTED_ITEMS
    ]


def create_products(db, rows, key_type="int"):
    db.execute(f"""CREATE TABLE products (
        id {key_type} PRIMARY KEY, brand text, tags int[], description tsvector, category text, boost float8)""")
    db.cursor().executemany("INSERT INTO products VALUES (%s, %s, %s, %s::tsvector, %s, %s)", rows)


def create_storefront(db, **settings):
    create_ratings(db, generate_events())
    create_products(db, generate_products())
    return Model(db, item_table="products", **settings).attach()


def describe_products(oracle, products, settings):
    """Gives the oracle the features, groups and boosts that `settings` name."""
    for item, brand, tags, description, category, boost in products:
        if "feature_columns" in settings:
            values = {"brand": [brand] if brand else [], "tags": tags, "description": description.split()}
            features = {f"{column}={value}" for column in settings["feature_columns"] for value in values[column]}
            oracle.features = oracle.features | {item: features}
        if "group_column" in settings:
            oracle.groups = oracle.groups | {item: category}
        if "boost_column" in settings:
            oracle.boosts = oracle.boosts | {item: boost}
    oracle.max_per_group = settings.get("max_per_group")
    return oracle


def build_storefront_oracle(model):
    return describe_products(model.build_oracle(), generate_products(), model.options)


class ListChecker:
    """Compares published lists with the oracle's. `make_key` turns a number into a key of the model's type."""

    def __init__(self, model, oracle, make_key=int, matrix=None, **fixed_arguments):
        self.model, self.oracle, self.make_key = model, oracle, make_key
        self.matrix, self.fixed_arguments = matrix or {}, fixed_arguments
        self.items = [make_key(item) for item in (1, 2, 3, 9, 20, 27, 31, PRODUCT_COUNT, UNKNOWN_KEY)]
        self.users = [*sample_evenly(oracle.rows_by_user, 6), make_key(UNKNOWN_KEY)]
        among = [make_key(item) for item in range(1, PRODUCT_COUNT + 5, 2)]
        self.filters = [{}, {"k": 3, "among": among, "exclude": among[:2]}, {"k": 50}, {"k": None}]

    def call(self, function, *args, **named):
        return getattr(self.model, function)(*args, **named, **self.fixed_arguments)

    def assert_call(self, function, *args, reads_matrix=True, **named):
        expected = getattr(self.oracle, function)(*args, **named, **(self.matrix if reads_matrix else {}))
        assert_same(self.call(function, *args, **named), expected, (function, args, named))

    def assert_item_lists(self):
        for arguments in self.filters:
            self.assert_call("recommend_trending", reads_matrix=False, **arguments)
            for index, item in enumerate(self.items):
                self.assert_call("recommend_live", item, reads_matrix=False, **arguments)
                self.assert_call("recommend", item, fallback=index % 2 == 0, **arguments)
            for cart in (self.items[:1], self.items[2:], self.items[-2:]):
                self.assert_call("recommend_for_items", cart, **arguments)

    def assert_personal_lists(self):
        given_items = [self.make_key(item) for item in [*range(PRODUCT_COUNT + 2, 0, -1), 5, UNKNOWN_KEY]]
        for user in self.users:
            for index, arguments in enumerate(self.filters):
                self.assert_call("recommend_for_user", user, include_seen=index == 2, **arguments)
            self.assert_call("rank_for_user", user, given_items)
        for user, item in zip(self.users, self.items[1:], strict=False):
            terms = self.call("explain_recommendation", user, item)
            expected = self.oracle.explain_recommendation(user, item, **self.matrix)
            assert {term[:2]: term[2] for term in terms} == pytest.approx({term[:2]: term[2] for term in expected})
        for index, item in enumerate(self.items):
            self.assert_call("recommend_users", item, k=20, include_seen=index % 2 == 0)
        self.assert_call("find_liked_items", self.users * 2, reads_matrix=False)

    def assert_all_lists(self):
        self.assert_item_lists()
        self.assert_personal_lists()
