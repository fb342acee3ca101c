"""The clients of the soak. Each step does one unit of work, and returns the name of the event to count."""

import random
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import psycopg
from psycopg.errors import DeadlockDetected, QueryCanceled

from bench.database import Database, read_sql

WRITER_COUNT = 6
# Rows are partitioned by id among the writers, so that any conflict between them is caused by pgrec. The bulk writer
# and the writer with a lock_timeout share one further partition.
PARTITION_COUNT, SHARED_PARTITION = WRITER_COUNT + 1, WRITER_COUNT
ISOLATION_LEVELS = ["READ COMMITTED"] * 4 + ["REPEATABLE READ", "SERIALIZABLE"]
ROLLBACK_PROBABILITY = 0.05
NEW_USER_COUNT = 50
HEAVY_USER_COUNT, HEAVY_USER_ITEM_COUNT = 3, 2_000
BULK_ROW_COUNT = 2_000
TIMEOUTS = {"statement_timeout": "200ms", "transaction_timeout": "200ms", "lock_timeout": "500ms"}
MAX_PAUSE_SECONDS, LONG_PAUSE_SECONDS = 0.1, 1  # leave CPU time for the readers and the maintenance
RECONNECT_DELAY_SECONDS = 0.05

SAMPLED_VALUES = "SELECT item_id, rating FROM initial_rows WHERE id = %(sampled_id)s"
INSERT_STATEMENT = f"INSERT INTO ratings (user_id, item_id, rating) SELECT %(user)s, * FROM ({SAMPLED_VALUES}) sampled"
UPDATE_STATEMENT = f"UPDATE ratings SET (item_id, rating) = ({SAMPLED_VALUES}) WHERE id = %(row_id)s"
WRITE_STATEMENTS = [
    INSERT_STATEMENT,
    UPDATE_STATEMENT,
    "UPDATE ratings SET user_id = %(user)s WHERE id = %(row_id)s",
    "DELETE FROM ratings WHERE id = %(row_id)s",
]
BULK_STATEMENT = f"""
    UPDATE ratings SET rating = 6 - rating
    WHERE id BETWEEN %(row_id)s - {BULK_ROW_COUNT * PARTITION_COUNT} AND %(row_id)s
      AND id %% {PARTITION_COUNT} = {SHARED_PARTITION}"""
HEAVY_USER_STATEMENT = "UPDATE ratings SET rating = 6 - rating WHERE user_id = %s AND item_id <= %s"
CANCEL_QUERY = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = %s AND query LIKE '%%LOOP%%'"


class Client:
    """Repeats one step on its own connection, reconnecting as an application would."""

    database: Database

    def __init__(self, origin: Database, seed: int, max_row_id: int, max_user_id: int) -> None:
        self.origin, self.max_row_id, self.max_user_id = origin, max_row_id, max_user_id
        self.rng = random.Random(seed)
        self.event_counts: Counter[str] = Counter()
        self.commit_milliseconds: dict[str, list[float]] = defaultdict(list)  # by kind of transaction

    def run_until_stopped(self, step: Callable[[Client], str], failure_event: str, is_stopped: Event) -> None:
        while not is_stopped.is_set():
            try:
                with self.origin.open_connection() as self.database:
                    while not is_stopped.is_set():
                        self.event_counts[step(self)] += 1
            except psycopg.Error as error:
                if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "57P").startswith("57P"):
                    time.sleep(RECONNECT_DELAY_SECONDS)  # the backend was terminated, or the server is down
                else:
                    self.event_counts["deadlocks" if isinstance(error, DeadlockDetected) else failure_event] += 1
                    print(f"{failure_event}: {error.sqlstate} {error}", file=sys.stderr)

    def write_rows(self, partition: int) -> str:
        """A serializable transaction only inserts, so that it has no conflict of its own."""
        isolation_level = self.rng.choice(ISOLATION_LEVELS)
        is_rolled_back = self.rng.random() < ROLLBACK_PROBABILITY
        with self._run_transaction("small", MAX_PAUSE_SECONDS, is_rolled_back):
            self.database.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation_level}")
            for _ in range(self.rng.randint(1, 4)):
                statements = [INSERT_STATEMENT] if isolation_level == "SERIALIZABLE" else WRITE_STATEMENTS
                self.database.execute(self.rng.choice(statements), self._sample_parameters(partition))
        return "rollbacks" if is_rolled_back else "write transactions"

    def write_with_timeout(self, setting: str) -> str:
        self.database.execute("SELECT set_config(%s, %s, false)", [setting, TIMEOUTS[setting]])
        with self._run_transaction("small", MAX_PAUSE_SECONDS):
            statement = UPDATE_STATEMENT if setting == "lock_timeout" else INSERT_STATEMENT
            self.database.execute(statement, self._sample_parameters(SHARED_PARTITION))
        return "writes under a timeout"

    def update_in_bulk(self) -> str:
        with self._run_transaction("bulk", LONG_PAUSE_SECONDS):
            self.database.execute(BULK_STATEMENT, self._sample_parameters(SHARED_PARTITION))
        return "bulk updates"

    def update_heavy_user(self) -> str:
        """Heavy users have negative ids."""
        with self._run_transaction("heavy user", LONG_PAUSE_SECONDS):
            row_count = self.rng.choice([1, HEAVY_USER_ITEM_COUNT])
            self.database.execute(HEAVY_USER_STATEMENT, [-self.rng.randint(1, HEAVY_USER_COUNT), row_count])
        return "writes of heavy users"

    def cancel_commit_loop(self) -> str:
        """Interrupts a loop of commits, which ends normally only if the interrupt is lost."""
        time.sleep(self.rng.uniform(0, LONG_PAUSE_SECONDS))
        delay_milliseconds, uses_timeout = self.rng.randint(10, 50), self.rng.random() < 0.5
        statement = read_sql("commit_loop").format(**self._sample_parameters(0))
        # The loop has its own connection, so that the timeout applies to no other statement.
        with ThreadPoolExecutor(1) as executor, self.origin.open_connection() as target:
            backend_pid = target.info.backend_pid
            target.execute(f"SET statement_timeout = {delay_milliseconds if uses_timeout else 0}")
            loop = executor.submit(target.execute, statement)
            while not uses_timeout and not loop.done():
                time.sleep(delay_milliseconds / 1000)
                if self.database.fetch_column(CANCEL_QUERY, [backend_pid]):
                    break
            try:
                loop.result()
            except QueryCanceled:
                return "cancels"
        return "lost cancels"

    def check_snapshot(self) -> str:
        time.sleep(self.rng.uniform(0, LONG_PAUSE_SECONDS))
        return "exact snapshots" if self.database.fetch_value(read_sql("snapshot_check")) else "inexact snapshots"

    def maintain_matrix(self) -> str:
        calls = ["rebuild_matrix(0, 10)", "refresh_matrix()", "refresh_matrix(0.2)"]
        self.database.execute(f"SELECT {self.rng.choice(calls)}")
        return "rebuilds and refreshes"

    def _sample_parameters(self, partition: int) -> dict[str, int]:
        return {
            "user": self.rng.randint(1, self.max_user_id + NEW_USER_COUNT),
            "sampled_id": self.rng.randint(1, self.max_row_id),
            "row_id": self.rng.randrange(partition, self.max_row_id, PARTITION_COUNT),
        }

    @contextmanager
    def _run_transaction(self, kind: str, max_pause_seconds: float, is_rolled_back: bool = False) -> Iterator[None]:
        with self.database.transaction(force_rollback=is_rolled_back):
            yield
            start_time = time.perf_counter()
        if not is_rolled_back:
            self.commit_milliseconds[kind].append(1000 * (time.perf_counter() - start_time))
        time.sleep(self.rng.uniform(0, max_pause_seconds))
