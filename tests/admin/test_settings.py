"""Settings: defaults, validation, configure and reset."""

from datetime import timedelta

import pytest
from harness import Model, create_model, create_ratings, expect_error, fetch_column, fetch_value
from psycopg.types.json import Jsonb
from samples import TINY

EVENTS = {"event_column": "event"}
# (settings, the values that the error must name)
INVALID_SETTINGS = [
    ({"likes": "some"}, ["some", "votes"]),
    ({"metric": "dice"}, ["dice", "rp3beta"]),
    ({"freshness": "soon"}, ["soon"]),
    ({"min_support": 0}, ["min_support", "0"]),
    ({"max_user_items": -5}, ["-5"]),
    ({"shrinkage": -1}, ["-1"]),
    ({"alpha": -2}, ["-2"]),
    ({"beta": float("nan")}, ["NaN"]),
    ({"min_rating": float("nan")}, ["NaN"]),
    ({"min_rating": float("-inf")}, ["-Infinity"]),
    ({"available_items": "nowhere"}, ["nowhere"]),
    ({"row_filter": "stars > 0"}, ["stars"]),
    ({"time_column": "event"}, ["event", "time_column"]),
    ({"time_unit": "weeks"}, ["weeks", "milliseconds"]),
    ({"time_unit": "days"}, ["days", "time_column"]),
    ({"time_unit": "days", "time_column": "rated_at"}, ["days", "timestamp"]),
    ({"max_age": "1 day"}, ["max_age", "time_column"]),
    ({"max_age": "-1 day", "time_column": "rated_at"}, ["max_age", "-1 day"]),
    ({"max_age": "9999 years", "time_column": "rated_at"}, ["max_age", "9999"]),
    ({"max_age": "1 day", "time_column": "id", "time_unit": "ordinal"}, ["max_age", "ordinal"]),
    ({"weight_column": "event"}, ["event", "weight_column"]),
    ({"weight_column": "amount"}, ["amount"]),
    (EVENTS, ["event_weights"]),
    ({"event_weights": Jsonb({"buy": 1})}, ["event_column"]),
    ({"event_column": "id", "event_weights": Jsonb({"1": 1})}, ["bigint"]),
    (EVENTS | {"event_weights": Jsonb({"buy": "many"})}, ["buy", "many"]),
    (EVENTS | {"event_weights": Jsonb({"buy": None})}, ["buy", "null"]),
    (EVENTS | {"event_weights": Jsonb({"buy": 1e300})}, ["buy"]),
    (EVENTS | {"event_weights": Jsonb({"bought": 1})}, ["bought", "'buy'"]),
    (EVENTS | {"event_weights": Jsonb([1])}, ["[1]"]),
    (EVENTS | {"event_weights": Jsonb({})}, ["{}"]),
    ({"feature_columns": ["colour"]}, ["colour", "genre"]),
    ({"feature_columns": ["genre", "genre"]}, ["distinct"]),
    ({"feature_columns": ["genre", None]}, ["NULL"]),
    ({"feature_columns": ["details"]}, ["details", "json"]),
    ({"group_column": "colour"}, ["colour"]),
    ({"group_column": "details"}, ["details", "json"]),
    ({"max_per_group": 2}, ["group_column"]),
    ({"group_column": "genre", "max_per_group": 0}, ["max_per_group"]),
    ({"boost_column": "genre"}, ["genre", "boost_column"]),
]
NON_DEFAULT_SETTINGS = EVENTS | {
    "row_filter": "rating > 0",
    "time_column": "id",
    "time_unit": "days",
    "max_age": timedelta(days=365 * 200),
    "weight_column": "rating",
    "event_weights": Jsonb({"buy": 5}),
    "likes": "at_least",
    "min_rating": 4,
    "max_user_items": 50,
    "metric": "cosine",
    "shrinkage": 1,
    "alpha": 1,
    "beta": 1,
    "min_support": 2,
    "feature_columns": ["genre"],
    "group_column": "genre",
    "max_per_group": 1,
    "boost_column": "margin",
    "available_items": "in_stock",
    "freshness": "deferred",
    "ignore_row_security": True,
}


@pytest.fixture
def model(db):
    create_ratings(db, TINY)
    db.execute("""CREATE TYPE event_type AS ENUM ('view', 'buy');
                  ALTER TABLE ratings ADD event event_type DEFAULT 'buy';
                  CREATE TABLE movies (id text PRIMARY KEY, genre text, margin real, details json);
                  INSERT INTO movies (id, genre) SELECT DISTINCT item_id, 'drama' FROM ratings;
                  CREATE VIEW in_stock AS SELECT id FROM movies""")
    return Model(db, rating_column="rating", item_table="movies").attach()


def test_invalid_settings_are_rejected_by_attach_and_configure(db, model, subtests):
    before = model.get_status().settings
    for settings, mentions in INVALID_SETTINGS:
        with subtests.test(str(settings)):
            with expect_error(*mentions):
                Model(db, schema="second", **model.options, **settings).attach()
            with expect_error(*mentions):
                model.configure(**settings)
    assert model.get_status().settings == before


@pytest.mark.parametrize(
    ("settings", "mentions"),
    [
        ({"feature_columns": ["genre"]}, ["feature_columns", "item_table"]),
        ({"boost_column": "margin"}, ["boost_column", "item_table"]),
        ({"likes": "votes"}, ["votes", "rating"]),
        ({"tenant_column": "user_id"}, ["tenant_column", "user_id"]),
        ({"tenant_column": "rating"}, ["tenant_column", "real"]),
    ],
    ids=str,
)
def test_settings_that_conflict_with_fixed_ones_are_rejected(db, settings, mentions):
    create_ratings(db, TINY)
    with expect_error(*mentions):
        Model(db, **settings).attach()


def test_registry_matches_arguments_of_attach_and_configure(db):
    def list_arguments(function):
        return set(fetch_value(db, "SELECT proargnames FROM pg_proc WHERE oid = %s::regproc", [function]))

    settings = dict(db.execute("SELECT name, invalidates FROM _pgrec.list_settings()").fetchall())
    configurable = {name for name, invalidates in settings.items() if invalidates}
    assert list_arguments("pgrec.attach") == {*settings, "source", "schema", "fill"}
    assert list_arguments("pgrec.configure") == {*configurable, "schema", "fill", "reset"}
    assert configurable == set(NON_DEFAULT_SETTINGS)


def test_every_setting_is_set_by_attach_and_configure_and_reset(db, model):
    defaults = model.get_status().settings
    attached = Model(db, schema="second", **model.options, **NON_DEFAULT_SETTINGS).attach()
    model.call_admin("configure", **NON_DEFAULT_SETTINGS)
    settings = model.get_status().settings
    assert settings == attached.get_status().settings
    assert [name for name in defaults if settings[name] == defaults[name]] == []
    assert model.get_likes() == attached.get_likes() != {}

    model.call_admin("configure", reset=list(NON_DEFAULT_SETTINGS))
    assert model.get_status().settings == defaults
    model.assert_exact()


def test_configure_changes_only_the_settings_given(db):
    model = create_model(db, TINY, likes="at_least", min_rating=4.5, metric="rp3beta", alpha=0.5)
    before = model.get_status().settings
    model.configure(beta=0.25)
    assert model.get_status().settings == before | {"beta": 0.25}
    model.assert_exact()


@pytest.mark.parametrize(
    ("arguments", "mentions"),
    [
        ({"reset": ["maxage"]}, ["maxage", "max_age"]),
        ({"reset": ["tenant_column"]}, ["tenant_column"]),
        ({"reset": [None]}, ["NULL"]),
        ({"reset": ["alpha"], "alpha": 1}, ["alpha"]),
        ({"reset": ["time_column"]}, ["max_age", "time_column"]),
    ],
    ids=str,
)
def test_invalid_reset_is_rejected(db, arguments, mentions):
    model = create_model(db, TINY, time_column="rated_at", max_age="1 day")
    with expect_error(*mentions, sqlstate="22023"):
        model.call_admin("configure", **arguments)


def test_new_row_filter_rereads_source_and_invalidates_matrix(db, tiny):
    tiny.rebuild_matrix()
    tiny.configure(row_filter="user_id <> 2")
    assert tiny.assert_exact().item_likes()["A"] == [1]
    tiny.refresh()
    tiny.assert_matrix()


def test_other_sessions_use_new_settings_at_once(tiny, connect):
    other = tiny.with_connection(connect())
    before = other.recommend_live("A")
    tiny.configure(metric="rp3beta")
    assert other.recommend_live("A") == tiny.build_oracle().recommend_live("A") != before


@pytest.mark.parametrize(
    ("column_type", "ratings", "fill", "expected"),
    [
        ("boolean", [True, False], False, "votes"),
        ("int", [1, 0, -1, None], True, "votes"),
        ("real", [1, float("nan")], True, "votes"),
        ("int", [1, 0, -1], False, "above_mean"),
        ("int", [1, 2], True, "above_mean"),
        ("int", [None], True, "above_mean"),
    ],
)
def test_votes_is_default_like_rule_for_vote_columns(db, column_type, ratings, fill, expected):
    create_ratings(db, [(1, item, rating) for item, rating in enumerate(ratings)], rating=column_type)
    db.execute("CREATE INDEX ON ratings (user_id)")
    assert Model(db, rating_column="rating", fill=fill).attach().get_status().settings["likes"] == expected


@pytest.mark.parametrize("key_type", ["numeric", "numeric(10, 2)"])
def test_numeric_keys_need_scale_zero(db, key_type):
    create_ratings(db, TINY, user=key_type)
    with expect_error("user_id", "numeric(p, 0)", sqlstate="42804"):
        Model(db).attach()


@pytest.mark.parametrize(
    ("existing", "built"), [("shop, user_id", []), ("user_id", []), ("shop", ["(shop, user_id)"])], ids=str
)
def test_tenant_model_uses_or_builds_user_index(db, existing, built):
    create_ratings(db, TINY)
    db.execute(f"ALTER TABLE ratings ADD shop int DEFAULT 1; CREATE INDEX ON ratings ({existing})")
    assert Model(db, tenant_column="shop").attach().get_status().healthy
    definitions = "SELECT indexdef FROM pg_indexes WHERE tablename = 'ratings' AND indexname LIKE 'pgrec%'"
    assert [definition.partition("btree ")[2] for definition in fetch_column(db, definitions)] == built
