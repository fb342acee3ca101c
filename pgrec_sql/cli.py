"""The pgrec command: its options, which it passes to the modules that do the work."""

import json
from collections.abc import Callable
from pathlib import Path

import click

from pgrec_sql import __version__, export, install, rebuild, status
from pgrec_sql.migrate.model import ARGUMENTS, BOOLEAN_ARGUMENTS, Model
from pgrec_sql.report.cli import print_report

type Command = Callable[..., None]

url_option = click.option("--url", metavar="URL", help="The database; else DATABASE_URL, else the PG* variables.")
schema_option = click.option("--schema", default="public", show_default=True, help="The model's schema.")
jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(min=1), default=1, show_default=True, help="Connections to use."
)
max_seconds_option = click.option(
    "--max-seconds",
    type=click.FloatRange(min=0, min_open=True),
    default=1,
    show_default=True,
    help="Duration of each transaction.",
)
detach_option = click.option(
    "--detach", metavar="SCHEMA", multiple=True, help="First remove the model in this schema. May be repeated."
)


def add_model_options(command: Command) -> Command:
    """Adds an option for each argument of pgrec.attach. A boolean option with no value means true."""
    for name, description in reversed(ARGUMENTS.items()):
        flag = f"--{name.replace('_', '-')}"
        if name in BOOLEAN_ARGUMENTS:
            command = click.option(flag, is_flag=False, flag_value="true", metavar="[BOOL]", help=description)(command)
        else:
            command = click.option(flag, help=description)(command)
    return command


def parse_model_options(options: dict[str, str | None]) -> Model | None:
    arguments = {name: value for name, value in options.items() if value is not None}
    return Model(arguments) if arguments else None


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__)
def main() -> None:
    """A recommender that lives inside PostgreSQL."""


@main.command("install")
@url_option
@add_model_options
def install_command(url: str | None, **options: str | None) -> None:
    """Install or upgrade the engine. With --source, attach a model too."""
    model = parse_model_options(options)
    old_release = status.read_installed_release(url)
    install.install(url, model)
    if old_release is None:
        click.echo(f"Installed pgrec {__version__}.")
    elif old_release == __version__:
        click.echo(f"pgrec {__version__} is already installed.")
    else:
        click.echo(f"Upgraded pgrec from {old_release} to {__version__}.")
    models = [f"Schema {row['schema']} has a model of {row['source']}." for row in status.read_status(url)]
    click.echo("\n".join(models) or "It has no model. Attach one with --source, or with pgrec.attach in SQL.")


@main.command("uninstall")
@url_option
@detach_option
def uninstall_command(url: str | None, detach: tuple[str, ...]) -> None:
    """Remove the engine. Refuses while a model remains."""
    old_release = status.read_installed_release(url)
    install.uninstall(url, detach)
    click.echo(f"Removed pgrec {old_release}." if old_release else "pgrec is not installed.")
    for schema in status.list_pgrec_schemas(url):
        click.echo(f"Schema {schema} remains in the database.")


@main.command("sql")
@click.option("--from", "start_revision", metavar="REVISION", help="Omit the revisions up to this one.")
@click.option("--uninstall", is_flag=True, help="Print the uninstall instead.")
@detach_option
@add_model_options
def sql_command(start_revision: str | None, uninstall: bool, detach: tuple[str, ...], **options: str | None) -> None:
    """Print the install as a plain script. Needs no database.

    The script is one statement. It installs, upgrades or does nothing, depending on what it finds.
    """
    model = parse_model_options(options)
    if uninstall and (start_revision or model):
        raise click.UsageError("--uninstall takes no other option than --detach.")
    if detach and not uninstall:
        raise click.UsageError("--detach needs --uninstall.")
    if uninstall:
        script = install.generate_uninstall_script(detach)
    else:
        script = install.generate_install_script(start_revision, model)
    click.echo(script.encode(), nl=False)


@main.command("status")
@url_option
@click.option("--schema", help="Only the model in this schema.")
@click.option("--json", "as_json", is_flag=True, help="Print the rows of pgrec.status as JSON.")
def status_command(url: str | None, schema: str | None, as_json: bool) -> None:
    """Show each model's state. Exits with 1 if one is unhealthy."""
    models = status.read_status(url, schema)
    click.echo(json.dumps(models, indent=2) if as_json else status.format_status(models))
    if not all(model["healthy"] for model in models):
        raise SystemExit(1)


@main.command("rebuild")
@url_option
@schema_option
@jobs_option
@click.option("--threshold", type=float, help="Store only scores above this.  [default: 0]")
@click.option("--k", type=int, help="Neighbours to store for each item.  [default: 100]")
@click.option("--refresh", is_flag=True, help="Do only the pending work, such as that of an interrupted rebuild.")
@max_seconds_option
def rebuild_command(
    url: str | None, schema: str, jobs: int, threshold: float | None, k: int | None, refresh: bool, max_seconds: float
) -> None:
    """Rebuild a model's item matrix. Uses short transactions, on several connections."""
    matrix_parameters = {name: value for name, value in (("threshold", threshold), ("k", k)) if value is not None}
    if refresh and matrix_parameters:
        raise click.UsageError("--refresh keeps the last rebuild's --threshold and --k.")
    status.read_status(url, schema)
    if not refresh:
        rebuild.start_rebuild(url, schema, matrix_parameters)
    rebuild.refresh_until_done(url, schema, jobs, max_seconds)
    (model,) = status.read_status(url, schema)
    click.echo(f"The matrix in schema {schema} holds {model['pairs']:,} pairs.")
    if model["advice"]:
        click.echo(f"Advice: {model['advice']}")
    if not model["pairs"] and not refresh:
        click.echo("WARNING: no two items score above the threshold. Lower it, or see pgrec status.", err=True)


@main.command("train")
@url_option
@schema_option
@jobs_option
@max_seconds_option
def train_command(url: str | None, schema: str, jobs: int, max_seconds: float) -> None:
    """Train a model's ranker for personal lists. Uses short transactions, on several connections."""
    status.read_status(url, schema)
    rebuild.start_training(url, schema)
    rebuild.refresh_until_done(url, schema, jobs, max_seconds, label="Training")
    (model,) = status.read_status(url, schema)
    click.echo(f"The ranker in schema {schema} is trained." if model["last_training"] else "Nothing to train on.")
    if model["advice"]:
        click.echo(f"Advice: {model['advice']}")


@main.command("demo")
@click.option(
    "--movielens",
    type=click.Path(exists=True, path_type=Path),
    help="A MovieLens directory or zip (100K, 1M or latest) to use instead of the generated sample.",
)
@click.option("--psql", is_flag=True, help="Stay at a psql prompt afterwards.")
def demo_command(movielens: Path | None, psql: bool) -> None:
    """Show pgrec at work on a temporary PostgreSQL server."""
    from pgrec_sql.demo import tour  # here, because temporary servers need Unix and the other commands do not

    tour.run_tour(movielens, psql)


main.add_command(export.command, "export")
main.add_command(print_report)
