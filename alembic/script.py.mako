"""${message}"""

from pgrec_sql.migrate.revision import list_downgrade_files, list_upgrade_files
from pgrec_sql.migrate.templates import SqlFile

revision = "${up_revision}"
down_revision = "${down_revision}"


def upgrade() -> list[SqlFile]:
    return list_upgrade_files(__file__)


def downgrade() -> list[SqlFile]:
    return list_downgrade_files(__file__)
