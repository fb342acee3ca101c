"""Runs the Alembic command in progress: connects, or prints the script in offline mode.

Alembic supplies the revisions and the target. It does not write pgrec.alembic_version, which the script maintains.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy
from alembic import context
from alembic.config import Config

from pgrec_sql import database
from pgrec_sql.errors import PgrecError
from pgrec_sql.migrate.model import Model
from pgrec_sql.migrate.script import compose_uninstall, compose_upgrade

logger = logging.getLogger("alembic.runtime.migration")


def run_command() -> None:
    config = context.config
    try:
        if config.config_file_name:
            config.attributes["model"] = _read_configured_model(config)
        if context.is_offline_mode():
            _run_migration(None)
        else:
            with _connect(_get_url()) as bind:
                _run_migration(bind)
    except PgrecError as error:
        if config.cmd_opts is None:
            raise
        error.show()  # the alembic command would print a traceback
        raise SystemExit(error.exit_code) from None


def _get_url() -> str | None:
    url: str | None = context.get_x_argument(as_dictionary=True).get("url") or context.config.attributes.get("url")
    return url


def _read_configured_model(config: Config) -> Model | None:
    ini = config.file_config
    if not ini.has_section("pgrec"):
        return None
    # Raw, so that a row_filter can contain a %.
    arguments = {name: value for name, value in ini.items("pgrec", raw=True) if name not in ini.defaults()}
    return Model(arguments, optional=True) if any(arguments.values()) else None


@contextmanager
def _connect(url: str | None) -> Iterator[sqlalchemy.Connection]:
    with database.connect(url) as connection:
        connection.autocommit = False
        engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: connection)
        try:
            with engine.connect() as bind:
                yield bind
        except sqlalchemy.exc.DBAPIError as error:
            raise error.orig or error from None


def _run_migration(bind: sqlalchemy.Connection | None) -> None:
    context.configure(
        connection=bind,
        dialect_name="postgresql",
        version_table_schema="pgrec",
        transactional_ddl=context.config.attributes.get("transactional_ddl"),
    )
    migration = context.get_context()
    command = migration.opts["fn"].__name__
    with context.begin_transaction():
        if command == "display_version":  # alembic current
            context.run_migrations()
        elif bind is None:
            context.static_output(_compose_script(command, migration.get_current_revision()).rstrip())
        else:
            if search_path := database.resolve_target(_get_url()).search_path:
                bind.exec_driver_sql("SELECT pg_catalog.set_config('search_path', %s, true)", (search_path,))
            # Unlike op.execute, this reads neither :name nor % as a parameter.
            bind.exec_driver_sql(_compose_script(command, None), execution_options={"no_parameters": True})
            revision = migration.get_current_revision()
            logger.info(f"pgrec is at revision {revision}." if revision else "pgrec is not installed now.")


def _compose_script(command: str, start_revision: str | None) -> str:
    attributes = context.config.attributes
    revisions = list(context.script.walk_revisions())[::-1]
    head = revisions[-1].revision
    target = context.get_context().opts.get("destination_rev")
    if command == "upgrade" and target in ("head", "heads", head):
        return compose_upgrade(revisions, start_revision, attributes.get("model"))
    if command == "downgrade" and target == "base":
        return compose_uninstall(revisions, attributes.get("model"), attributes.get("detach_schemas", ()))
    raise PgrecError(
        f"this release has the code of revision {head} only, so it cannot move the database to another revision",
        "Run alembic upgrade head or alembic downgrade base.",
    )
