"""The CPU time and peak memory of the server's processes. Other load affects these far less than wall time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

import psutil

from pgrec_sql.server import Server

SAMPLING_INTERVAL_SECONDS = 0.1


@dataclass
class Usage:
    wall_seconds: float = 0
    cpu_seconds: float = 0
    peak_megabytes: float = 0  # the largest resident set of one process, including the shared buffers it has touched


@contextmanager
def monitor_usage(server: Server) -> Iterator[Usage]:
    """Yields a Usage, which is complete when the block exits."""
    postmaster = psutil.Process(int(Path(server.datadir, "postmaster.pid").read_text().split()[0]))
    usage, is_done = Usage(), Event()

    def sample_memory() -> None:
        for process in postmaster.children():
            with suppress(psutil.NoSuchProcess):
                usage.peak_megabytes = max(usage.peak_megabytes, process.memory_info().rss / 2**20)

    def sample_until_done() -> None:
        while not is_done.wait(SAMPLING_INTERVAL_SECONDS):
            sample_memory()

    start_time, start_cpu_seconds = time.perf_counter(), _get_cpu_seconds(postmaster)
    Thread(target=sample_until_done, daemon=True).start()
    try:
        yield usage
    finally:
        is_done.set()
    usage.wall_seconds = time.perf_counter() - start_time
    usage.cpu_seconds = _get_cpu_seconds(postmaster) - start_cpu_seconds
    sample_memory()


def _get_cpu_seconds(postmaster: psutil.Process) -> float:
    """Includes the processes that have exited, such as parallel workers."""
    times = postmaster.cpu_times()
    seconds = times.children_user + times.children_system
    for process in postmaster.children():
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            seconds += times.user + times.system
    return float(seconds)
