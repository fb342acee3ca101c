"""A role without personal access cannot read one user's history through an item that only that user has."""

import pytest
from harness import METRICS, copy_rows, create_model, get_ids, open_transaction
from samples import generate_visits

# Only user 1 has 'secret'. Both users' ratings rise together, so that every metric is positive.
RATINGS = [(1, "secret", 5), (1, "A", 5), (1, "B", 4), (2, "A", 2), (2, "B", 1)]


@pytest.fixture
def create_reader(new_role):
    def create(model):
        connection = new_role()
        model.call_admin("grant_access", connection.info.user)
        return model.with_connection(connection)

    return create


@pytest.mark.parametrize("has_matrix", [False, True])
@pytest.mark.parametrize("metric", METRICS)
def test_a_one_user_item_has_no_neighbours_and_is_no_neighbour(db, create_reader, metric, has_matrix):
    model = create_model(db, RATINGS, likes="all", metric=metric)
    reader = create_reader(model)
    if has_matrix:
        model.rebuild_matrix()
    assert reader.recommend("secret") == reader.recommend_live("secret") == []
    assert reader.recommend_for_items(["secret"], None) == reader.recommend("secret", among=["A"]) == []
    assert reader.recommend("secret", fallback=True) == reader.recommend("unknown", exclude=["secret"], fallback=True)
    for rows in (reader.recommend("A"), reader.recommend_live("A"), reader.recommend_for_items(["A"], None)):
        assert get_ids(rows) == ["B"]
    assert get_ids(reader.recommend("B", 1)) == ["A"]
    assert reader.item_similarity("secret", "A") == reader.item_similarity("A", "secret") == [(0,)]
    assert reader.get_matrix() == [row for row in model.get_matrix() if "secret" not in row]
    assert metric == "pearson" or get_ids(model.recommend("secret")) == ["A", "B"]


def test_the_metric_of_the_call_decides_who_counts_as_a_user(db, create_reader):
    model = create_model(db, [*RATINGS, (2, "secret", 1)], likes="at_least", min_rating=2)
    reader = create_reader(model)
    assert reader.recommend_live("secret") == []
    assert get_ids(reader.recommend_live("secret", metric="cosine")) == ["B", "A"]


def test_learned_lists_count_likers_under_a_rating_metric_too(db, create_reader):
    rows = [(user, item, 5, time) for user, item, _, time in generate_visits()]
    user, *_, time = rows[0]
    secret = 9999  # rated by two users, and liked by one
    rows += [(user, secret, 5, time), (9999, secret, 1, time)]
    model = create_model(db, rows, time_column="rated_at", likes="at_least", metric="cosine")
    reader = create_reader(model)
    model.rebuild_matrix(threshold=1)  # no pairs, so that only the learned lists connect the items
    model.train_ranker()
    assert secret in {because for *_, because in model.recommend_for_items([secret], None)}
    assert {because for *_, because in reader.recommend_for_items([secret], None)} == {None}


def test_a_stale_list_is_hidden_once_its_item_has_lost_its_users(db, create_reader):
    model = create_model(db, RATINGS, likes="all")
    reader = create_reader(model)
    model.rebuild_matrix()
    db.execute("DELETE FROM ratings WHERE item_id = 'secret'")
    model.assert_drains()
    assert reader.recommend("secret") == [] and get_ids(reader.recommend("A")) == ["B"]


def test_live_reads_count_users_in_the_backlog(db, create_reader):
    model = create_model(db, RATINGS, likes="all")
    reader = create_reader(model)
    with open_transaction(db, "REPEATABLE READ"):
        copy_rows(db, [(3, "secret", 5)])
        db.execute("DELETE FROM ratings WHERE user_id = 2 AND item_id = 'B'")
    assert get_ids(reader.recommend_live("secret")) == ["A"]
    assert reader.recommend_live("B") == []


def test_content_neighbours_reveal_no_history(db, create_reader):
    db.execute("""CREATE TABLE products (id text PRIMARY KEY, brand int);
                  INSERT INTO products VALUES ('secret', 1), ('new', 1), ('A', 2), ('B', 1)""")
    reader = create_reader(create_model(db, RATINGS, likes="all", item_table="products", feature_columns=["brand"]))
    assert reader.recommend("secret") == [("B", 1), ("new", 1)]
    assert reader.recommend("new") == [("B", 1)]


def test_the_owners_security_definer_function_sees_every_neighbour(db, create_reader):
    reader = create_reader(create_model(db, RATINGS, likes="all"))
    db.execute("""CREATE FUNCTION list_similar(id text) RETURNS SETOF text LANGUAGE sql SECURITY DEFINER
                  BEGIN ATOMIC SELECT item_id FROM recommend(id); END""")
    assert get_ids(reader.list_similar("secret")) == ["A", "B"]
