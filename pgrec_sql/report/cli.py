"""The `pgrec report` command: validates its options, reads the model and renders the page."""

from pathlib import Path

import click
from mako.template import Template

from pgrec_sql import database
from pgrec_sql.errors import PgrecError
from pgrec_sql.report.data import PARAMETERS, ModelReader, Row
from pgrec_sql.status import read_status

TEMPLATE_PATH = Path(__file__).with_name("page.html.mako")
STYLESHEET_PATH = Path(__file__).with_name("page.css")


@click.command("report")
@click.option("--url", metavar="URL", help="The database; else DATABASE_URL, else the PG* variables.")
@click.option("--schema", default="public", show_default=True, help="The model's schema.")
@click.option("--tenant", help="The tenant to report on; required if the model has a tenant column.")
@click.option("--label-column", help="The column of the item table to show instead of item ids.")
@click.option("--skip-quality", is_flag=True, help="Omit pgrec.evaluate, which takes about as long as training.")
def print_report(
    url: str | None, schema: str, tenant: str | None, label_column: str | None, skip_quality: bool
) -> None:
    """Print a model's health, quality and sample lists as one HTML page."""
    (status,) = read_status(url, schema)
    with database.connect(url) as connection:
        reader = ModelReader(connection, schema, tenant)
        _validate_options(reader.definition, tenant, label_column)
        (overview,) = reader.fetch_rows("overview")
        has_lists = status["healthy"] and overview["item_count"] > 0
        analysis = reader.fetch_analysis(label_column, skip_quality) if has_lists else None
    # The "h" filter escapes every expression in the template.
    template = Template(TEMPLATE_PATH.read_text(encoding="utf-8"), default_filters=["h"], strict_undefined=True)
    page = template.render(
        stylesheet=STYLESHEET_PATH.read_text(encoding="utf-8"),
        parameters=PARAMETERS,
        tenant=tenant,
        status=status,
        overview=overview,
        analysis=analysis,
    )
    click.echo(page.encode())


def _validate_options(definition: Row, tenant: str | None, label_column: str | None) -> None:
    tenant_column, item_table = definition["tenant_column"], definition["item_table"]
    if tenant is None and tenant_column:
        raise PgrecError(f'the model has tenant column "{tenant_column}"', "Pass --tenant with its value.")
    if tenant is not None and not tenant_column:
        raise PgrecError("the model has no tenant column", "Omit --tenant.")
    if label_column is not None and not item_table:
        raise PgrecError("--label-column needs an item table, and the model has none", "Attach with item_table.")
    if label_column not in (None, *definition["item_columns"]):
        hint = f"Its columns are {', '.join(definition['item_columns'])}."
        raise PgrecError(f'column "{label_column}" does not exist in {item_table}', hint)
