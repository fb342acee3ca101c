"""Item features: their sync, content neighbours, and what they do for a new item."""

import random

import pytest
from harness import Model, assert_same, create_model, fetch_column, fetch_value, get_ids
from oracle import Oracle
from oracle.features import MAX_BLOCK_SIZE, MAX_BLOCKS_PER_ITEM
from samples import build_rows_from_likers

FILMS = """CREATE TABLE films (id text PRIMARY KEY, director text, genres text[], plot tsvector, stock int);
           INSERT INTO films VALUES ('Alien', 'Scott', '{horror,space}', 'crew ship', 1),
                                    ('Aliens', 'Cameron', '{action,space}', 'marines ship', 1),
                                    ('Amelie', 'Jeunet', '{romance}', 'paris', 1),
                                    ('Titanic', 'Cameron', '{romance}', NULL, 1)"""
LIKES = build_rows_from_likers(Alien=[1, 2], Aliens=[1, 2], Amelie=[3, 4], Titanic=[3])


@pytest.fixture
def films(db):
    db.execute(FILMS)
    model = create_model(db, LIKES, item_table="films", feature_columns=["director", "genres", "plot"])
    model.rebuild_matrix()
    return model


def list_feature_row_versions(db):
    return fetch_column(db, "SELECT (item_id, xmin, xmax)::text FROM pgrec.item_features ORDER BY item_id")


def create_tagged_catalog(db, tags_by_item):
    db.execute("CREATE TABLE products (id int PRIMARY KEY, tags int[])")
    with db.cursor().copy("COPY products FROM STDIN") as writer:
        for row in tags_by_item.items():
            writer.write_row(row)
    return create_model(db, [(1, 0)], item_table="products", feature_columns=["tags"])


def test_a_new_item_gets_neighbours_and_an_audience_at_the_next_refresh(db, films):
    db.execute("INSERT INTO films VALUES ('Prometheus', 'Scott', '{horror,space}', 'crew')")
    assert films.recommend("Prometheus") == films.recommend_users("Prometheus") == []
    films.refresh()
    assert get_ids(films.recommend("Prometheus")) == ["Alien", "Aliens"]
    assert [(user, because) for user, _, because in films.recommend_users("Prometheus")] == [(1, "Alien"), (2, "Alien")]
    assert films.recommend_for_user(1, 1)[0][::2] == ("Prometheus", "Alien")
    assert films.recommend_live("Prometheus") == []
    assert "Prometheus" not in films.get_likes()


def test_content_neighbours_follow_the_matrix_with_lower_scores(films):
    (first, first_score), *filled = films.recommend("Titanic")
    assert (first, first_score) == ("Amelie", 0.5)
    assert get_ids(filled) == ["Aliens"] and 0 < filled[0][1] <= 0.25
    assert films.recommend("Titanic", fallback=True) == [(first, first_score), *filled, ("Alien", 0)]


def test_changed_and_deleted_rows_count_after_a_refresh(db, films):
    db.execute(
        "UPDATE films SET director = CASE id WHEN 'Alien' THEN 'Cameron' WHEN 'Aliens' THEN 'Scott' ELSE director END"
    )
    films.refresh()
    assert get_ids(films.recommend("Titanic")) == ["Amelie", "Alien"]
    db.execute("DELETE FROM films WHERE id = 'Titanic'")
    films.refresh()
    assert films.recommend("Titanic") == [("Amelie", 0.5)]


def test_unchanged_features_are_not_rewritten(db, films):
    versions = list_feature_row_versions(db)
    db.execute("UPDATE films SET stock = stock + 1")
    films.refresh()
    assert list_feature_row_versions(db) == versions
    db.execute("UPDATE films SET plot = 'montmartre' WHERE id = 'Amelie'")  # one unshared feature for another
    films.refresh()
    assert list_feature_row_versions(db) == versions


def test_configure_changes_and_removes_features(db, films):
    films.configure(feature_columns=["genres"])
    assert get_ids(films.recommend("Titanic")) == ["Amelie"]
    films.call_admin("configure", reset=["feature_columns"])
    assert fetch_value(db, "SELECT count(*) FROM pgrec.item_features") == 0
    films.configure(feature_columns=["director"], fill=False)
    films.refresh()
    assert get_ids(films.recommend("Titanic")) == ["Amelie", "Aliens"]


def test_null_and_empty_values_are_no_features_and_columns_do_not_mix(db):
    db.execute("""CREATE TABLE products (id int PRIMARY KEY, "Colour's name" text, features text[], sold_on date);
                  INSERT INTO products VALUES
                    (1, '', '{red,NULL}', NULL), (2, '', '{NULL,""}', NULL),
                    (3, 'red', NULL, '2024-01-01'), (4, NULL, '{{a,b},{c,d}}', '2024-01-01')""")
    model = create_model(db, [(1, 1)], item_table="products", feature_columns=["Colour's name", "features", "sold_on"])
    assert [get_ids(model.recommend(item)) for item in (1, 2, 3, 4)] == [[], [], [4], [3]]


def test_content_neighbours_equal_the_oracle_where_features_span_several_blocks(db):
    rng = random.Random(0)
    tags = {item: rng.choices(range(40), [1 / (tag + 1) for tag in range(40)], k=item % 16) for item in range(500)}
    model = create_tagged_catalog(db, tags)
    oracle = Oracle([], rated=False)
    oracle.features = {item: {f"tags={tag}" for tag in item_tags} for item, item_tags in tags.items()}
    for item in range(0, 500, 13):
        assert_same(model.recommend(item, None), oracle.find_content_neighbours(item), item)


def test_a_common_feature_reads_a_bounded_number_of_rows_through_the_gin_index(db):
    model = create_tagged_catalog(db, {item: [0, 1 + item % 2, 10 + item // 4] for item in range(3000)})
    with db.transaction():
        counters = """SELECT pg_stat_get_xact_numscans(index), pg_stat_get_xact_tuples_returned(index)
                      FROM CAST('pgrec.item_features_by_block' AS regclass) index"""
        scans_before, rows_before = db.execute(counters).fetchone()
        neighbours = get_ids(model.recommend(1001, 4))
        scans_after, rows_after = db.execute(counters).fetchone()
    assert neighbours[:3] == [1003, 1000, 1002]
    assert scans_after > scans_before and rows_after - rows_before <= 3 * MAX_BLOCK_SIZE
    assert fetch_value(db, "SELECT max(cardinality(block_ids)) FROM pgrec.item_features") <= MAX_BLOCKS_PER_ITEM


def test_a_tenant_with_items_and_no_interactions_gets_content_neighbours(db):
    db.execute("""CREATE TABLE events (shop int, user_id int, item_id int);
                  CREATE TABLE products (shop int, item_id int, brand text, PRIMARY KEY (shop, item_id));
                  INSERT INTO products VALUES (1, 1, 'acme'), (1, 2, 'acme')""")
    model = Model(db, "events", item_table="products", tenant_column="shop", feature_columns=["brand"]).attach()
    versions = list_feature_row_versions(db)
    db.execute("INSERT INTO products VALUES (2, 1, 'acme'), (2, 2, 'bolt'), (2, 3, 'acme'), (3, 1, 'a'), (3, 4, 'a')")
    assert model.call_scalar("refresh_matrix", 0) > 0
    model.refresh()
    assert [model.recommend(1, tenant=shop) for shop in (1, 2, 3)] == [[(2, 1)], [(3, 1)], [(4, 1)]]
    assert set(versions) < set(list_feature_row_versions(db))
    db.execute("DELETE FROM products WHERE shop > 1")
    model.refresh()
    assert list_feature_row_versions(db) == versions


@pytest.mark.parametrize(
    ("column_type", "shared_value", "other_value"),
    [("boolean", "t", "f"), ("numeric(3, 0)", "1", "2"), ("mood", "calm", "tense")],
)
def test_a_scalar_column_can_be_a_feature_or_a_group(db, column_type, shared_value, other_value):
    db.execute(f"CREATE TYPE mood AS ENUM ('calm', 'tense'); CREATE TABLE products (id int, kind {column_type})")
    db.cursor().executemany("INSERT INTO products VALUES (%s, %s)", enumerate([shared_value] * 3 + [other_value], 1))
    model = create_model(db, [(1, 2), (1, 3), (1, 4)], item_table="products", feature_columns=["kind"])
    assert get_ids(model.recommend(1)) == [2, 3]
    model.configure(group_column="kind", max_per_group=1)
    assert get_ids(model.recommend_trending()) == [2, 4]


def test_detach_deletes_the_features(db, films):
    films.call_admin("detach")
    assert (
        fetch_value(db, "SELECT (SELECT count(*) FROM pgrec.item_features) + count(*) FROM pgrec.feature_states") == 0
    )
