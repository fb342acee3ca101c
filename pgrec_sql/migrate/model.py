"""The model that an install attaches, from alembic.ini's [pgrec] section or the command line."""

from collections.abc import Mapping

from psycopg import sql

from pgrec_sql.errors import PgrecError
from pgrec_sql.migrate.templates import render_template

REQUIRED_ARGUMENTS = ("source", "user_column", "item_column")
BOOLEAN_ARGUMENTS = ("fill", "ignore_row_security")
ARRAY_ARGUMENTS = ("feature_columns",)
# The arguments of pgrec.attach, which parses and validates their values.
ARGUMENTS = {
    "source": "Table or view with a row for each interaction.",
    "user_column": "Its column of user ids.",
    "item_column": "Its column of item ids.",
    "rating_column": "Its column of ratings or votes.",
    "time_column": "Its column of interaction times.",
    "time_unit": "Unit of a numeric time column: seconds, milliseconds, days or ordinal.",
    "max_age": "Interval after which rows expire, such as '90 days'.",
    "weight_column": "Its column of weights, such as a quantity.",
    "event_column": "Its column of event types.",
    "event_weights": 'JSON object with a weight for each event type, such as \'{"view": 1, "buy": 5}\'.',
    "tenant_column": "Its column of tenant ids. Nothing crosses tenants.",
    "row_filter": "Condition on the rows that count, such as 'quantity > 0'.",
    "item_table": "Table with a row for each item.",
    "feature_columns": "Columns of the item table that describe an item, separated by commas.",
    "group_column": "Column of the item table that groups items.",
    "max_per_group": "Maximum number of items of one group in a list.",
    "boost_column": "Column of the item table that multiplies personal and trending scores.",
    "available_items": "Table or view of the item ids that may be served.",
    "schema": "Schema in which the model's functions are published (public).",
    "fill": "false leaves reading the source to a later rebuild or refresh.",
    "likes": "Like rule: above_mean, at_least, votes or all.",
    "min_rating": "Minimum rating that at_least counts as a like.",
    "metric": "jaccard, cosine, pearson or rp3beta.",
    "shrinkage": "Damps cosine and pearson scores that have few users in common.",
    "alpha": "rp3beta's damping of users with many likes.",
    "beta": "rp3beta's damping of popular items.",
    "min_support": "Minimum number of users that a pair must share.",
    "max_user_items": "A user with more items is excluded as a bot.",
    "freshness": "immediate, deferred or manual.",
    "ignore_row_security": "true accepts a source with row-level security.",
}


class Model:
    """Arguments for pgrec.attach. An `optional` model is skipped, with a notice, while its tables are missing."""

    def __init__(self, arguments: Mapping[str, str], optional: bool = False) -> None:
        self.arguments = {name: value for name, value in arguments.items() if value}
        self.optional = optional
        if unknown := [name for name in arguments if name not in ARGUMENTS]:
            raise PgrecError(f'a model has no setting "{unknown[0]}"', f"Its settings are {', '.join(ARGUMENTS)}.")
        if missing := [name for name in REQUIRED_ARGUMENTS if name not in self.arguments]:
            raise PgrecError(
                f"the model has no {' or '.join(missing)}",
                "A model needs --source, --user-column and --item-column (in alembic.ini: source, user_column and "
                "item_column).",
            )
        self.source = self.arguments["source"]
        self.schema = self.arguments.get("schema", "public")

    def render_attach(self) -> sql.Composed:
        arguments = (f"{name} => {_quote_argument(name, value)}" for name, value in self.arguments.items())
        tables = [self.arguments[name] for name in ("source", "item_table") if name in self.arguments]
        return render_template(
            "attach",
            schema=self.schema,
            source=self.source,
            call=f"SELECT pgrec.attach({', '.join(arguments)});",
            optional_tables=tables if self.optional else [],
        )

    def render_detach(self) -> sql.Composed:
        return render_template("detach_configured", schema=self.schema, source=self.source)


def _quote_argument(name: str, value: str) -> str:
    """Returns `value` as a literal. An array is given either as an array literal or as elements and commas."""
    if name in ARRAY_ARGUMENTS and not value.startswith("{"):
        value = f"{{{value}}}"
    return sql.quote(value).strip()
