"""On PostgreSQL, the exported script builds the engine's matrix and replaces the target's rows atomically."""

import psycopg
import pytest
from export.helpers import EDGE_CASE_ROWS, LIKE_RULES, export_script, read_matrix
from harness import METRICS, Model, assert_same, create_model, create_ratings, fetch_value
from samples import SMALL, TINY, build_rows_from_likers


def assert_export_matches_engine(model, threshold=0, k=4):
    model.rebuild_matrix(threshold, k)
    model.db.execute(export_script(threshold=threshold, k=k, **model.options))
    assert model.get_matrix()
    assert_same(read_matrix(model.db), model.get_matrix())


@pytest.mark.parametrize("likes", LIKE_RULES)
@pytest.mark.parametrize("metric", METRICS)
def test_matrix_matches_engine(db, metric, likes):
    assert_export_matches_engine(create_model(db, EDGE_CASE_ROWS, metric=metric, likes=likes))


@pytest.mark.parametrize("metric", METRICS)
def test_non_default_settings_match_engine(db, metric):
    settings = {"likes": "at_least", "min_rating": "2.5", "shrinkage": 3, "alpha": 1, "beta": 0.6, "min_support": 2}
    model = create_model(db, EDGE_CASE_ROWS, metric=metric, time_column="rated_at", max_user_items=11, **settings)
    assert_export_matches_engine(model, threshold=0.002 if metric == "rp3beta" else 0.2, k=20)


def test_every_row_is_a_like_without_ratings(db):
    assert_export_matches_engine(create_model(db, [row[:2] for row in SMALL * 2]))


def test_uuid_keys_match_engine(db):
    rows = [(f"{user:032x}", f"{item:032x}", rating) for user, item, rating in SMALL]
    assert_export_matches_engine(create_model(db, rows, types={"user": "uuid", "item": "uuid"}))


def test_rating_equal_to_mean_is_not_a_like(db):
    decimal_rows = [(1, item, rating) for item, rating in enumerate([0.1, 0.3, 0.3, 0.4, 0.4])]
    # The pairs' means are 10/3, 10/3, 11/3, 11/3, 4 and 4, so the user's mean is 11/3.
    ratings_by_item = [(3, 3, 4), (3, 3, 4), (3, 4, 4), (3, 4, 4), (4,), (4,)]
    repeated_rows = [(2, 10 + item, rating) for item, ratings in enumerate(ratings_by_item) for rating in ratings]
    create_ratings(db, decimal_rows + repeated_rows)
    db.execute(export_script(rating_column="rating"))
    assert read_matrix(db) == [(3, 4, 1), (4, 3, 1), (14, 15, 1), (15, 14, 1)]


@pytest.mark.parametrize(("metric", "rating"), [("pearson", 0.1), ("cosine", 0)])
def test_undefined_scores_are_omitted(db, metric, rating):
    create_ratings(db, [(user, item, rating) for user in (1, 2, 3) for item in "AB"])
    db.execute(export_script(rating_column="rating", metric=metric))
    assert read_matrix(db) == []


def test_identifiers_are_quoted(db):
    db.execute('''CREATE SCHEMA shop; CREATE TABLE shop."Order.""Lines""" ("who;--" int, "a""${b}" int)''')
    db.execute('''INSERT INTO shop."Order.""Lines""" VALUES (1, 1), (1, 2)''')
    names = {"source": 'SHOP."Order.""Lines"""', "user_column": "who;--", "item_column": 'a"${b}'}
    db.execute(export_script(target="shop.Order", **names))
    assert read_matrix(db, 'shop."order"') == [(1, 2, 1), (2, 1, 1)]


def test_second_run_replaces_rows_and_preserves_views(db, connect):
    create_ratings(db, build_rows_from_likers(A=[1], B=[1]))
    db.execute(export_script())
    db.execute("CREATE VIEW application_view AS TABLE exported; UPDATE ratings SET item_id = 'C' WHERE item_id = 'B'")
    reader = connect()
    db.execute(export_script().removesuffix("COMMIT;\n"))
    assert read_matrix(reader, "application_view") == [("A", "B", 1), ("B", "A", 1)]
    db.execute("COMMIT")
    assert read_matrix(reader, "application_view") == [("A", "C", 1), ("C", "A", 1)]
    assert fetch_value(db, "SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()") == 0


def test_target_with_other_columns_keeps_its_rows(db):
    create_ratings(db, TINY)
    with pytest.raises(psycopg.errors.UndefinedColumn):
        db.execute(export_script(target="public.ratings"))
    db.execute("COMMIT")  # psql without ON_ERROR_STOP continues to this statement
    assert fetch_value(db, "SELECT count(*) FROM ratings") == len(TINY)


@pytest.mark.parametrize("rating_options", [{}, {"rating_column": "rating"}], ids=["unrated", "rated"])
def test_weights_events_and_tenants_match_engine(db, rating_options):
    create_ratings(db, EDGE_CASE_ROWS)
    db.execute("""
        ALTER TABLE ratings ADD shop_id int, ADD event text, ADD quantity real;
        UPDATE ratings SET shop_id = nullif(id % 3, 0), event = ('{view,view,buy,hide,ping}'::text[])[id % 7],
                           quantity = ('{1,2,0.5,-1,0,NaN,Infinity}'::real[])[id % 8]""")
    options = {"event_column": "event", "event_weights": '{"view": 1, "buy": 5, "hide": -5}'} | rating_options
    model = Model(db, weight_column="quantity", tenant_column="shop_id", **options).attach()
    model.rebuild_matrix(0, 4)
    db.execute(export_script(k=4, **model.options))
    query = "SELECT tenant, u_id, v_id, sim_score FROM {} ORDER BY 1, 2, 3"
    expected = db.execute(query.format("item_item_matrix")).fetchall()
    assert {row[0] for row in expected} == {1, 2}
    assert_same(db.execute(query.format("exported")).fetchall(), expected)
