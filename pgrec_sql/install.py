"""Installs and removes pgrec without a checkout, by running the packaged Alembic revisions."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from pgrec_sql.errors import PgrecError
from pgrec_sql.migrate.model import Model

PACKAGE_DIRECTORY = Path(__file__).parent
# A wheel has the revisions inside the package; a checkout has them beside it.
ALEMBIC_DIRECTORY = (
    PACKAGE_DIRECTORY if (PACKAGE_DIRECTORY / "alembic").is_dir() else PACKAGE_DIRECTORY.parent
) / "alembic"


def install(url: str | None = None, model: Model | None = None) -> None:
    """Installs or upgrades the engine and attaches `model`, in one transaction. A second run changes nothing."""
    command.upgrade(create_config(url=url, model=model), "head")


def uninstall(url: str | None = None, detach_schemas: Sequence[str] = ()) -> None:
    """Detaches the models in `detach_schemas` and removes the engine; does neither if another model remains."""
    command.downgrade(create_config(url=url, detach_schemas=detach_schemas), "base")


def generate_install_script(start_revision: str | None = None, model: Model | None = None) -> str:
    """Returns the script that `install` runs, less the revisions up to `start_revision`. It has no BEGIN or COMMIT."""
    return _capture_script(command.upgrade, f"{start_revision or 'base'}:head", model=model)


def generate_uninstall_script(detach_schemas: Sequence[str] = ()) -> str:
    """Returns the script that `uninstall` runs. It has no BEGIN or COMMIT."""
    return _capture_script(command.downgrade, "head:base", detach_schemas=detach_schemas)


def create_config(**attributes: object) -> Config:
    config = Config(attributes=attributes)
    config.set_main_option("script_location", str(ALEMBIC_DIRECTORY).replace("%", "%%"))
    return config


def _capture_script(alembic_command: Callable[..., None], revision_range: str, **attributes: object) -> str:
    config = create_config(transactional_ddl=False, **attributes)
    config.output_buffer = script = io.StringIO()
    try:
        alembic_command(config, revision_range, sql=True)
    except CommandError as error:
        known = ", ".join(revision.revision for revision in ScriptDirectory.from_config(config).walk_revisions())
        raise PgrecError(
            str(error), f"This release knows revisions {known}. A later one needs a newer pgrec."
        ) from None
    return script.getvalue()
