"""Adding and losing workers, privileges, and uninstalling."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from cluster.helpers import create_distributed_model, hide_function, list_pgrec_objects
from harness import Model, assert_same, copy_rows, create_model, expect_error, fetch_value, wait_until
from samples import SMALL

from pgrec_sql.install import install, uninstall


def test_worker_crash_during_rebuild_preserves_old_matrix(cluster, connect_to_node, db, connect):
    model = create_distributed_model(db, SMALL)
    model.rebuild_matrix(0, 3)
    old_matrix = model.get_matrix()
    worker = cluster.workers[1]
    worker_db = connect_to_node(worker)
    # Block the rebuild at its last step, which writes lists to this worker's shards.
    worker_db.execute("SET citus.enable_manual_changes_to_shards = on")
    worker_db.execute("SET citus.show_shards_for_app_name_prefixes = '*'")
    shard = fetch_value(worker_db, r"SELECT max(relname::text) FROM pg_class WHERE relname ~ '^neighbour_lists_\d+$'")
    worker_db.execute(f"BEGIN; LOCK pgrec.{shard} IN SHARE MODE")
    with ThreadPoolExecutor() as pool:
        rebuild_future = pool.submit(model.rebuild_matrix, 0, 10)
        try:
            wait_until(lambda: fetch_value(worker_db, "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)"))
        finally:
            worker.stop("immediate")
        try:
            with pytest.raises(psycopg.Error):
                rebuild_future.result()
            # The application's writes and live reads need no worker.
            copy_rows(db, [(1, 1, 5), (1, 2, 5)])
            model.assert_exact()
        finally:
            worker.start()
    model = model.with_connection(connect())
    assert model.get_matrix() == old_matrix
    model.refresh()
    model.assert_matrix(0, 3)


def test_existing_model_is_distributed_as_workers_are_added(cluster, db_name, owner_url, connect_to_node):
    install(owner_url)
    with psycopg.connect(owner_url, autocommit=True) as db:
        model = create_model(db, SMALL)
        model.rebuild_matrix()
        with expect_error("Citus"):
            model.call_admin("distribute")
        cluster.add_workers(db_name)
        with expect_error("no workers"):
            model.call_admin("distribute")
        for worker in cluster.workers:
            cluster.add_workers(db_name, worker)
            model.call_admin("distribute")
            model.assert_matrix()
            db.execute("DELETE FROM ratings WHERE user_id = (SELECT min(user_id) FROM ratings)")
            model.rebuild_matrix()
            model.assert_matrix()
        assert fetch_value(db, "SELECT count(*) FROM pgrec.worker_tasks") == 2
    uninstall(owner_url, ["public"])
    # intarray remains, because a superuser owns it on the workers.
    assert all("pgrec_ext" in description for description in list_pgrec_objects(cluster, connect_to_node))


def test_uninstall_leaves_no_objects_on_any_node(cluster, connect_to_node, db, db_url):
    create_distributed_model(db, SMALL).rebuild_matrix()
    uninstall(db_url, ["public"])
    assert not list_pgrec_objects(cluster, connect_to_node)


def test_detach_deletes_replicas_and_shard_rows(db):
    model = create_distributed_model(db, SMALL)
    model.rebuild_matrix()
    tables = ["datasets_replica", "user_vectors_replica", "item_posting_chunks_replica", "neighbour_lists"]
    assert all(fetch_value(db, f"SELECT count(*) FROM pgrec.{table}") for table in tables)
    model.call_admin("detach")
    assert not any(fetch_value(db, f"SELECT count(*) FROM pgrec.{table}") for table in tables)


def test_second_model_is_attached_and_detached_beside_distributed_one(cluster, connect_to_node, db):
    first = create_distributed_model(db, SMALL)
    first.rebuild_matrix()
    second = Model(db, schema="second", rating_column="rating", metric="cosine").attach()
    with hide_function(connect_to_node(cluster.workers[0]), "compute_lists"):
        second.rebuild_matrix()
    second.assert_matrix()
    second.call_admin("detach")
    assert fetch_value(db, "SELECT to_regnamespace('second')") is None
    first.assert_matrix()


def test_granted_role_can_read_and_maintain(cluster, connect_to_node, db, admin):
    admin.execute("CREATE ROLE application LOGIN")
    model = create_distributed_model(db, SMALL)
    model.call_admin("grant_access", "application", personal=True, maintain=True)
    application_db = connect_to_node(cluster.coordinator, "application")
    application_model = model.with_connection(application_db)
    application_model.rebuild_matrix()
    model.assert_matrix()
    assert_same(application_model.recommend(1), model.build_oracle().recommend_live(1))
    assert application_model.get_matrix() == model.get_matrix()
    for node in cluster.nodes:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connect_to_node(node, "application").execute("TABLE pgrec.user_vectors_replica")
