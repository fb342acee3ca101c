"""Every read function and view, by key type and with and without tenants.

Each is timed through psycopg on a warm connection, through pgbench, and as the first call of a new connection.
"""

import random
from collections.abc import Iterator
from typing import Any

from bench.checks import check_condition
from bench.commands.refresh import METRICS, RATING_METRICS
from bench.comparisons import Workload, compare_release_latency
from bench.database import Database
from bench.environment import BUILD_MATRIX, Environment
from bench.pgbench import measure_pgbench_latency
from bench.releases import Release
from bench.report import Figure
from bench.timing import measure_first_call, measure_latency
from bench.variants import TENANT_COUNT, VARIANTS, Variant

DATASET_NAMES = ["movietweetings-100k"]  # power-law-10m takes hours, and up to 9 GB for each variant
SAMPLE_SIZE, FIRST_CALL_COUNT = 10, 3
FILTER_SIZE, CART_SIZE, FRIEND_COUNT = 200, 5, 20
LOOP_SHARE = 0.1  # of --seconds

# For a model with tenants, {tenant} becomes the tenant argument and {and_tenant} a condition on the tenant column.
V0_1_READS = {
    "recommend": "recommend(%(item)s{tenant})",
    "recommend, among": "recommend(%(item)s, among => %(items)s{tenant})",
    "recommend, exclude": "recommend(%(item)s, exclude => %(items)s{tenant})",
    "recommend, fallback": "recommend(%(item)s, fallback => true{tenant})",
    **{f"recommend_live, {name}": f"recommend_live(%(item)s, metric => '{name}'{{tenant}})" for name in METRICS},
    "recommend_live, among": "recommend_live(%(item)s, among => %(items)s{tenant})",
    "recommend_for_user": "recommend_for_user(%(user)s{tenant})",
    "recommend_for_user, among": "recommend_for_user(%(user)s, among => %(items)s{tenant})",
    "recommend_for_user, unknown user": "recommend_for_user(%(unknown_user)s{tenant})",
    "recommend_for_items": "recommend_for_items(%(cart)s{tenant})",
    "similar_users": "similar_users(%(user)s{tenant})",
    "predict_rating": "predict_rating(%(user)s, %(item)s{tenant})",
    "item_similarity": "item_similarity(%(item)s, %(other_item)s{tenant})",
    "item_likes, one item": "item_likes WHERE item_id = %(item)s{and_tenant}",
    "item_item_matrix, one item": "item_item_matrix WHERE u_id = %(item)s{and_tenant}",
    "status": "pgrec.status",
}
READS = V0_1_READS | {
    "recommend_trending": "recommend_trending(10{tenant})",
    "rank_for_user": "rank_for_user(%(user)s, %(items)s{tenant})",
    "recommend_users": "recommend_users(%(item)s{tenant})",
    "explain_recommendation": "explain_recommendation(%(user)s, %(item)s{tenant})",
    "find_liked_items": "find_liked_items(%(users)s{tenant})",
}


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    for variant_name in environment.options.variants:
        variant = VARIANTS[variant_name]
        arguments = variant.build_model_arguments(dataset_name)
        with environment.open_model(
            dataset_name, after_attach=environment.get_training_steps(), **arguments
        ) as database:
            for operation, workload in build_workloads(database, variant, READS):
                yield measure_clients(environment, f"{variant_name}: {operation}", workload)
    if "int" in environment.options.variants:
        yield from compare_releases(environment, dataset_name)


def compare_releases(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    """Both releases get release 0.1's settings: no features and no training."""
    arguments = VARIANTS["int"].build_model_arguments(dataset_name, Release.V0_1)
    with environment.open_both_releases(dataset_name, after_attach=BUILD_MATRIX, **arguments) as (database, previous):
        for operation, workload in build_workloads(database, VARIANTS["int"], V0_1_READS):
            label = f"int, untrained: {operation}"
            yield compare_release_latency(environment.scale_loops(LOOP_SHARE), label, workload, previous)


def build_workloads(database: Database, variant: Variant, reads: dict[str, str]) -> Iterator[tuple[str, Workload]]:
    parameters = _sample_parameters(database, variant)
    fragments = {"tenant": ", tenant => %(tenant)s", "and_tenant": " AND tenant = %(tenant)s"}
    for operation, relation in reads.items():
        if database.has_ratings or not any(name in operation for name in [*RATING_METRICS, "predict_rating"]):
            query = "SELECT * FROM " + relation.format(
                **fragments if variant.has_tenants else dict.fromkeys(fragments, "")
            )
            yield operation, Workload(database, query, parameters)


def measure_clients(environment: Environment, operation: str, workload: Workload) -> Figure:
    database, query, parameters = workload
    check_condition(any(database.fetch_column(query, values) for values in parameters), f"{operation} returned no rows")
    warm = measure_latency(*workload, LOOP_SHARE * environment.options.seconds)
    details = {
        "pgbench": measure_pgbench_latency(environment, *workload, warm.call_count),
        "first call": measure_first_call(database, query, parameters[:FIRST_CALL_COUNT]),
    }
    return Figure(operation, warm.mean, "ms", details=details)


def _sample_parameters(database: Database, variant: Variant) -> list[dict[str, Any]]:
    """Draws by row id from one tenant's rows, so that all variants get the same users and items."""
    rng = random.Random(0)
    max_row_id = database.fetch_value("SELECT max(id) FROM ratings")
    row_ids = rng.sample(range(1, max_row_id + 1), 5 * FILTER_SIZE * TENANT_COUNT)
    query = "SELECT user_id, item_id FROM ratings WHERE id = ANY (%s) AND tenant_id = 0 ORDER BY id"
    rows = database.execute(query, [row_ids]).fetchall()
    users, items = list(dict.fromkeys(row[0] for row in rows)), [row[1] for row in rows]
    unknown_user = database.fetch_value(f"SELECT {variant.format_key('(-1)')}")
    return [
        {
            "tenant": 0,
            "user": rng.choice(users),
            "unknown_user": unknown_user,
            "users": rng.choices(users, k=FRIEND_COUNT),
            "item": rng.choice(items),
            "other_item": rng.choice(items),
            "cart": rng.sample(items, CART_SIZE),
            "items": rng.sample(list(dict.fromkeys(items)), FILTER_SIZE),
        }
        for _ in range(SAMPLE_SIZE)
    ]
