"""Installs pgrec and attaches the model. Generate the two scripts once, and commit them beside this file:

pgrec sql > migrations/versions/pgrec_install.sql
pgrec sql --uninstall > migrations/versions/pgrec_uninstall.sql
"""

from pathlib import Path

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    execute_script("pgrec_install.sql")
    op.execute("""
        SELECT pgrec.attach('ratings', user_column => 'user_id', item_column => 'movie_id', rating_column => 'rating',
                            time_column => 'rated_at', item_table => 'movies')
    """)


def downgrade() -> None:
    op.execute("SELECT pgrec.detach()")
    execute_script("pgrec_uninstall.sql")


def execute_script(file_name: str) -> None:
    """Bypasses `op.execute`, which would parse each `:name` in the script as a bind parameter."""
    script = Path(__file__).with_name(file_name).read_text(encoding="utf-8")
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
