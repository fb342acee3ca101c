"""Composes the scripts. They decide in SQL what is left to do, so online and offline runs send the same text."""

import json
from collections.abc import Sequence

from alembic.script import Script
from psycopg import sql

from pgrec_sql import __version__
from pgrec_sql.migrate.manifest import list_code_files
from pgrec_sql.migrate.model import Model
from pgrec_sql.migrate.templates import (
    compute_checksum,
    join_statements,
    render_do_blocks,
    render_do_statement,
    render_execute_statements,
    render_template,
)


def compose_upgrade(revisions: Sequence[Script], start_revision: str | None, model: Model | None) -> str:
    """Returns the script that applies the `revisions` after `start_revision`, loads the code and attaches `model`."""
    head = revisions[-1].revision
    checksums = {script.revision: compute_checksum(script.module.upgrade()) for script in revisions}
    code_files = list_code_files()
    block = render_template(
        "upgrade",
        head=head,
        release=__version__,
        head_checksum=checksums[head],
        code_checksum=compute_checksum(code_files),
        start_revision=start_revision,
        checksums=json.dumps(checksums),
        revisions=join_statements(
            _render_revision(script) for script in revisions if script.revision > (start_revision or "")
        ),
        code=render_execute_statements(code_files),
        attach=join_statements([model.render_attach()] if model else []),
    )
    return render_do_statement(block)


def compose_uninstall(revisions: Sequence[Script], model: Model | None, detach_schemas: Sequence[str]) -> str:
    """Returns the script that detaches `model` and the models in `detach_schemas`, and removes the engine."""
    detach_statements = [model.render_detach()] if model else []
    detach_statements += [render_template("detach", schema=schema) for schema in detach_schemas]
    block = render_template(
        "uninstall",
        head=revisions[-1].revision,
        release=__version__,
        detach=join_statements(detach_statements),
        drop_tables=join_statements(map(_render_downgrade, revisions)),
    )
    return render_do_statement(block)


def _render_revision(script: Script) -> sql.Composed:
    table_changes = render_do_blocks(script.module.upgrade())
    return render_template(
        "apply_revision", revision=script.revision, down_revision=script.down_revision, table_changes=table_changes
    )


def _render_downgrade(script: Script) -> sql.Composed:
    downgrade = render_do_blocks(script.module.downgrade())
    return render_template("drop_tables", revision=script.revision, downgrade=downgrade)
