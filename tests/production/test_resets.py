"""Schema-only dumps, test cleaners and framework resets."""

import pytest
from deploy.commands import dump_database, run_psql
from harness import Model, collect_results, copy_rows, create_model, create_ratings, expect_error, list_pgrec_tables
from samples import TINY

from pgrec_sql.install import install

RESET = "DROP SCHEMA public CASCADE; CREATE SCHEMA public"


@pytest.fixture
def models(db):
    """Models of a table and of a watched view."""
    on_table = create_model(db, TINY, metric="rp3beta")
    db.execute("CREATE VIEW recent AS TABLE ratings")
    on_view = Model(db, "recent", "on_view", rating_column="rating").attach()
    on_view.call_admin("watch", "ratings", "SELECT user_id FROM changed")
    for model in (on_table, on_view):
        model.rebuild_matrix()
    return [on_table, on_view]


def assert_models_work_from_empty_source(db, models):
    models = [model.with_connection(db) for model in models]
    for model in models:
        assert model.get_status().healthy and model.get_status().freshness == "immediate"
        assert collect_results(model) and model.get_likes() == {}
    copy_rows(db, TINY)
    for model in models:
        assert model.assert_exact().item_likes()
        assert model.call_scalar("rebuild_matrix") > 0
        model.assert_matrix()
        assert model.call_admin("verify") == []
        model.call_admin("detach")
        model.attach().assert_exact()


def test_schema_only_dump_carries_models(models, server, db_url, empty_db_url, connect):
    dump = dump_database(server, db_url, "--schema-only", "--no-privileges", "--no-owner")
    run_psql(server, empty_db_url, "\n".join(dump))
    assert_models_work_from_empty_source(connect(empty_db_url), models)


@pytest.mark.parametrize(
    "cleaner",
    ["TRUNCATE {tables}", "ALTER TABLE ratings DISABLE TRIGGER USER; TRUNCATE {tables}; {enable}"],
    ids=["triggers enabled", "triggers disabled"],
)
def test_models_survive_truncation_of_every_table(db, models, cleaner):
    tables = ", ".join(["ratings", *list_pgrec_tables(db)])
    db.execute(cleaner.format(tables=tables, enable="ALTER TABLE ratings ENABLE TRIGGER USER"))
    if "DISABLE" in cleaner:
        for model in models:
            while model.call_scalar("refresh_matrix"):
                pass
    assert_models_work_from_empty_source(db, models)


def test_model_recovers_when_only_pgrec_tables_are_truncated(db, tiny):
    db.execute(f"TRUNCATE {', '.join(list_pgrec_tables(db))}")
    assert "refresh_matrix" in tiny.get_status().advice
    tiny.refresh()
    assert tiny.assert_exact().item_likes()


@pytest.mark.parametrize("freshness", ["immediate", "manual"])
@pytest.mark.parametrize("schema", ["public", "shop"])
def test_attach_replaces_model_orphaned_by_reset(db, schema, freshness):
    create_model(db, [(9, "old", 5), (9, "older", 1)], schema=schema, freshness=freshness).rebuild_matrix()
    db.execute(RESET)
    create_ratings(db, TINY)
    model = Model(db, schema=schema, rating_column="rating", freshness=freshness).attach()
    model.assert_exact()
    assert model.get_status().healthy and model.get_matrix() == []


@pytest.mark.parametrize("freshness", ["immediate", "manual"])
def test_model_with_renamed_source_is_not_dropped(db, db_url, freshness):
    model = create_model(db, TINY, freshness=freshness)
    db.execute("ALTER TABLE ratings RENAME TO scores")
    install(db_url)
    with expect_error("already has a model"):
        Model(db, "scores").attach()
    db.execute("ALTER TABLE scores RENAME TO ratings")
    assert model.assert_exact().item_likes()
