"""k, among, exclude, available_items, groups, boosts and padding, on every list."""

from datetime import timedelta
from functools import partial

import pytest
from harness import assert_same, copy_rows, create_model, expect_error, get_ids, open_transaction
from samples import WIDE, build_rows_from_likers
from storefront import START_TIME

# User n likes items 0 to n, so 1, 2, 3... is the order of item 0's neighbours and of the like counts.
NESTED_LIKES = [(user, item) for user in range(25) for item in range(user + 1)]
LISTS = {"recommend_live": 0, "recommend": 0, "recommend_for_user": 0, "recommend_for_items": [0]}


@pytest.fixture(params=["before a rebuild", "from the matrix"])
def nested(db, request):
    model = create_model(db, NESTED_LIKES)
    if request.param == "from the matrix":
        model.rebuild_matrix()
    return model


def test_k_among_and_exclude(nested):
    for function, subject in LISTS.items():
        for arguments, expected in [
            ({}, range(1, 11)),
            ({"k": 0}, []),
            ({"k": None}, range(1, 25)),
            ({"k": 2**31 - 1}, range(1, 25)),
            ({"k": 2, "among": None, "exclude": None}, [1, 2]),
            ({"k": 2, "among": [24, 0, 20, 20, 22, 99, None]}, [20, 22]),
            ({"k": 2, "exclude": [1, 3, 99, None]}, [2, 4]),
            ({"k": 2, "exclude": []}, [1, 2]),
            ({"among": [5, 6], "exclude": [5]}, [6]),
            ({"among": []}, []),
            ({"among": [99]}, []),
        ]:
            assert get_ids(getattr(nested, function)(subject, **arguments)) == list(expected), (function, arguments)


@pytest.mark.parametrize("stock", ["stock", "in_stock"])
def test_unavailable_items_are_replaced_by_the_next_best(db, nested, stock):
    db.execute("""CREATE TABLE stock (shelf int, id int PRIMARY KEY);
                  INSERT INTO stock SELECT 1, generate_series(11, 30);
                  CREATE VIEW in_stock AS SELECT id, shelf FROM stock""")
    nested.configure(available_items=stock)
    for first in (11, 12):
        for function, subject in LISTS.items():
            assert get_ids(getattr(nested, function)(subject)) == list(range(first, first + 10)), function
        assert get_ids(nested.recommend_for_user(999, 1)) == get_ids(nested.recommend(999, 1, fallback=True)) == [first]
        db.execute("DELETE FROM stock WHERE id = 11")
    assert nested.get_status().stale_items == 0


def test_available_items_defaults_to_the_item_table(db):
    db.execute("CREATE TABLE products (sku text PRIMARY KEY); INSERT INTO products VALUES ('C')")
    model = create_model(db, build_rows_from_likers(A=[1], B=[1], C=[1]), item_table="products")
    model.rebuild_matrix()
    assert model.recommend_live("A") == model.recommend("A") == [("C", 1)]
    assert len(model.get_matrix()) == 6  # filters apply when reading


def test_fallback_pads_with_the_most_liked_then_by_id(db):
    model = create_model(db, build_rows_from_likers(A=[1, 9], B=[1], E=[2, 3], D=[4, 5], C=[6], F=[2, 3, 4]))
    model.rebuild_matrix()
    assert model.recommend("A") == model.recommend("A", None, fallback=True) == [("B", 0.5)]
    assert model.recommend("A", fallback=True) == [("B", 0.5), ("F", 0), ("D", 0), ("E", 0), ("C", 0)]
    assert get_ids(model.recommend("unknown", 3, exclude=["F"], fallback=True)) == ["A", "D", "E"]
    assert get_ids(model.recommend("A", among=["A", "C"], fallback=True)) == ["C"]
    assert model.recommend("A", among=[], fallback=True) == []
    copy_rows(db, build_rows_from_likers(new=[10, 11, 12, 13]))
    db.execute("DELETE FROM ratings WHERE item_id = 'F'")
    model.refresh()
    assert_same(model.recommend_for_user(99), model.build_oracle().recommend_for_user(99))


def test_live_filters_apply_to_items_that_are_only_in_the_backlog(db, tiny):
    with open_transaction(db):
        copy_rows(db, [(1, "new", 5), (1, "newer", 5)])
        assert get_ids(tiny.recommend_live("A", among=["new"])) == ["new"]
        assert get_ids(tiny.recommend_live("new", exclude=["newer", "B"])) == ["A"]


def test_a_null_or_unknown_id_has_no_neighbours(tiny):
    for item in (None, "unknown"):
        assert tiny.recommend_live(item) == tiny.recommend(item) == []
        assert tiny.recommend_for_items([item]) == tiny.recommend_for_items(None) == tiny.recommend_for_user(None)
    assert tiny.similar_users(None) == tiny.similar_users(99) == []


def test_a_negative_k_is_refused(nested):
    for function, subject in {**LISTS, "similar_users": 0}.items():
        for given_id in (subject, None):
            with expect_error("-3", sqlstate="22"):
                getattr(nested, function)(given_id, k=-3)


def test_an_unknown_metric_is_refused(tiny):
    with expect_error("dice", "jaccard", sqlstate="22"):
        tiny.recommend_live("A", metric="dice")
    with expect_error("dice", "jaccard", sqlstate="22"):
        tiny.item_similarity("A", "B", "dice")


def test_available_items_can_be_replaced_after_it_is_dropped(db, nested):
    db.execute("CREATE TABLE stock (k int PRIMARY KEY, item int, score int); INSERT INTO stock VALUES (5, 6, 7)")
    nested.configure(available_items="stock")
    assert get_ids(nested.recommend(0, 1)) == [5]
    db.execute("DROP TABLE stock")
    assert "available_items" in nested.get_status().advice
    nested.configure(available_items="")
    assert get_ids(nested.recommend(0, 1)) == [1]


def test_recommend_gives_at_most_the_k_of_the_matrix_with_or_without_filters(db):
    model = create_model(db, NESTED_LIKES)
    model.rebuild_matrix(0, 5)
    assert get_ids(model.recommend(0, 20)) == get_ids(model.recommend(0, None)) == [1, 2, 3, 4, 5]
    assert get_ids(model.recommend(0, 20, exclude=[2])) == [1, 3, 4, 5, 6]
    assert get_ids(model.recommend(0, 20, among=list(range(10, 25)))) == [10, 11, 12, 13, 14]


def test_a_continued_list_stays_in_descending_order_while_the_matrix_is_stale(db):
    model = create_model(db, NESTED_LIKES)
    model.rebuild_matrix(0, 3)
    copy_rows(db, [(user, 99) for user in range(25)])
    model.assert_drains()
    assert get_ids(model.recommend(0, exclude=[2])) == [1, 3, 4]
    assert model.recommend(0, among=[99]) == [(99, 1)]


def test_groups_are_limited_and_lists_still_reach_k(db):
    db.execute("""CREATE TABLE products AS
                  SELECT id, CASE WHEN id <= 20 THEN 'bags' WHEN id = 21 THEN 'cups' END AS category
                  FROM generate_series(0, 24) id""")
    model = create_model(db, NESTED_LIKES, item_table="products", group_column="category", max_per_group=2)
    for function, subject in LISTS.items():
        assert get_ids(getattr(model, function)(subject, 5)) == [1, 2, 21, 22, 23], function
    assert get_ids(model.recommend_trending(5)) == get_ids(model.find_liked_items([24], 5)) == [0, 1, 21, 22, 23]
    assert get_ids(model.rank_for_user(0, [3, 2, 1])) == [1, 2, 3]


def test_boosts_are_read_at_each_call(db):
    db.execute("CREATE TABLE products AS SELECT id, NULL::numeric AS boost FROM generate_series(0, 24) id")
    model = create_model(db, NESTED_LIKES, item_table="products", boost_column="boost")
    [(_, plain_score, _)] = model.recommend_for_user(0, among=[24])
    db.execute("UPDATE products SET boost = CASE id WHEN 24 THEN 100 WHEN 1 THEN 0 WHEN 23 THEN 1e-999 END")
    assert model.recommend_for_user(0, 1) == [(24, pytest.approx(100 * plain_score), 0)]
    assert model.recommend_trending(3) == [(24, 100), (0, 25), (2, 23)]
    assert get_ids(model.recommend(0, 2)) == get_ids(model.recommend_live(0, 2)) == [2, 3]
    db.execute("UPDATE products SET boost = 1e999 WHERE id = 23")
    assert get_ids(model.recommend_for_user(0, 2)) == get_ids(model.recommend_trending(2)) == [23, 24]


@pytest.mark.parametrize("settings", [{}, {"group_column": "category", "max_per_group": 3, "boost_column": "boost"}])
def test_a_longer_list_extends_a_shorter_one(db, settings):
    db.execute("""CREATE TABLE products AS
                  SELECT id, id % 150 AS category, 1 + id % 7 / 3.0 AS boost, ARRAY[id % 11, 20 + id % 13] AS tags
                  FROM generate_series(1, 3000) id WHERE id % 3 > 0;
                  ALTER TABLE products ADD PRIMARY KEY (id)""")
    rows = [(*row, START_TIME + timedelta(minutes=index)) for index, row in enumerate(WIDE[:3000])]
    model = create_model(db, rows, item_table="products", time_column="rated_at", feature_columns=["tags"], **settings)
    model.rebuild_matrix(0, 20)
    item = rows[0][1]
    calls = [
        partial(model.recommend, item, fallback=True),
        partial(model.recommend_live, item),
        partial(model.recommend_for_items, [item]),
        partial(model.recommend_for_user, rows[0][0]),
        partial(model.recommend_users, item),
        model.recommend_trending,
    ]
    for call in calls:
        longest = call(k=200)
        assert all(call(k=k) == longest[:k] for k in (1, 7, 20, 21, 120)), call
