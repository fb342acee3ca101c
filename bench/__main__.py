"""python -m bench [command ...] [--datasets ...]"""

import argparse
import importlib
import math
import os
import platform
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import psutil
import psycopg

from bench import chart, report
from bench.commands.refresh import METRICS
from bench.datasets import DATASETS, MissingDataError
from bench.environment import SERVER_SETTINGS, Environment
from bench.variants import VARIANTS
from pgrec_sql.server import Server, clear_connection_variables

COMMAND_NAMES = (
    "live lookups personal stream writes load rebuild refresh tenants width scale resources quality soak cluster"
)
COMMANDS = {name: importlib.import_module(f"bench.commands.{name}") for name in COMMAND_NAMES.split()}
OUTPUT_COMMANDS = {"report": "Print all saved figures.", "chart": "Draw the saved figures."}
DEFAULT_CHART_PATH = Path(__file__).parents[1] / "docs/performance.svg"


def parse_options(arguments: list[str]) -> argparse.Namespace:
    summaries = {name: str(module.__doc__).splitlines()[0] for name, module in COMMANDS.items()} | OUTPUT_COMMANDS
    parser = argparse.ArgumentParser(
        "python -m bench",
        description="Measures pgrec on a temporary server with default settings. PGREC_DATA holds the public datasets.",
        epilog="commands:\n" + "\n".join(f"  {name:10} {summary}" for name, summary in summaries.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_argument = parser.add_argument
    add_argument("commands", nargs="*", metavar="command", default=[*COMMANDS, "chart"], help="default: all")
    add_argument("--datasets", nargs="+", choices=DATASETS, metavar="NAME", help=f"any of {', '.join(DATASETS)}")
    add_argument("--seconds", type=parse_duration, default=1, help="minimum duration of a timed loop (1)")
    add_argument("--rounds", type=int, choices=[1, 3, 5, 7, 9], default=5, help="rounds of a comparison (5)")
    add_argument("--soak-seconds", type=parse_duration, default=60, help="duration of the soak (60)")
    add_argument("--stream-seconds", type=parse_duration, default=20, help="duration of each rate of stream (20)")
    add_argument("--metrics", nargs="+", choices=METRICS, help="for rebuild and refresh (ml-100k: all; else jaccard)")
    add_argument("--variants", nargs="+", choices=VARIANTS, default=[*VARIANTS], help="for width and resources (all)")
    add_argument("--no-naive", action="store_true", help="skip the naive rebuild, which takes minutes")
    add_argument("--no-training", action="store_true", help="skip train_ranker in width and resources")
    add_argument("--no-tune", action="store_true", help="skip release 0.1's tune in quality, which takes minutes")
    add_argument("--max-users", type=int, help="score a sample of each split's users in quality (all)")
    add_argument("--chart", type=Path, default=DEFAULT_CHART_PATH, help="output path of the chart")
    options = parser.parse_args(arguments)
    if unknown_commands := set(options.commands) - set(summaries):
        parser.error(f"unknown command {', '.join(unknown_commands)}: choose from {', '.join(summaries)}")
    return options


def parse_duration(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"expected a positive number of seconds, got {text}")
    return float(text)


def describe_machine(server: Server) -> str:
    with psycopg.connect(server.url) as connection:
        version = connection.info.server_version
    hardware = f"{os.cpu_count()} {platform.machine()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB"
    return f"PostgreSQL {version // 10000}.{version % 10000} with default settings, {hardware}"


def run_command(environment: Environment, command: str) -> bool:
    """Prints and saves a command's figures. Returns False if any dataset failed; the other datasets still run."""
    module, entries, is_successful = COMMANDS[command], {}, True
    for dataset_name in environment.options.datasets or module.DATASET_NAMES:
        start_time, rows = time.perf_counter(), list[dict[str, Any]]()
        entry = {"machine": describe_machine(environment.server), "figures": rows}
        try:
            for figure in module.measure_figures(environment, dataset_name):
                rows.append(figure.to_row())
        except MissingDataError as error:
            print(f"{command} on {dataset_name} skipped: {error}", file=sys.stderr)
        except Exception:
            is_successful = False
            print(
                report.format_markdown(f"{command}, incomplete and not saved", {dataset_name: entry}), file=sys.stderr
            )
            print(f"{command} on {dataset_name} failed:\n{traceback.format_exc()}", file=sys.stderr)
        else:
            entries[dataset_name] = entry
            report.save_result(command, dataset_name, entry)
            print(f"{command} on {dataset_name} took {time.perf_counter() - start_time:.0f} s", file=sys.stderr)
    if entries:
        print(report.format_markdown(command, entries), flush=True)
    return is_successful


def main() -> int:
    options = parse_options(sys.argv[1:])
    outcomes = []
    if commands := [command for command in options.commands if command in COMMANDS]:
        clear_connection_variables()
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that SIGTERM also stops the server
        with Server(SERVER_SETTINGS) as server:
            environment = Environment(server, options)
            outcomes = [run_command(environment, command) for command in commands]
    if "report" in options.commands:
        print("\n".join(report.format_markdown(command, entries) for command, entries in report.load_results().items()))
    if "chart" in options.commands:
        chart.draw_chart(report.load_results(), options.chart)
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
