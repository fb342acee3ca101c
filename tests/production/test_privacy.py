"""Access levels, row-level security and erasure."""

import psycopg
import pytest
from deploy.commands import dump_database, run_psql
from harness import (
    FRESHNESS,
    Model,
    copy_rows,
    create_model,
    create_ratings,
    expect_error,
    fetch_column,
    fetch_value,
    list_item_reads,
    list_personal_reads,
    list_pgrec_tables,
    write_to_backlog,
)
from psycopg import sql
from samples import TINY
from upgrade.release_0_1 import install_release_0_1

from pgrec_sql.install import install


def grant_to_role(db, statement, role):
    db.execute(sql.SQL(statement + " TO {}").format(sql.Identifier(role.info.user)))


def is_permitted(call):
    try:
        return call() is not None  # status has no row for a model that the role may not monitor
    except psycopg.errors.InsufficientPrivilege:
        return False


def get_access_levels(model):
    """Returns the connection's access levels, and asserts that each permits all of its calls or none."""
    computed = f"SELECT {model.schema}.like_user_ids(m) FROM movies m"
    kinds = {
        "items": [*list_item_reads(model), model.recommend_trending],
        "personal": [
            *list_personal_reads(model),
            lambda: fetch_column(model.db, computed),
            lambda: model.rank_for_user(1, ["A", "D"]),
            lambda: model.recommend_users("A"),
            lambda: model.explain_recommendation(1, "D"),
            lambda: model.find_liked_items([1, 2]),
            lambda: fetch_column(model.db, f"SELECT item_id FROM {model.schema}.item_likes WHERE item_id = 'none'"),
        ],
        "maintain": [
            model.rebuild_matrix,
            model.rebuild_user_matrix,
            model.train_ranker,
            lambda: model.call_admin("start_rebuild"),
            lambda: model.call_admin("start_training"),
            model.refresh_matrix,
        ],
        "monitor": [model.get_status],
    }
    found = {kind: {is_permitted(call) for call in calls} for kind, calls in kinds.items()}
    assert all(len(outcomes) == 1 for outcomes in found.values()), found
    return {kind for kind, outcomes in found.items() if outcomes == {True}}


def create_movie_model(db, **options):
    db.execute("CREATE TABLE movies AS SELECT chr(n) AS id FROM generate_series(65, 69) n")
    db.execute("GRANT SELECT ON movies TO PUBLIC")
    return create_model(db, TINY, item_table="movies", **options)


@pytest.mark.parametrize("schema", ["public", "shop"])
def test_access_levels_are_granted_and_revoked(db, new_role, schema):
    model = create_movie_model(db, schema=schema)
    client = model.with_connection(new_role())
    role = client.db.info.user
    write_to_backlog(db, [("DELETE FROM ratings WHERE user_id = %s", [3])])  # correcting for it reads the source
    assert get_access_levels(client) == set()
    for levels in [[], ["monitor"], ["personal"], ["personal", "maintain", "monitor"]]:
        model.call_admin("grant_access", role, **dict.fromkeys(levels, True))
        assert get_access_levels(client) == {"items", *levels}
    model.configure(metric="cosine", freshness="deferred")
    assert get_access_levels(client) == {"items", "personal", "maintain", "monitor"}
    model.call_admin("revoke_access", role=role)
    assert get_access_levels(client) == set()


def test_access_is_limited_to_one_model(db, new_role):
    model = create_movie_model(db)
    other = Model(db, schema="other", rating_column="rating", item_table="movies").attach()
    client = new_role()
    model.call_admin("grant_access", client.info.user, maintain=True)
    assert get_access_levels(model.with_connection(client)) == {"items", "maintain", "monitor"}
    assert get_access_levels(other.with_connection(client)) == set()
    for function in ("detach", "configure", "verify", "evaluate", "tune"):
        assert not is_permitted(lambda: model.with_connection(client).call_admin(function))  # noqa: B023
    assert not is_permitted(
        lambda: model.with_connection(client).call_admin("grant_access", client.info.user, personal=True)
    )
    assert not is_permitted(lambda: other.with_connection(client).call_admin("start_rebuild"))
    assert not any(is_permitted(lambda: client.execute(f"TABLE {table}")) for table in list_pgrec_tables(db))  # noqa: B023


def test_default_privileges_grant_no_access(empty_db_url, connect, new_role):
    db = connect(empty_db_url)
    api = connect(empty_db_url, user=new_role().info.user)
    for objects in ("TABLES", "FUNCTIONS", "SEQUENCES", "SCHEMAS"):
        grant_to_role(db, f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {objects}", api)
    install(empty_db_url)
    model = create_movie_model(db)
    model.configure(freshness="deferred")
    assert get_access_levels(model.with_connection(api)) == set()
    open_to_api = """
        SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'pgrec'::regnamespace AND relkind IN ('r', 'v')
            AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
        UNION ALL
        SELECT oid::regproc::text FROM pg_proc WHERE prosecdef AND has_function_privilege(oid, 'EXECUTE')"""
    assert fetch_column(api, open_to_api) == []


def test_unknown_role_is_rejected(tiny):
    for function in ("grant_access", "revoke_access"):
        with expect_error("nobody at all"):
            tiny.call_admin(function, "nobody at all")


def test_every_security_definer_function_pins_its_path(db):
    create_movie_model(db)
    paths = db.execute("SELECT oid::regproc::text, proconfig FROM pg_proc WHERE prosecdef").fetchall()
    assert paths
    for function, settings in paths:
        assert any(s.startswith("search_path=") and s.endswith("pg_temp") for s in settings or []), function


def test_writer_needs_no_pgrec_privilege_even_in_cascade(db, tiny, new_role):
    db.execute("""CREATE TABLE users AS SELECT DISTINCT user_id AS id FROM ratings;
                  ALTER TABLE users ADD PRIMARY KEY (id);
                  ALTER TABLE ratings ADD FOREIGN KEY (user_id) REFERENCES users ON DELETE CASCADE""")
    eraser, rater = new_role(), new_role()
    grant_to_role(db, "GRANT SELECT, DELETE ON users", eraser)
    grant_to_role(db, "GRANT INSERT, TRUNCATE ON ratings", rater)
    eraser.execute("DELETE FROM users WHERE id = 1")
    copy_rows(rater, [(2, "E", 5)])
    assert tiny.assert_exact().item_likes()["A"] == [2]
    tiny.assert_drains(rater)
    rater.execute("TRUNCATE ratings")
    assert tiny.get_likes() == {}


POLICY = "ALTER TABLE ratings ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON ratings USING (user_id = 1)"
FORCE = "ALTER TABLE ratings FORCE ROW LEVEL SECURITY"


def test_row_level_security_is_rejected_unless_ignored(db):
    create_ratings(db, TINY)
    db.execute(POLICY)
    with expect_error("ignore_row_security"):
        Model(db).attach()
    assert Model(db, ignore_row_security=True).attach().get_likes()["A"] == [1, 2, 4]


@pytest.mark.parametrize("source", ["ratings", "a_view"])
def test_forced_row_level_security_is_rejected(db, source):
    create_ratings(db, TINY)
    db.execute(f"CREATE VIEW a_view AS TABLE ratings; {POLICY}; {FORCE}")
    with expect_error("ratings"):
        Model(db, source, ignore_row_security=True).attach()


def test_policy_forced_after_attach_fails_reads_but_not_writes(db, tiny, admin):
    db.execute(f"{POLICY}; {FORCE}")
    admin.execute("INSERT INTO ratings (user_id, item_id, rating) VALUES (2, 'E', 5)")
    assert not tiny.get_status().healthy
    for call in (tiny.get_likes, tiny.refresh_matrix, lambda: tiny.call_admin("verify", fix=True)):
        with pytest.raises(psycopg.Error, match="security"):
            call()
    db.execute("ALTER TABLE ratings DISABLE ROW LEVEL SECURITY")
    tiny.refresh()
    tiny.assert_exact()


@pytest.mark.parametrize("source", ["ratings", "a_view"])
def test_row_level_security_enabled_later_closes_model_until_accepted(db, new_role, source):
    create_ratings(db, TINY)
    db.execute("CREATE VIEW a_view AS TABLE ratings; CREATE TABLE movies AS SELECT DISTINCT item_id AS id FROM ratings")
    db.execute("GRANT SELECT ON movies TO PUBLIC")
    model = Model(db, source, rating_column="rating", item_table="movies").attach()
    client = model.with_connection(new_role())
    model.call_admin("grant_access", client.db.info.user, personal=True, monitor=True)
    assert get_access_levels(client) == {"items", "personal", "monitor"}

    db.execute(POLICY)
    assert get_access_levels(client) == {"monitor"}
    status = client.get_status()
    assert not status.healthy and "ignore_row_security => true" in status.advice
    with expect_error("ratings", "ignore_row_security", sqlstate="42501"):
        model.configure(metric="rp3beta")
    model.assert_exact()

    model.configure(ignore_row_security=True)
    assert get_access_levels(client) == {"items", "personal", "monitor"} and model.get_status().healthy


def test_owners_security_definer_function_acts_as_owner(db, tiny, new_role):
    db.execute("""CREATE FUNCTION get_own_list() RETURNS SETOF text LANGUAGE sql SECURITY DEFINER
                  AS 'SELECT item_id FROM public.recommend_for_user(1)'""")
    assert fetch_column(new_role(), "SELECT get_own_list()") == [row[0] for row in tiny.recommend_for_user(1)] != []


def test_access_is_inherited_through_role_membership(db, admin, new_role):
    model = create_movie_model(db)
    group, member = new_role(), new_role()
    model.call_admin("grant_access", group.info.user, personal=True)
    grant_to_role(admin, f'GRANT "{group.info.user}"', member)
    assert get_access_levels(model.with_connection(member)) == {"items", "personal"}


def test_access_survives_widening_of_user_ids(db, new_role):
    model = create_movie_model(db)
    client = model.with_connection(new_role())
    model.call_admin("grant_access", client.db.info.user, personal=True)
    db.execute("ALTER TABLE ratings ALTER user_id TYPE bigint")
    model.configure()
    assert get_access_levels(client) == {"items", "personal"}


API_DEFAULTS = ["IN SCHEMA public GRANT ALL ON FUNCTIONS", "IN SCHEMA public GRANT ALL ON TABLES"]


@pytest.mark.parametrize("options", [[], ["--no-privileges"]], ids=["privileges", "no privileges"])
@pytest.mark.parametrize("defaults", [API_DEFAULTS, ["GRANT ALL ON FUNCTIONS", "GRANT ALL ON TABLES"]], ids=str)
def test_restore_grants_no_access(db, server, db_url, empty_db_url, connect, new_role, options, defaults):
    model = create_movie_model(db)
    model.rebuild_matrix()
    reader, api = (connect(empty_db_url, user=new_role().info.user) for _ in range(2))
    model.call_admin("grant_access", reader.info.user)
    restored = model.with_connection(connect(empty_db_url))
    for privilege in defaults:
        grant_to_role(restored.db, f"ALTER DEFAULT PRIVILEGES {privilege}", api)
    run_psql(server, empty_db_url, "\n".join(dump_database(server, db_url, *options)))

    assert get_access_levels(restored.with_connection(api)) == set()
    assert get_access_levels(restored.with_connection(reader)) == (set() if options else {"items"})

    # Maintainers get USAGE on schema pgrec, which must not expose what the restore left executable there.
    restored.call_admin("grant_access", api.info.user, maintain=True)
    assert get_access_levels(restored.with_connection(api)) == {"items", "maintain", "monitor"}
    executable = """SELECT proname FROM pg_proc
                    WHERE pronamespace = 'pgrec'::regnamespace AND has_function_privilege(oid, 'EXECUTE') ORDER BY 1"""
    assert fetch_column(api, executable) == ["start_rebuild", "start_training", "version"]
    assert not any(is_permitted(lambda: api.execute(f"TABLE {table}")) for table in list_pgrec_tables(db))  # noqa: B023


@pytest.mark.parametrize("options", [[], ["--no-privileges"]], ids=["privileges", "no privileges"])
def test_upgrade_closes_what_a_restore_of_0_1_opened(server, empty_db_url, new_database, connect, new_role, options):
    install_release_0_1(empty_db_url)
    create_movie_model(connect(empty_db_url))
    with new_database() as name:
        url = server.url_for(name, connect(empty_db_url).info.user)
        model = Model(connect(url))
        reader, api = (connect(url, user=new_role().info.user) for _ in range(2))
        for privilege in API_DEFAULTS:
            grant_to_role(model.db, f"ALTER DEFAULT PRIVILEGES {privilege}", api)
        run_psql(server, url, "\n".join(dump_database(server, empty_db_url, *options)))
        model.call_admin("grant_access", reader.info.user)
        assert is_permitted(lambda: model.with_connection(api).similar_users(1))

        install(url)
        assert get_access_levels(model.with_connection(api)) == set()
        assert get_access_levels(model.with_connection(reader)) == {"items"}


def test_privileges_on_private_schema_are_reported_and_revoked(db, tiny, new_role):
    grant_to_role(db, "GRANT USAGE ON SCHEMA _pgrec", new_role())
    status = tiny.get_status()
    assert not status.healthy
    db.execute(status.advice.partition("run ")[2])
    assert tiny.get_status().healthy


@pytest.mark.parametrize("freshness", FRESHNESS)
@pytest.mark.parametrize("erase", ["DELETE FROM ratings WHERE user_id LIKE 'erased%'", "TRUNCATE ratings"])
def test_an_erased_user_is_in_no_table_after_a_refresh(db, freshness, erase):
    rows = [("erased" if user == 1 else f"kept {user}", item, rating) for user, item, rating in TINY]
    rows += [("erased bot", str(item), 1) for item in range(9)] + [("erased" + "x" * 1000, "A", 1)]
    rows += [("erased with no like", "A", None), ("erased with a long item", "x" * 1001, 1)]
    model = create_model(db, rows, {"user": "text"}, freshness=freshness, max_user_items=5)
    model.rebuild_matrix()
    model.rebuild_user_matrix()

    def find_tables_with_key():
        found = "SELECT count(*) FROM {} t WHERE t::text LIKE '%erased%'"
        return [table for table in list_pgrec_tables(db) if fetch_value(db, found.format(table))]

    assert find_tables_with_key()
    db.execute(erase)
    model.refresh()
    assert find_tables_with_key() == []
    model.assert_user_matrix()
    assert (model.get_status().bots, model.get_status().set_aside) == (0, 0)
