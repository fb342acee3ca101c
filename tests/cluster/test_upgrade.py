"""Upgrading and uninstalling a distributed installation."""

import lzma
import sys

import psycopg
import pytest
from cluster.helpers import create_application_view, create_distributed_model, hide_function, list_pgrec_objects
from deploy.commands import copy_project, run_alembic, run_command, run_pgrec, run_psql
from harness import assert_same, copy_rows, create_model
from samples import SMALL, SPARSE
from upgrade.release_0_1 import RELEASE_0_1_SCRIPT

from pgrec_sql.install import install


@pytest.fixture
def old_db(empty_db_url):
    """The owner's connection to a coordinator that has release 0.1."""
    with psycopg.connect(empty_db_url, autocommit=True) as db:
        db.execute(lzma.decompress(RELEASE_0_1_SCRIPT.read_bytes()).decode())
        yield db


def run_migration(route, direction, server, url):
    if route == "alembic":
        run_alembic(direction, "head" if direction == "upgrade" else "base", DATABASE_URL=url)
    else:
        arguments = ["--from", "0001"] if direction == "upgrade" else ["--uninstall"]
        run_psql(server, url, run_pgrec("sql", *arguments).stdout)


@pytest.mark.parametrize("route", ["alembic", "script"])
def test_distributed_0_1_upgrades_and_uninstalls(server, cluster, connect_to_node, owner_url, old_db, route):
    model = create_distributed_model(old_db, SMALL, time_column="rated_at")
    model.rebuild_matrix(0, 5)
    create_application_view(old_db, "application_view", "SELECT * FROM recommend(1)")
    old_matrix, old_list = model.get_matrix(), model.read_view("application_view")

    run_migration(route, "upgrade", server, owner_url)

    assert (model.get_matrix(), model.read_view("application_view")) == (old_matrix, old_list)
    copy_rows(old_db, [(40, 1, 5), (40, 2, 5), (40, 3, 1)])
    model.refresh()
    model.assert_matrix(0, 5)
    with hide_function(connect_to_node(cluster.coordinator), "compute_lists"):
        model.rebuild_matrix()
    model.assert_matrix()
    assert model.get_status().healthy

    old_db.execute("DROP VIEW application_view")
    model.call_admin("detach")
    run_migration(route, "downgrade", server, owner_url)
    assert not list_pgrec_objects(cluster, connect_to_node)


def test_rebuild_queued_before_upgrade_completes(owner_url, old_db):
    model = create_distributed_model(old_db, SPARSE)
    model.call_admin("start_rebuild", 0, 5)
    assert model.call_scalar("refresh_matrix", 0) > 0
    install(owner_url)
    model.refresh()
    model.assert_matrix(0, 5)


def test_upgrade_by_superuser_leaves_workers_usable_by_owner(cluster, db_name, old_db):
    model = create_distributed_model(old_db, SMALL)
    install(cluster.coordinator.url_for(db_name))
    model.rebuild_matrix()
    model.assert_matrix()


def test_undistributed_0_1_upgrades_on_coordinator(owner_url, old_db):
    model = create_model(old_db, SMALL)
    install(owner_url)
    model.call_admin("distribute")
    model.rebuild_matrix()
    model.assert_matrix()


def test_distributed_0_1_uninstalls(server, cluster, connect_to_node, owner_url, old_db):
    model = create_distributed_model(old_db, SMALL)
    model.rebuild_matrix()
    model.call_admin("detach")
    run_migration("alembic", "downgrade", server, owner_url)
    assert not list_pgrec_objects(cluster, connect_to_node)


def test_upgrade_reloads_worker_functions_and_types(db, db_url, tmp_path):
    model = create_distributed_model(db, SMALL)
    create_application_view(db, "application_view", "SELECT * FROM recommend(1)")
    db.execute("CREATE VIEW application_status AS SELECT healthy FROM pgrec.status")
    # The next release halves every Jaccard score, through a new type.
    with (copy_project(tmp_path) / "pgrec_sql/sql/similarity/formulas.sql").open("a") as formulas:
        formulas.write("""
            CREATE TYPE _pgrec.fraction AS (numerator float8, denominator float8);
            CREATE OR REPLACE FUNCTION _pgrec.compute_jaccard(intersection_size int, like_count_a int, like_count_b int)
            RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
            RETURN (ROW(0.5 * $1, 0)::_pgrec.fraction).numerator / greatest($2 + $3 - $1, 1);
        """)
    run_command(sys.executable, "-m", "pgrec_sql", "install", "--url", db_url, cwd=tmp_path, PYTHONPATH=tmp_path)
    model.rebuild_matrix(0, None)
    expected = [(u, v, score / 2) for u, v, score in model.build_oracle().items.compute_matrix(0, None)]
    assert_same(model.get_matrix(), expected)
