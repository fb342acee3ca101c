"""The baselines that run inside PostgreSQL. They use schema `baseline`, and start from precomputed likes."""

from bench.database import Database, read_sql


def open_baseline_connection(database: Database) -> Database:
    """Opens a connection with intarray's operators on its search_path and, as in pgrec's functions, JIT disabled."""
    connection = database.open_connection()
    connection.execute("SET search_path = public, baseline, pgrec_ext; SET jit = off")
    return connection


def create_naive_tables(connection: Database) -> None:
    connection.execute(read_sql("baseline_likes"))
    connection.execute("CREATE INDEX ON baseline.items USING gin (like_user_ids gin__int_ops)")


def has_extension(database: Database, name: str) -> bool:
    return bool(database.fetch_column("SELECT 1 FROM pg_available_extensions WHERE name = %s", [name]))
