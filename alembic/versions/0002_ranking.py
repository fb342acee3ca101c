"""Datasets, times, weights, the ranker and item features."""

from pgrec_sql.migrate.revision import list_downgrade_files, list_upgrade_files
from pgrec_sql.migrate.templates import SqlFile

revision = "0002"
down_revision = "0001"


def upgrade() -> list[SqlFile]:
    return list_upgrade_files(__file__)


def downgrade() -> list[SqlFile]:
    return list_downgrade_files(__file__)
