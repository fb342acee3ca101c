"""Upgrades a database of release 0.1 that has a model of each kind."""

from difflib import unified_diff
from pathlib import Path

import psycopg
import pytest
from deploy.commands import (
    MODEL,
    MOVIES,
    NEIGHBOURS,
    dump_database,
    is_installed,
    run_alembic,
    run_pgrec,
    run_psql,
    run_query,
)
from harness import Model, assert_same, create_ratings, fetch_column, fetch_value, get_ids, write_to_backlog
from psycopg import sql
from psycopg.conninfo import make_conninfo
from samples import SPARSE

from pgrec_sql import __version__
from pgrec_sql.errors import PgrecError
from pgrec_sql.install import install, uninstall

APPLICATION = (Path(__file__).parent / "application.sql").read_text()
RATED = {"rating_column": "rating"}
# Each model of application.sql by schema: its source, and the settings that the oracle needs.
MODELS = {
    "public": (
        "ratings",
        RATED | {"time_column": "rated_at", "item_table": "movies", "min_support": 2, "max_user_items": 27},
    ),
    "Deferred Model": (
        "ratings",
        RATED
        | {"metric": "pearson", "shrinkage": 5, "row_filter": "item_id - item_id / 7 * 7 <> 0", "likes": "at_least"},
    ),
    "watched": ("purchases", {"metric": "rp3beta"}),
    "partitioned": ("plays", {}),
    "manual": ("play_snapshot", {}),
}
WRITES = [
    "INSERT INTO ratings (user_id, item_id, rating, rated_at) SELECT max(user_id) + 1, unnest('{1, 2, 30}'::int[]), "
    "unnest('{5, 5, 1}'::int[]), '2020-04-01' FROM ratings",
    "DELETE FROM ratings WHERE user_id = (SELECT min(user_id) + 5 FROM ratings)",
    "UPDATE order_lines SET item_id = item_id || '+' WHERE order_id IN (3, 4)",
    "UPDATE plays SET item_id = 19 - item_id WHERE user_id = 'user 3'",
    "INSERT INTO plays_high SELECT 'user 4', max(item_id) + 1 FROM plays",
]
PRESERVED_STATUS_COLUMNS = ("source", "freshness", "healthy", "users", "items", "likes", "bots", "pairs")
ACCESS_PROBES = [
    "SELECT * FROM recommend(1)",
    "SELECT * FROM item_item_matrix",
    "SELECT * FROM recommend_for_user(1)",
    "SELECT * FROM item_likes",
    "SELECT * FROM watched.recommend_live('sku1')",
    "SELECT watched.refresh_matrix()",
    "SELECT pgrec.start_rebuild(schema => 'watched')",
    "SELECT * FROM pgrec.status",
    "SELECT * FROM pgrec.keys",
]


def upgrade_by_alembic(server, url):
    run_alembic("upgrade", "head", DATABASE_URL=url)


def upgrade_by_command(server, url):
    assert "Run pgrec install" in run_pgrec("status", "--url", url, succeeds=False).stderr
    assert f"Upgraded pgrec from 0.1.0 to {__version__}" in run_pgrec("install", "--url", url).stdout


def upgrade_by_script(server, url):
    run_psql(server, url, run_pgrec("sql", "--from", "0001").stdout, "-1")


def list_models(db):
    return [Model(db, source, schema, **options) for schema, (source, options) in MODELS.items()]


def create_application(db, roles):
    """Creates the models, and grants `roles` (item-level, personal, maintaining, none) their access."""
    db.execute(APPLICATION)
    reader, personal, maintainer, _ = (role.info.user for role in roles)
    db.execute("SELECT pgrec.grant_access(%s)", [reader])
    db.execute("SELECT pgrec.grant_access(%s, personal => true)", [personal])
    db.execute("SELECT pgrec.grant_access(%s, maintain => true, schema => 'watched')", [maintainer])


def read_results(db):
    """Returns every result that an upgrade must preserve: all but personal lists, which the ranker scores."""
    results = {view: db.execute(f"SELECT * FROM {view} v ORDER BY v").fetchall() for view in list_application_views(db)}
    for model in list_models(db):
        rows = model.get_source_rows()
        users, items = (sorted({row[column] for row in rows})[:4] for column in (0, 1))
        status = model.get_status()
        results |= {
            (model.schema, "status"): [tuple(getattr(status, column) for column in PRESERVED_STATUS_COLUMNS)],
            (model.schema, "likes"): sorted(model.get_likes().items()),
            (model.schema, "item matrix"): model.get_matrix(),
            (model.schema, "user matrix"): model.get_matrix("user_user_matrix"),
        }
        for user, item in zip(users, items, strict=True):
            if status.pairs:  # while a list is missing, 0.1 computed it with the backlog, and 0.2 does so without
                results[model.schema, "recommend", item] = model.recommend(item, k=5)
            results[model.schema, "recommend_live", item] = model.recommend_live(item)
            results[model.schema, "item_similarity", item] = model.item_similarity(item, items[0])
            results[model.schema, "similar_users", user] = model.similar_users(user)
            if "rating_column" in model.options:
                results[model.schema, "predict_rating", user] = model.predict_rating(user, item)
    return results


def list_application_views(db):
    return fetch_column(db, "SELECT viewname FROM pg_views WHERE viewname ~ '^app_' AND viewname <> 'app_version'")


def read_settings(db):
    return dict(db.execute("SELECT schema, settings FROM pgrec.status").fetchall())


def list_allowed_probes(role):
    allowed = []
    for probe in ACCESS_PROBES:
        try:
            with role.transaction(force_rollback=True):
                role.execute(probe).fetchall()
            allowed.append(probe)
        except psycopg.errors.InsufficientPrivilege:
            pass
    return allowed


def assert_same_schema(server, upgraded_url, fresh_url):
    upgraded, fresh = (dump_database(server, url, "--schema-only") for url in (upgraded_url, fresh_url))
    difference = "\n".join(unified_diff(fresh, upgraded, "fresh", "upgraded", lineterm=""))
    assert not difference, difference


@pytest.mark.parametrize("upgrade", [upgrade_by_alembic, upgrade_by_command, upgrade_by_script])
def test_upgrade_preserves_results_settings_and_grants(server, old_url, db_url, db, connect, new_role, upgrade):
    fresh_roles = [new_role() for _ in range(4)]
    roles = [connect(old_url, user=role.info.user) for role in fresh_roles]
    old_db = connect(old_url)
    create_application(old_db, roles)
    old_db.execute("SELECT pgrec.start_rebuild(0.05, 4, schema => 'partitioned')")
    write_to_backlog(old_db, [(statement, None) for statement in WRITES])
    results, settings = read_results(old_db), read_settings(old_db)
    allowed_probes = [list_allowed_probes(role) for role in roles]
    assert [len(probes) for probes in allowed_probes] == [2, 4, 4, 0]

    upgrade(server, old_url)

    # The connections stay open, as an application's do, with their cached plans.
    assert fetch_value(old_db, "SELECT * FROM app_version") == __version__
    assert fetch_value(old_db, "SELECT version_num FROM pgrec.alembic_version") == "0002"
    upgraded_results = read_results(old_db)
    assert upgraded_results.keys() == results.keys()
    for key, rows in results.items():
        assert_same(upgraded_results[key], rows, key)
    upgraded_settings = read_settings(old_db)
    for schema, model_settings in settings.items():
        assert {name: upgraded_settings[schema][name] for name in model_settings} == model_settings
    assert [list_allowed_probes(role) for role in roles] == allowed_probes

    create_application(db, fresh_roles)
    assert_same_schema(server, old_url, db_url)

    for statement in WRITES:
        old_db.execute(statement)
    shapes = {"public": (0.01, 10), "Deferred Model": (0, 5), "partitioned": (0.05, 4), "manual": (0, None)}
    for model in list_models(old_db):
        model.refresh()
        model.assert_exact(max_count=4)
        model.assert_matrix(*shapes.get(model.schema, ()))
        assert model.get_status().healthy and model.call_admin("verify") == []


def test_upgraded_model_serves_personal_lists_and_reads_its_times_at_next_refresh(old_url, db, connect):
    old_db = connect(old_url)
    for connection in (old_db, db):
        connection.execute(APPLICATION)
    install(old_url)
    upgraded, fresh = Model(old_db), Model(db)
    seen_items = fetch_column(db, "SELECT item_id FROM ratings WHERE user_id = 1")
    items = get_ids(upgraded.recommend_for_user(1, k=3))
    assert len(items) == 3 and set(items).isdisjoint(seen_items)

    upgraded.refresh()
    fresh.refresh()
    assert_same(upgraded.recommend_trending(), fresh.recommend_trending())
    assert_same(upgraded.recommend_for_user(1), fresh.recommend_for_user(1))
    assert upgraded.train_ranker()


def test_upgrade_by_superuser_leaves_every_object_with_its_owner(server, old_url, db_url):
    for url in (old_url, db_url):
        run_query(url, APPLICATION)
    install(make_conninfo(old_url, user="postgres"))
    assert_same_schema(server, old_url, db_url)


def test_upgrade_accepts_row_security_that_is_already_enabled(old_url, connect, new_role):
    reader = connect(old_url, user=new_role().info.user)
    old_db = connect(old_url)
    old_db.execute(MOVIES + "SELECT pgrec.attach('ratings', 'user_id', 'movie_id', 'rating')")
    old_db.execute("SELECT pgrec.grant_access(%s)", [reader.info.user])
    old_db.execute("ALTER TABLE ratings ENABLE ROW LEVEL SECURITY")
    install(old_url)
    assert fetch_value(old_db, "SELECT healthy FROM pgrec.status")
    assert reader.execute("SELECT * FROM recommend_live(1, 1)").fetchall() == NEIGHBOURS[:1]


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE plays CASCADE",
        "DROP TABLE movies CASCADE",
        "DROP TABLE order_lines CASCADE",
        "ALTER TABLE ratings RENAME item_id TO movie_id",
        "ALTER TABLE ratings RENAME TO old_ratings",
        "DROP SCHEMA watched CASCADE",
    ],
)
def test_broken_model_blocks_neither_upgrade_nor_writes(old_url, connect, damage):
    old_db = connect(old_url)
    old_db.execute(APPLICATION)
    old_db.execute(damage)
    healthy_query = "SELECT schema FROM pgrec.status WHERE healthy"
    healthy_schemas = set(fetch_column(old_db, healthy_query))
    install(old_url)
    assert healthy_schemas <= set(fetch_column(old_db, healthy_query))
    for table in fetch_column(old_db, "SELECT tablename FROM pg_tables WHERE tablename ~ 'ratings|order|plays'"):
        old_db.execute(sql.SQL("TRUNCATE {} CASCADE").format(sql.Identifier(table)))


def test_upgrade_names_view_on_private_function_and_changes_nothing(server, old_url):
    run_query(old_url, "CREATE VIEW uses_private_function AS SELECT pgrec.owner()::text")
    before = dump_database(server, old_url)
    with pytest.raises(PgrecError, match="uses_private_function"):
        install(old_url)
    assert dump_database(server, old_url) == before


@pytest.mark.parametrize("arguments", ["", "days int"])
def test_upgrade_refuses_to_replace_or_overload_application_function(server, old_url, arguments):
    run_query(old_url, MOVIES + "SELECT pgrec.attach('ratings', 'user_id', 'movie_id', 'rating')")
    run_query(old_url, f"CREATE FUNCTION train_ranker({arguments}) RETURNS int RETURN 1")
    before = dump_database(server, old_url)
    with pytest.raises(PgrecError, match=r"train_ranker.* already exists"):
        install(old_url)
    assert dump_database(server, old_url) == before


def test_upgrade_opens_nothing_under_default_privileges(old_url, connect, new_role):
    outsider = connect(old_url, user=new_role().info.user)
    run_query(old_url, MOVIES + "SELECT pgrec.attach('ratings', 'user_id', 'movie_id', 'rating')")
    for kind in ("SCHEMAS", "TABLES", "FUNCTIONS"):
        run_query(old_url, f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO PUBLIC")
    install(old_url)
    for query in ("SELECT recommend_users(1)", "SELECT _pgrec.list_models()", "TABLE pgrec.item_trends"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            outsider.execute(query)


@pytest.mark.parametrize("refresh_count", [0, 1])
def test_upgrade_resumes_unfinished_fill(old_url, connect, refresh_count):
    old_db = connect(old_url)
    create_ratings(old_db, SPARSE)
    old_db.execute("CREATE INDEX ON ratings (user_id)")
    model = Model(old_db, fill=False, rating_column="rating").attach()
    for _ in range(refresh_count):
        assert model.call_scalar("refresh_matrix", 1e-6) > 0
    install(old_url)
    model.refresh()
    model.assert_exact()


def test_schema_only_copy_of_0_1_upgrades_and_takes_its_model_again(server, old_url, db_url):
    run_query(old_url, MOVIES + "SELECT pgrec.attach('ratings', 'user_id', 'movie_id', 'rating')")
    uninstall(db_url)
    run_psql(server, db_url, "\n".join(dump_database(server, old_url, "--schema-only")))
    assert "pgrec.attach again" in run_pgrec("install", "--url", db_url, *MODEL).stderr
    run_query(db_url, MOVIES[MOVIES.index("INSERT") :])
    assert run_query(db_url, "SELECT * FROM recommend_live(1)") == NEIGHBOURS


@pytest.mark.parametrize("route", ["alembic", "script"])
def test_uninstall_removes_release_0_1(server, old_url, route):
    run_query(old_url, MOVIES + "SELECT pgrec.attach('ratings', 'user_id', 'movie_id', 'rating')")
    if route == "alembic":
        run_alembic("downgrade", "base", DATABASE_URL=old_url)
    else:
        run_psql(server, old_url, run_pgrec("sql", "--uninstall", "--detach", "public").stdout)
    assert not is_installed(old_url)
    assert run_query(old_url, "DELETE FROM ratings RETURNING 1")
