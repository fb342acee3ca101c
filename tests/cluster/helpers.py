"""Helpers for tests on a Citus cluster."""

from contextlib import contextmanager

from harness import create_model, fetch_value, list_catalog_objects


def create_distributed_model(db, rows, **options):
    model = create_model(db, rows, **options)
    model.call_admin("distribute")
    return model


def create_application_view(db, name, query):
    """Lets Citus copy the view and its functions to the workers, except from version 15, whose copy fails."""
    with db.transaction():
        if fetch_value(db, "SELECT current_setting('citus.metadata_replay_protection', true) IS NOT NULL"):
            db.execute("SET LOCAL citus.enable_ddl_propagation = off")
        db.execute(f"CREATE VIEW {name} AS {query}")


@contextmanager
def hide_function(superuser_db, name):
    """Renames _pgrec.<name> on one node only, so that calling it there fails."""
    superuser_db.execute("SET citus.enable_ddl_propagation = off")
    superuser_db.execute(f"ALTER FUNCTION _pgrec.{name} RENAME TO hidden_function")
    yield
    superuser_db.execute(f"ALTER FUNCTION _pgrec.hidden_function RENAME TO {name}")


def list_pgrec_objects(cluster, connect_to_node):
    """The descriptions of pgrec's catalog objects on all nodes, including shards."""
    descriptions = set()
    for node in cluster.nodes:
        db = connect_to_node(node)
        db.execute("SET citus.show_shards_for_app_name_prefixes = '*'")
        descriptions |= {description for description in list_catalog_objects(db) if "pgrec" in description}
    return descriptions
