"""The files of a revision. Revision NAME.py has a directory NAME beside it, which holds table changes only.

Its downgrade.sql drops the tables that exist at that revision. Its other files apply the revision, in name order.
"""

from pathlib import Path

from pgrec_sql.migrate.templates import SqlFile

DOWNGRADE_FILE_NAME = "downgrade.sql"


def list_upgrade_files(revision_file: str) -> list[SqlFile]:
    return [file for file in _list_files(revision_file) if file.path.name != DOWNGRADE_FILE_NAME]


def list_downgrade_files(revision_file: str) -> list[SqlFile]:
    return [file for file in _list_files(revision_file) if file.path.name == DOWNGRADE_FILE_NAME]


def _list_files(revision_file: str) -> list[SqlFile]:
    directory = Path(revision_file).with_suffix("")
    return [SqlFile(f"{directory.name}/{path.name}", path) for path in sorted(directory.glob("*.sql"))]
