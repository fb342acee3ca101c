"""Composes the install and uninstall scripts, and runs them under Alembic."""
