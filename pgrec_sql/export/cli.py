"""The `pgrec export` command: checks that its options are consistent, then renders the script template."""

from pathlib import Path
from typing import Any

import click
from mako.template import Template

from pgrec_sql.export.options import parse_event_weights, quote_column_name, quote_table_name, require_finite

TEMPLATE_PATH = Path(__file__).with_name("item_item_matrix.sql.mako")
NON_NEGATIVE_FLOAT: dict[str, Any] = {"type": click.FloatRange(min=0), "callback": require_finite}
POSITIVE_INT = click.IntRange(min=1)

USE_FILTERED_VIEW = "Pass a view that filters the rows as --source."
NOT_IN_MATRIX = "The script builds only the item matrix, which this setting does not affect."
# Engine settings that the script does not implement, each with the hint that its error shows.
UNSUPPORTED_OPTIONS = {
    "--row-filter": USE_FILTERED_VIEW,
    "--max-age": USE_FILTERED_VIEW,
    "--time-unit": "The script uses only the order of --time-column, so it needs no unit.",
    "--feature-columns": NOT_IN_MATRIX,
    "--group-column": NOT_IN_MATRIX,
    "--max-per-group": NOT_IN_MATRIX,
    "--boost-column": NOT_IN_MATRIX,
}


@click.command("export", context_settings={"show_default": True})
@click.option("--dialect", required=True, type=click.Choice(["postgres", "greenplum", "redshift"]))
@click.option("--source", required=True, callback=quote_table_name, help="The table or view of interactions.")
@click.option("--user-column", required=True, callback=quote_column_name)
@click.option("--item-column", required=True, callback=quote_column_name)
@click.option("--rating-column", callback=quote_column_name)
@click.option("--boolean-rating", is_flag=True, help="The rating column is boolean: true is 1 and false is -1.")
@click.option("--time-column", callback=quote_column_name, help="Use the latest of repeated ratings, not their mean.")
@click.option("--weight-column", callback=quote_column_name, help="A number for each row, such as a quantity.")
@click.option("--event-column", callback=quote_column_name, help="A text or enum column; needs --event-weights.")
@click.option("--event-weights", callback=parse_event_weights, help='A JSON object such as {"view": 1, "hide": -5}.')
@click.option("--tenant-column", callback=quote_column_name, help="Build a separate matrix for each of its values.")
@click.option(
    "--likes",
    type=click.Choice(["above_mean", "at_least", "votes", "all"]),
    help="The like rule.  [default: votes with --boolean-rating, above_mean with another rating column, else all]",
)
@click.option("--min-rating", default=3.0, callback=require_finite, help="The lowest rating that at_least counts.")
@click.option("--metric", default="jaccard", type=click.Choice(["jaccard", "cosine", "pearson", "rp3beta"]))
@click.option("--shrinkage", default=100.0, help="For cosine and pearson.", **NON_NEGATIVE_FLOAT)
@click.option("--alpha", default=0.7, help="For rp3beta.", **NON_NEGATIVE_FLOAT)
@click.option("--beta", default=0.3, help="For rp3beta.", **NON_NEGATIVE_FLOAT)
@click.option("--min-support", default=1, type=POSITIVE_INT, help="The minimum number of users that a pair shares.")
@click.option("--max-user-items", default=10_000, type=POSITIVE_INT, help="Exclude users with more items.")
@click.option("--threshold", default=0.0, help="Keep scores above this value.", **NON_NEGATIVE_FLOAT)
@click.option("--k", default=100, type=click.IntRange(min=0), help="The number of neighbours to keep for each item.")
@click.option("--target", default="item_item_matrix", callback=quote_table_name, help="The table to write.")
def command(**options: Any) -> None:
    """Print a script that builds the item matrix in a warehouse. Needs no connection."""
    options["likes"] = options["likes"] or _get_default_like_rule(options)
    _validate_options(options)
    template = Template(TEMPLATE_PATH.read_text(encoding="utf-8"), strict_undefined=True)
    click.echo(template.render(**options), nl=False)


def _reject_option(_context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        name = option.opts[0]
        raise click.UsageError(f"pgrec export does not support {name}. {UNSUPPORTED_OPTIONS[name]}")


command.params += [
    click.Option([name], hidden=True, expose_value=False, callback=_reject_option) for name in UNSUPPORTED_OPTIONS
]


def _get_default_like_rule(options: dict[str, Any]) -> str:
    if not options["rating_column"]:
        return "all"
    return "votes" if options["boolean_rating"] else "above_mean"


def _validate_options(options: dict[str, Any]) -> None:
    if not options["rating_column"]:
        if options["likes"] != "all":
            raise click.UsageError(f"--likes {options['likes']} needs --rating-column.")
        if options["metric"] in ("cosine", "pearson"):
            raise click.UsageError(f"--metric {options['metric']} needs --rating-column.")
        if options["boolean_rating"]:
            raise click.UsageError("--boolean-rating needs --rating-column.")
    if bool(options["event_column"]) != bool(options["event_weights"]):
        raise click.UsageError("--event-column and --event-weights must be given together.")
    if options["target"] == options["source"]:
        raise click.UsageError(f"--target {options['target']} is the source, whose rows it would replace.")
