"""recommend_trending, rank_for_user, explain_recommendation, recommend_users and find_liked_items."""

import math
from datetime import timedelta

import pytest
from harness import copy_rows, create_model, expect_error, fetch_value, get_ids, open_transaction, write_to_backlog
from samples import DENSE, SPARSE, build_rows_from_likers
from storefront import ALL_SETTINGS, PRODUCT_COUNT, START_TIME, create_storefront


def test_trending_halves_a_like_every_two_days(db):
    days = [(1, "old", 0), (2, "old", 0), (3, "old", 0), (1, "recent", 2), (2, "recent", 4), (3, "latest", 4)]
    rows = [(user, item, None, START_TIME + timedelta(days=day)) for user, item, day in days]
    model = create_model(db, rows, rating_column=None, time_column="rated_at")
    assert model.recommend_trending() == [("recent", 1.5), ("latest", 1), ("old", 0.75)]
    assert model.recommend_for_user(99) == [("recent", 0, None), ("latest", 0, None), ("old", 0, None)]
    model.call_admin("configure", reset=["time_column"])
    assert model.recommend_trending() == [("old", 3), ("recent", 2), ("latest", 1)]


def test_trending_lists_ancient_and_untimed_items_last(db):
    rows = [(1, "new", START_TIME), (1, "ancient", START_TIME.replace(year=1900)), (1, "untimed", None)]
    rows += [(user, "untimed twice", None) for user in (1, 2)]
    model = create_model(db, [(*row[:2], None, row[2]) for row in rows], rating_column=None, time_column="rated_at")
    assert get_ids(model.recommend_trending()) == ["new", "ancient", "untimed twice", "untimed"]
    assert model.recommend_trending() == model.build_oracle().recommend_trending()
    assert get_ids(model.recommend_for_user(99, among=["untimed"])) == ["untimed"]


def test_rank_for_user_returns_every_id_with_the_unscored_ones_in_the_order_given(db):
    db.execute("""CREATE TABLE products (id text PRIMARY KEY, boost int);
                  INSERT INTO products VALUES ('A', 1), ('B', 1), ('C', 1), ('disliked', 1), ('hidden', 0)""")
    likes = build_rows_from_likers(A=[1, 2], B=[2], C=[3], hidden=[2], unavailable=[2])
    rows = [*((user, item, 1) for user, item in likes), (1, "disliked", -1)]
    model = create_model(db, rows, item_table="products", boost_column="boost")
    ranked = model.rank_for_user(1, ["unknown", "unavailable", "C", None, "hidden", "B", "disliked", "B", "unknown"])
    assert get_ids(ranked) == ["B", "C", "unknown", "unavailable", "hidden", "disliked"]
    assert ranked[0] == model.recommend_for_user(1)[0] and all(row[1:] == (0, None) for row in ranked[1:])
    assert model.rank_for_user(1, None) == model.rank_for_user(1, []) == model.rank_for_user(1, [None]) == []


def test_contributions_add_up_to_the_logarithm_of_the_score(db):
    model = create_storefront(db, **ALL_SETTINGS)
    signals = set()
    for user in (1, 2, 3):
        for item, score, _ in model.rank_for_user(user, list(range(1, PRODUCT_COUNT + 1))):
            terms = model.explain_recommendation(user, item)
            contributions = [contribution for *_, contribution in terms]
            assert contributions == sorted(contributions, reverse=True)
            assert math.exp(sum(contributions)) == pytest.approx(score) if score else terms == []
            signals.update(get_ids(terms))
    assert {"similarity", "content", "repeat", "trend_short", "boost"} <= signals
    assert model.explain_recommendation(None, 1) == model.explain_recommendation(1, None) == []


def test_an_audience_is_the_likers_of_the_neighbours(db):
    likes = build_rows_from_likers(item=[1, 2], near=[1, 2, 3, 5], far=[2, 3, 4, 6, 7], unrelated=[8])
    rows = [*((user, item, 1) for user, item in likes), (5, "item", -1), (6, "near", -1)]
    model = create_model(db, rows)
    audience = model.recommend_users("item")
    assert [(user, because) for user, _, because in audience] == [(3, "near"), (4, "far"), (7, "far")]
    assert get_ids(model.recommend_users("item", 3, include_seen=True)) == [2, 1, 3]
    assert model.recommend_users("unknown") == model.recommend_users(None) == []


def test_find_liked_items_counts_distinct_users_as_of_now(db):
    model = create_model(db, build_rows_from_likers(A=[1, 2, 3], B=[2, 4], C=[1], D=[4]))
    assert model.find_liked_items([1, 2, 2, None, 99]) == [("A", 2), ("B", 1), ("C", 1)]
    assert model.find_liked_items([]) == model.find_liked_items(None) == []
    write_to_backlog(db, [("DELETE FROM ratings WHERE user_id = 1 AND item_id = 'A'", None)])
    with open_transaction(db):
        copy_rows(db, [(9, "new"), (2, "new"), (4, "other")])
        assert model.find_liked_items([1, 2, 9]) == [("new", 2), ("A", 1), ("B", 1), ("C", 1)]


def test_find_liked_items_reads_through_the_gin_index(db):
    model = create_model(db, SPARSE, likes="all")
    counters = """SELECT pg_stat_get_xact_numscans(indexrelid), pg_stat_get_xact_numscans(indrelid),
                         pg_stat_get_xact_tuples_fetched(indrelid) + pg_stat_get_xact_tuples_fetched(indexrelid)
                  FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid JOIN pg_am ON pg_am.oid = relam
                  WHERE indrelid = 'pgrec.item_posting_chunks'::regclass AND amname = 'gin'"""
    with db.transaction():
        before = db.execute(counters).fetchone()
        liked = model.find_liked_items([1, 2, 3], None)
        after = db.execute(counters).fetchone()
    index_scans, sequential_scans, fetched_rows = (end - start for start, end in zip(before, after, strict=True))
    assert liked == model.build_oracle().find_liked_items([1, 2, 3], None)
    assert (index_scans, sequential_scans) == (1, 0)
    assert len(liked) <= fetched_rows < fetch_value(db, "SELECT count(*) / 10 FROM pgrec.item_posting_chunks")


@pytest.mark.parametrize(
    ("function", "subject", "argument", "limit"),
    [
        ("recommend", {"id": 1}, "exclude", 100_000),
        ("recommend_live", {"id": 1}, "among", 100_000),
        ("recommend_for_user", {"user_id": 1}, "among", 100_000),
        ("recommend_trending", {}, "exclude", 100_000),
        ("recommend_for_items", {}, "ids", 10_000),
        ("rank_for_user", {"user_id": 1}, "ids", 10_000),
        ("find_liked_items", {}, "user_ids", 10_000),
    ],
)
def test_an_array_past_its_limit_is_refused(db, function, subject, argument, limit):
    call = getattr(create_model(db, [(1, 1), (1, 2)]), function)
    call(**subject, **{argument: list(range(limit))})
    with expect_error(argument, limit, sqlstate="22023"):
        call(**subject, **{argument: list(range(limit + 1))})


def test_a_k_past_its_limit_is_refused(tiny):
    for function, subject in [("recommend_trending", []), ("recommend_users", ["A"]), ("find_liked_items", [[1]])]:
        assert getattr(tiny, function)(*subject, k=100_000) == getattr(tiny, function)(*subject, k=None)
        for k in (-1, 100_001):
            with expect_error(k, sqlstate="22023"):
                getattr(tiny, function)(*subject, k=k)


@pytest.mark.parametrize("freshness", ["immediate", "deferred"])
def test_the_computed_like_list_equals_the_view(db, freshness):
    db.execute("CREATE TABLE products AS SELECT generate_series(0, 160) AS id")
    rows = [(2**31 - 7919 * user * (user % 2 + 1), item, rating) for user, item, rating in DENSE]
    model = create_model(db, rows, item_table="products", freshness=freshness)

    def assert_like_lists():
        computed = dict(db.execute("SELECT id, products.like_user_ids FROM products").fetchall())
        assert computed == {item: [] for item in range(161)} | model.get_likes()

    assert_like_lists()
    write_to_backlog(
        db, [("DELETE FROM ratings WHERE id % 50 = 0", None), ("UPDATE ratings SET user_id = -1 WHERE id < 9", None)]
    )
    assert_like_lists()
    model.refresh()
    assert_like_lists()
    db.execute("UPDATE pgrec.item_posting_chunks SET like_user_numbers = NULL WHERE member_count < 128")  # as upgraded
    assert_like_lists()
