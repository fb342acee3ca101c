"""Measurements through pgbench, whose client overhead is far below psycopg's."""

import math
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import psycopg

from bench.database import SQL_DIRECTORY, Database
from bench.environment import Environment
from bench.timing import WARM_UP_CALL_COUNT

MAX_PREPARED_STATEMENTS = 100


@dataclass
class InsertStream:
    rows_per_second: float = math.nan  # set when pgbench exits


def measure_pgbench_latency(
    environment: Environment, database: Database, query: str, parameters: Sequence[Any], call_count: int
) -> float:
    """Returns the mean milliseconds of about `call_count` prepared calls. One pgbench transaction is one pass."""
    statements = [psycopg.ClientCursor(database).mogrify(query, row) for row in parameters[:MAX_PREPARED_STATEMENTS]]
    warm_up_passes = math.ceil(WARM_UP_CALL_COUNT / len(statements))
    pass_count = warm_up_passes + max(1, call_count // len(statements))
    with TemporaryDirectory() as log_directory:
        flags = "--file=-", f"--transactions={pass_count}", "--log", f"--log-prefix={log_directory}/passes"
        command = _build_command(environment, database, *flags)
        subprocess.run(command, input=";\n".join(statements), stdout=subprocess.DEVNULL, text=True, check=True)
        log_lines = next(Path(log_directory).iterdir()).read_text().splitlines()[warm_up_passes:]
    return fmean(int(line.split()[2]) for line in log_lines) / 1000 / len(statements)  # field 3 is microseconds


@contextmanager
def run_inserts(
    environment: Environment, database: Database, seconds: float, client_count: int = 1, rate: int | None = None
) -> Iterator[InsertStream]:
    """Inserts single rows in the background, at most `rate` per second in total. Exit waits for pgbench to finish."""
    bounds = database.execute("SELECT min(user_id), max(user_id), max(id) FROM ratings").fetchall()[0]
    variables = zip(("min_user_id", "max_user_id", "max_row_id"), bounds, strict=True)
    flags = [f"--define={name}={value}" for name, value in variables]
    flags += [f"--time={math.ceil(seconds)}", f"--client={client_count}", f"--jobs={min(client_count, 2)}"]
    flags += [f"--rate={rate}"] if rate else []
    command = _build_command(environment, database, f"--file={SQL_DIRECTORY / 'insert.pgbench'}", *flags)
    stream = InsertStream()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield stream
        output = process.communicate()[0]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    stream.rows_per_second = float(re.findall(r"tps = ([\d.]+)", output)[0])


def _build_command(environment: Environment, database: Database, *flags: str) -> list[str]:
    return [f"{environment.server.bindir}/pgbench", "--no-vacuum", "--protocol=prepared", *flags, database.url]
