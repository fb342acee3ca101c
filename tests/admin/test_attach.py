"""attach and detach."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    Model,
    call_function,
    copy_rows,
    create_model,
    create_ratings,
    expect_error,
    fetch_column,
    fetch_value,
    list_catalog_objects,
    list_pgrec_tables,
    wait_until_blocked,
)
from samples import TINY


@pytest.fixture
def ratings(db):
    create_ratings(db, TINY)
    db.execute("ALTER TABLE ratings ADD note text, ADD tags jsonb")


def test_attach_needs_only_a_source_and_two_columns(db, ratings):
    db.execute("SELECT pgrec.attach('ratings', 'user_id', 'item_id')")
    Model(db).assert_exact()
    defaults = {"likes": "all", "metric": "jaccard", "min_rating": 3, "shrinkage": 100, "alpha": 0.7, "beta": 0.3}
    assert Model(db).get_status().settings.items() >= (defaults | {"min_support": 1, "max_user_items": 10_000}).items()


def test_attach_builds_user_index_only_if_missing(db, ratings):
    indexes = "SELECT count(*) FROM pg_index WHERE indrelid = 'ratings'::regclass"
    db.execute("CREATE INDEX ON ratings (item_id, user_id); CREATE INDEX ON ratings (user_id) WHERE rating > 3")
    Model(db).attach()
    assert fetch_value(db, indexes) == 4
    Model(db, schema="second").attach()
    assert fetch_value(db, indexes) == 4


def test_models_in_one_database_are_independent(db, ratings):
    first = Model(db, rating_column="rating").attach()
    swapped = Model(db, schema="swapped", user_column="item_id", item_column="user_id", metric="rp3beta").attach()
    first.rebuild_matrix(0, 1)
    swapped.rebuild_matrix(0, 2)
    first.configure(likes="at_least")
    copy_rows(db, [(5, "A", 5), (5, "F", 4)])
    for model, k in [(first, 1), (swapped, 2)]:
        model.assert_exact()
        model.refresh()
        model.assert_matrix(0, k)
    first.call_admin("detach")
    db.execute("DELETE FROM ratings WHERE user_id = 2")
    swapped.assert_exact()
    assert fetch_column(db, "SELECT schema FROM pgrec.status") == ["swapped"]


def test_model_is_independent_of_callers_search_path(db, ratings, connect):
    db.execute("CREATE SCHEMA shop; ALTER TABLE ratings SET SCHEMA shop; SET search_path = shop")
    Model(db, schema="shop").attach()
    model = Model(connect(), "shop.ratings", "shop")
    model.db.execute("SET search_path = ''")
    copy_rows(model.db, [(5, "A"), (5, "F")], "shop.ratings")
    model.rebuild_matrix()
    model.assert_exact()
    model.assert_matrix()


@pytest.mark.parametrize(
    ("options", "mentions"),
    [
        ({"source": "nowhere"}, ["nowhere"]),
        ({"source": "ratings_id_seq"}, ["ratings_id_seq"]),
        ({"source": "not a name"}, ["not a name"]),
        ({"user_column": "userid"}, ["userid", "user_id"]),
        ({"user_column": None}, ["user_column"]),
        ({"item_column": "ITEM_ID"}, ["ITEM_ID"]),
        ({"item_column": "user_id"}, ["user_id"]),
        ({"rating_column": "stars"}, ["stars"]),
        ({"time_column": "when"}, ["when"]),
        ({"user_column": "rating"}, ["real"]),
        ({"item_column": "tags"}, ["jsonb"]),
        ({"rating_column": "note"}, ["note", "text"]),
        ({"item_table": "nowhere"}, ["nowhere"]),
        ({"item_table": "ratings"}, ["ratings"]),  # its key is a number, the items are text
        ({"row_filter": "quantity > 0"}, ["quantity"]),
        ({"row_filter": "rating +"}, ["rating +"]),
        ({"row_filter": "rating"}, ["rating"]),
        ({"row_filter": "rated_at > now()"}, ["now()", "max_age"]),
        ({"row_filter": "user_id IN (SELECT 1)"}, ["SELECT 1"]),
        ({"schema": "pgrec"}, ["pgrec"]),
        ({"schema": "_pgrec"}, ["_pgrec"]),
        ({"schema": "s" * 64}, ["s" * 63]),
        ({"metric": "cosine"}, ["cosine", "rating"]),
        ({"likes": "above_mean"}, ["above_mean", "rating"]),
    ],
    ids=lambda case: str(case)[:40] if isinstance(case, dict) else "",
)
def test_invalid_attach_arguments_are_rejected(db, ratings, options, mentions):
    before = list_catalog_objects(db)
    with expect_error(*mentions):
        Model(db, **options).attach()
    assert list_catalog_objects(db) == before


def test_temporary_source_is_rejected(db):
    db.execute("CREATE TEMP TABLE visits (user_id int, item_id int)")
    with expect_error("visits"):
        Model(db, "visits").attach()


def test_rating_features_are_rejected_without_rating_column(db):
    model = create_model(db, [(1, "A"), (1, "B")])
    for call in [
        lambda: model.predict_rating(1, "A"),
        lambda: model.recommend_live("A", metric="cosine"),
        lambda: model.item_similarity("A", "B", "pearson"),
        lambda: model.configure(metric="pearson"),
        lambda: model.configure(likes="at_least"),
    ]:
        with expect_error("rating"):
            call()


@pytest.mark.parametrize(
    ("application_ddl", "name"),
    [
        ("CREATE TABLE item_item_matrix ()", "item_item_matrix"),
        ("CREATE VIEW item_likes AS SELECT 1", "item_likes"),
        ("CREATE TYPE user_user_matrix AS ENUM ()", "user_user_matrix"),
        ("CREATE FUNCTION recommend(point) RETURNS int RETURN 1", "recommend"),
        ("CREATE FUNCTION refresh_matrix(max_seconds float8) RETURNS bigint RETURN 1", "refresh_matrix"),
        ("ALTER TABLE movies ADD like_user_ids int[]", "like_user_ids"),
        ("SELECT pgrec.attach('ratings', 'item_id', 'user_id')", "public"),
    ],
)
def test_name_conflict_is_rejected(db, ratings, application_ddl, name):
    db.execute(f"CREATE TABLE movies (id text PRIMARY KEY); {application_ddl}")
    with expect_error(name, sqlstate="42"):
        Model(db, item_table="movies").attach()


def test_schema_without_model_is_rejected(db, tiny):
    role = [db.info.user]
    calls = {"configure": [], "detach": [], "verify": [], "evaluate": [], "tune": [], "start_rebuild": []}
    for function, args in (
        calls | {"grant_access": role, "revoke_access": role, "watch": ["ratings", "TABLE changed"]}
    ).items():
        with expect_error("shop"):
            call_function(db, "pgrec", function, *args, schema="shop")


@pytest.mark.parametrize("schema", ["public", "created by attach"])
def test_detach_removes_all_objects_and_rows(db, ratings, schema):
    db.execute("CREATE TABLE movies (id text PRIMARY KEY)")

    def read_state():
        return list_catalog_objects(db), {
            table: fetch_value(db, f"SELECT count(*) FROM {table}") for table in list_pgrec_tables(db)
        }

    before = read_state()
    for _ in range(2):
        model = Model(db, schema=schema, rating_column="rating", item_table="movies").attach()
        model.rebuild_matrix()
        model.rebuild_user_matrix()
        with db.transaction():
            copy_rows(db, [(5, "A", 5)])  # its commit trigger is still pending
            model.call_admin("detach")
        assert read_state() == before


def test_detach_keeps_schema_with_application_objects(db, ratings):
    model = Model(db, schema="shop").attach()
    db.execute("CREATE TABLE shop.orders ()")
    model.call_admin("detach")
    assert db.execute("TABLE shop.orders").fetchall() == []


@pytest.mark.parametrize("dependency", ["item_item_matrix", "recommend_live('A')"])
def test_detach_fails_with_dependent_objects(db, tiny, dependency):
    db.execute(f"CREATE VIEW front_page AS SELECT * FROM {dependency}")
    tiny.configure(metric="rp3beta", freshness="deferred")
    with expect_error("front_page", sqlstate="2BP01"):
        tiny.call_admin("detach")
    tiny.assert_exact()


def test_source_owned_by_another_role_requires_manual_freshness(db, admin):
    create_ratings(admin, TINY)
    with expect_error("ratings", sqlstate="42501"):
        Model(db).attach()
    admin.execute("GRANT SELECT ON ratings TO PUBLIC")
    with expect_error("ratings", sqlstate="42501"):
        Model(db).attach()
    Model(db, freshness="manual").attach().assert_exact()


@pytest.mark.parametrize("second_schema", ["first", "second"])
def test_concurrent_attach_calls_get_distinct_ids_and_schemas(db, ratings, connect, second_schema):
    first = Model(connect(), schema="first", freshness="manual")
    second = Model(connect(), schema=second_schema, user_column="item_id", item_column="user_id", freshness="manual")
    with ThreadPoolExecutor() as pool, first.db.transaction():
        first.attach()
        attaching = pool.submit(second.attach)
        wait_until_blocked(db, second.db.info.backend_pid)
    if second_schema == "first":
        with expect_error("already has a model", sqlstate="42710"):
            attaching.result()
    else:
        attaching.result().assert_exact()
    first.assert_exact()


def test_shared_user_index_is_dropped_with_its_last_model(db, ratings):
    before = list_catalog_objects(db)
    first, second = Model(db, schema="first").attach(), Model(db, schema="second").attach()
    first.call_admin("detach")
    assert second.get_status().healthy
    second.call_admin("detach")
    assert list_catalog_objects(db) == before


def test_item_id_column_follows_foreign_key(db):
    create_ratings(db, TINY)
    db.execute("""CREATE TABLE movies (id serial PRIMARY KEY, slug text, code text UNIQUE);
                  INSERT INTO movies (slug, code) SELECT 'movie-' || n, chr(n) FROM generate_series(65, 69) n;
                  ALTER TABLE ratings ADD FOREIGN KEY (item_id) REFERENCES movies (code)""")
    model = Model(db, item_table="movies").attach()
    model.rebuild_matrix()
    expected = Model(db).build_oracle().recommend_live("A")
    assert model.recommend_live("A") == model.recommend("A") == expected != []
    assert fetch_value(db, "SELECT m.like_user_ids FROM movies m WHERE code = 'A'") == [1, 2, 4]


@pytest.mark.parametrize("language", ["sql", "plpgsql"])
def test_view_function_with_unqualified_table_is_named_in_error(db, ratings, language):
    query = "SELECT NOT EXISTS (SELECT FROM banned WHERE id = $1)"
    body = query if language == "sql" else f"BEGIN RETURN ({query}); END"
    db.execute(f"""CREATE TABLE banned AS SELECT 4 AS id;
                   CREATE FUNCTION is_active(int) RETURNS boolean LANGUAGE {language} STABLE AS '{body}';
                   CREATE VIEW active_ratings AS SELECT * FROM ratings WHERE is_active(user_id)""")
    remedy = "ALTER FUNCTION public.is_active(integer) SET search_path FROM CURRENT;"
    with expect_error("search_path", "banned", remedy, sqlstate="42P01"):
        Model(db, "active_ratings").attach()
    db.execute(remedy)
    assert Model(db, "active_ratings").attach().assert_exact().item_likes()["A"] == [1, 2]
