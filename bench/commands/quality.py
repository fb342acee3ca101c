"""The accuracy and coverage of personal lists beside 0.1, a trending query, EASE and ALS, and the time to train."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

from bench import rankers, splits
from bench.accuracy import NDCG_AT_10, RECALL_AT_10, RECALL_AT_20, Accuracy, Lists, Metric, Task
from bench.database import Database, read_sql
from bench.datasets import Row
from bench.environment import Environment
from bench.releases import Release
from bench.report import Figure
from bench.splits import Split
from bench.timing import measure_seconds

LISTS_QUERY = """SELECT user_id, ARRAY(SELECT item_id FROM recommend_for_user(user_id, %s, include_seen => %s))
                 FROM unnest(%s::int[]) user_id"""
PREDICTIONS_QUERY = "SELECT predict_rating(user_id, item_id) FROM unnest(%s::int[], %s::int[]) pair(user_id, item_id)"
MAX_LAST_DAYS_USERS = 3000
REFRESHED_DAY_COUNT = 14
MIN_REFRESHED_SHARE = 0.95
NEW_ITEM_SHARE = 0.05
MAX_RMSE = 0.936


class Targets(NamedTuple):
    """The scores required of the default weights and of the trained ranker, and the goal of the latter."""

    untrained: float | None
    trained: float
    goal: float
    include_seen: bool = False


class Benchmark(NamedTuple):
    load_split: Callable[[], Split]
    targets: list[Targets]
    metric: Metric = NDCG_AT_10
    max_users: int | None = None
    feature_targets: Targets | None = None


def define_last_days(dataset_name: str, day_count: int, *targets: Targets) -> Benchmark:
    load_split = partial(splits.split_last_days, dataset_name, day_count)
    return Benchmark(load_split, list(targets), max_users=MAX_LAST_DAYS_USERS)


def define_last_item(dataset_name: str, targets: Targets, feature_targets: Targets) -> Benchmark:
    return Benchmark(partial(splits.split_last_item, dataset_name), [targets], feature_targets=feature_targets)


BENCHMARKS = {
    "online-retail": define_last_days(
        "online-retail", 14, Targets(0.058, 0.105, 0.13), Targets(0.32, 0.36, 0.42, True)
    ),
    "movietweetings-100k": define_last_days("movietweetings-100k", 7, Targets(0.125, 0.15, 0.18)),
    "ta-feng": define_last_days("ta-feng", 7, Targets(0.135, 0.143, 0.17, True)),
    "amazon-beauty": define_last_item("amazon-beauty", Targets(None, 0.049, 0.06), Targets(None, 0.053, 0.065)),
    "amazon-toys": define_last_item("amazon-toys", Targets(None, 0.06, 0.075), Targets(None, 0.066, 0.08)),
    "ml-100k": Benchmark(splits.split_ml_100k_for_ranking, [Targets(None, 0.465, 0.5)]),
    "gowalla": Benchmark(splits.split_gowalla, [Targets(None, 0.184, 0.195)], RECALL_AT_20),
}
DATASET_NAMES = list(BENCHMARKS)


class Run:
    """The measurements of one dataset. Each database holds only known rows, and its lists are scored here."""

    def __init__(self, environment: Environment, dataset_name: str) -> None:
        self.environment, self.dataset_name, self.benchmark = environment, dataset_name, BENCHMARKS[dataset_name]
        self.split = self.benchmark.load_split()
        self.has_times = self.split.train[0].time is not None
        max_users = min(filter(None, [self.benchmark.max_users, environment.options.max_users]), default=None)
        self.tasks = {
            targets: Task(self.split, self.benchmark.metric, targets.include_seen, max_users)
            for targets in self.benchmark.targets
        }

    @contextmanager
    def open_model(self, split: Split, release: Release = Release.CURRENT, **settings: Any) -> Iterator[Database]:
        """The model has no rating_column. If there are recent rows, it is deferred, so that none is trained on."""
        with self.environment.open_database(self.dataset_name, release, split.train) as database:
            if "feature_columns" in settings:
                create_item_table(database, split.features or {})
            database.attach_model(
                rating_column=None,
                time_column="created_at" if self.has_times else None,
                freshness="deferred" if split.recent else "immediate",
                **settings,
            )
            database.vacuum_and_checkpoint()
            yield database

    def score_model(self, recommender: str, database: Database) -> Iterator[tuple[Targets, Figure]]:
        for targets, task in self.tasks.items():
            yield targets, describe_accuracy(recommender, task, task.score_lists(fetch_lists(database, task)))

    def measure_baselines(self) -> Iterator[Figure]:
        with self.open_model(self.split, Release.V0_1) as database:
            database.execute("SELECT rebuild_matrix()")
            insert_rows(database, self.split.recent)
            yield from (figure for _, figure in self.score_model(Release.V0_1, database))
            trending_items = database.fetch_column(read_sql("trending"))
        baselines = {"trending query": partial(select_unseen_items, trending_items)}
        if len(rankers.list_items(self.split.train)) <= rankers.MAX_EASE_ITEMS:
            baselines["EASE"] = partial(rankers.MatrixRanker(self.split, rankers.fit_ease).recommend_lists)
        baselines["ALS"] = partial(rankers.MatrixRanker(self.split, rankers.fit_als).recommend_lists)
        for name, recommend_lists in baselines.items():
            for task in self.tasks.values():
                yield describe_accuracy(name, task, task.score_lists(recommend_lists(task)))

    def measure_default_weights(self) -> Iterator[Figure]:
        with self.open_model(self.split) as database:
            database.execute("SELECT rebuild_matrix()")
            insert_rows(database, self.split.recent)
            for targets, figure in self.score_model("default weights", database):
                yield figure if targets.untrained is None else figure.require_at_least(targets.untrained)

    def measure_training(self) -> Iterator[Figure]:
        with self.open_model(self.split) as database:
            training = Figure("train_ranker", train_ranker(database), "s")
            insert_rows(database, self.split.recent)
            figures = dict(self.score_model("trained", database))
        yield from (figure.require_at_least(targets.trained, targets.goal) for targets, figure in figures.items())
        if self.has_times and not self.split.recent:
            for targets, figure in self.score_refreshed_model():
                yield figure.compare_rate("trained", figures[targets].value, required=MIN_REFRESHED_SHARE)
        if not self.has_times and not self.environment.options.no_tune:
            training = training.compare_cost("tune of pgrec 0.1", self.measure_previous_tuning(), required=0.5)
        yield training

    def score_refreshed_model(self) -> Iterator[tuple[Targets, Figure]]:
        """Trains early. The last days of the training rows then arrive one by one, each followed by a refresh."""
        early_rows, late_rows = splits.cut_last_days(self.split.train, REFRESHED_DAY_COUNT)
        with self.open_model(self.split._replace(train=early_rows)) as database:
            train_ranker(database)
            for _, rows in groupby(sorted(late_rows, key=splits.get_time), lambda row: splits.get_time(row).date()):
                insert_rows(database, rows)
                database.execute("SELECT refresh_matrix()")
            yield from self.score_model(f"trained {REFRESHED_DAY_COUNT} days earlier, then refreshed", database)

    def measure_previous_tuning(self) -> float:
        with self.environment.open_database(self.dataset_name, Release.V0_1, self.split.train) as database:
            database.attach_model()
            database.vacuum_and_checkpoint()
            return measure_seconds(
                database.execute, "SELECT pgrec.tune(apply => true, k => %s)", [self.benchmark.metric.k]
            )

    def measure_features(self) -> Iterator[Figure]:
        if targets := self.benchmark.feature_targets:
            figure = self.score_with_features("trained with features", self.split, NDCG_AT_10)
            yield figure.require_at_least(targets.trained, targets.goal)
            split = splits.hold_out_items(self.split, NEW_ITEM_SHARE)
            yield self.score_with_features("items with features and no interactions", split, RECALL_AT_10)

    def score_with_features(self, recommender: str, split: Split, metric: Metric) -> Figure:
        task = Task(split, metric, False, self.environment.options.max_users)
        with self.open_model(split, item_table="items", feature_columns=["attributes"]) as database:
            train_ranker(database)
            insert_rows(database, split.recent)
            return describe_accuracy(recommender, task, task.score_lists(fetch_lists(database, task)))


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    if dataset_name in BENCHMARKS:
        run = Run(environment, dataset_name)
        yield from run.measure_baselines()
        yield from run.measure_default_weights()
        yield from run.measure_training()
        yield from run.measure_features()
    if dataset_name == "ml-100k":
        yield measure_rating_error(environment)


def measure_rating_error(environment: Environment) -> Figure:
    split = splits.split_ml_100k_for_rating()
    users, items, ratings, _ = map(list, zip(*split.test, strict=True))
    with environment.open_database("ml-100k", rows=split.train) as database:
        database.attach_model()
        database.execute("SELECT rebuild_matrix()")
        rmse = math.dist(database.fetch_column(PREDICTIONS_QUERY, [users, items]), ratings) / math.sqrt(len(ratings))
    return Figure("RMSE of predict_rating, split u1", rmse, note=f"{rmse:.4f}").require_at_most(MAX_RMSE)


def train_ranker(database: Database) -> float:
    """Returns the seconds that training takes. If it keeps the default weights, their item matrix is built too."""
    start_time = time.perf_counter()
    needs_matrix = database.fetch_value("SELECT max(weight) > 0 FROM train_ranker() WHERE signal = 'similarity'")
    seconds = time.perf_counter() - start_time
    if needs_matrix:
        database.execute("SELECT rebuild_matrix()")
    return seconds


def describe_accuracy(recommender: str, task: Task, accuracy: Accuracy) -> Figure:
    operation = f"{task.metric.name}{' with repeats' if task.include_seen else ''}, {recommender}"
    details = {"coverage": accuracy.coverage, "users": len(task.users)}
    return Figure(operation, accuracy.score, note=f"{accuracy.score:.4f}", details=details)


def fetch_lists(database: Database, task: Task) -> Lists:
    return dict(database.execute(LISTS_QUERY, [task.metric.k, task.include_seen, task.users]).fetchall())


def select_unseen_items(items: list[Any], task: Task) -> Lists:
    return {
        user: list(islice((item for item in items if item not in task.get_excluded_items(user)), task.metric.k))
        for user in task.users
    }


def insert_rows(database: Database, rows: Iterable[Row]) -> None:
    with database.cursor().copy("COPY ratings (user_id, item_id, rating, created_at) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def create_item_table(database: Database, features: splits.Features) -> None:
    database.execute("CREATE TABLE items (id int PRIMARY KEY, attributes int[])")
    with database.cursor().copy("COPY items FROM STDIN") as copy:
        for row in features.items():
            copy.write_row(row)
