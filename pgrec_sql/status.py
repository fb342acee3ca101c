"""Reads what is installed and the pgrec.status view, and formats them for a terminal."""

import json
from typing import Any

from pgrec_sql import database
from pgrec_sql.errors import PgrecError

type Row = dict[str, Any]


def read_installed_release(url: str | None) -> str | None:
    """Returns pgrec.version(), or None if pgrec is not installed."""
    with database.connect(url) as connection:
        if connection.execute("SELECT to_regproc('pgrec.version')").fetchone() == (None,):
            return None
        ((release,),) = connection.execute("SELECT pgrec.version()").fetchall()
    return str(release)


def list_pgrec_schemas(url: str | None) -> list[str]:
    """Returns those of the installer's schemas that exist."""
    with database.connect(url) as connection:
        query = "SELECT nspname FROM pg_namespace WHERE nspname IN ('pgrec', '_pgrec', 'pgrec_ext') ORDER BY 1"
        return [name for (name,) in connection.execute(query)]


def read_status(url: str | None, schema: str | None = None) -> list[Row]:
    """Returns every model's row, or only that of the model in `schema`, which must exist."""
    with database.connect(url) as connection:
        if connection.execute("SELECT to_regclass('pgrec.status')").fetchone() == (None,):
            raise PgrecError(f'pgrec is not installed in database "{connection.info.dbname}"', "Run pgrec install.")
        models = [row for (row,) in connection.execute("SELECT to_jsonb(s) FROM pgrec.status s ORDER BY s.schema")]
    if models and "last_training" not in models[0]:
        raise PgrecError("the database has an earlier release of pgrec than this command", "Run pgrec install.")
    schemas = [model["schema"] for model in models]
    if schema is not None and schema not in schemas:
        hint = f"There are models in {', '.join(schemas)}." if schemas else "Attach one with pgrec install --source."
        raise PgrecError(f'there is no model in schema "{schema}"', hint)
    return [model for model in models if schema in (None, model["schema"])]


def format_status(models: list[Row]) -> str:
    return "\n\n".join(map(_format_model, models)) or "pgrec is installed, and has no model."


def _format_model(model: Row) -> str:
    def format_counts(*columns: str) -> str:
        return ", ".join(f"{column.replace('_', ' ')} {model[column] or 0:,}" for column in columns)

    settings = {name: value for name, value in model["settings"].items() if value is not None}
    has_matrix = model["threshold"] is not None
    lines = {
        "source": model["source"],
        "settings": ", ".join(f"{name} {_format_setting(value)}" for name, value in settings.items()),
        "stored": f"{format_counts('users', 'items', 'likes', 'pairs')} in {model['size_bytes'] / 1e6:,.1f} MB",
        "excluded": format_counts("set_aside", "bots"),
        "pending": format_counts("backlog", "stale_items"),
        "matrix": f"threshold {model['threshold']}, k {model['k'] or 'unlimited'}" if has_matrix else "not built",
        "refreshed": model["last_refresh"] or "never",
        "trained": model["last_training"] or "never",
        "advice": model["advice"],
    }
    heading = f"{model['schema']}: {'healthy' if model['healthy'] else 'UNHEALTHY'}"
    return "\n".join([heading, *(f"  {label:<10} {text}" for label, text in lines.items() if text)])


def _format_setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
