"""Alembic's entry point. The work is in pgrec_sql.migrate, which the pgrec command shares."""

from logging.config import fileConfig

from alembic import context

from pgrec_sql.migrate import environment

if context.config.config_file_name and context.config.file_config.has_section("loggers"):
    fileConfig(context.config.file_config, disable_existing_loggers=False)
environment.run_command()
