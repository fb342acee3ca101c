"""CPU time and peak memory of each maintenance call, and table sizes, by key type and with and without tenants."""

from collections.abc import Iterator
from typing import Any

from bench.checks import verify_model
from bench.commands import width
from bench.database import Database
from bench.environment import BUILD_MATRIX, Environment
from bench.releases import MIN_SPEEDUP, Release
from bench.report import Figure
from bench.usage import Usage, monitor_usage
from bench.variants import VARIANTS

DATASET_NAMES = width.DATASET_NAMES
MAX_MEGABYTES, MAX_SIZE_RATIO = 1024, 3
MIN_COMPARABLE_CPU_SECONDS = 0.1  # the kernel counts CPU time in ticks of 0.01 s
STEP_NAMES = ["attach", "rebuild_matrix", "train_ranker"]
SIZE_QUERY = "SELECT sum(pg_total_relation_size(relid))::float8 FROM pg_stat_user_tables WHERE schemaname = 'pgrec'"
CALLS = {  # {tenant} is the argument that a model with tenants requires
    "refresh_matrix, no changes": "refresh_matrix()",
    "verify": "pgrec.verify()",
    "evaluate": "pgrec.evaluate({tenant})",
    "rebuild_user_matrix": "rebuild_user_matrix()",
    "grant_access": "pgrec.grant_access('pg_monitor')",
    "detach": "pgrec.detach()",
}


def measure_figures(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    for variant_name in environment.options.variants:
        yield from measure_variant(environment, dataset_name, variant_name)
    if "int" in environment.options.variants:
        yield from compare_releases(environment, dataset_name)


def measure_variant(environment: Environment, dataset_name: str, variant_name: str) -> Iterator[Figure]:
    variant, steps = VARIANTS[variant_name], environment.get_training_steps()
    arguments = variant.build_model_arguments(dataset_name)
    for operation, usage in _measure_usages(environment, dataset_name, Release.CURRENT, steps, arguments):
        yield _build_figure(f"{variant_name}: {operation}", usage)
    for step_count, step_name in enumerate(STEP_NAMES[: len(steps) + 1]):
        with environment.open_model(dataset_name, after_attach=steps[:step_count], **arguments) as database:
            verify_model(database)
            yield measure_size(database, f"{variant_name}: size after {step_name}")


def compare_releases(environment: Environment, dataset_name: str) -> Iterator[Figure]:
    """Both releases get release 0.1's settings: no features and no training."""
    arguments = VARIANTS["int"].build_model_arguments(dataset_name, Release.V0_1)
    usages, previous_usages = (
        dict(_measure_usages(environment, dataset_name, release, BUILD_MATRIX, arguments)) for release in Release
    )
    for operation, usage in usages.items():
        previous_seconds = previous_usages[operation].cpu_seconds
        if min(usage.cpu_seconds, previous_seconds) >= MIN_COMPARABLE_CPU_SECONDS:
            figure = Figure(f"int, no features: {operation}", usage.cpu_seconds, "CPU s")
            yield figure.compare_speed(Release.V0_1, previous_seconds, MIN_SPEEDUP)


def measure_size(database: Database, operation: str) -> Figure:
    """Sizes include indexes and TOAST."""
    megabytes = database.fetch_value(SIZE_QUERY) / 2**20
    source_megabytes = database.fetch_value("SELECT pg_total_relation_size('ratings')") / 2**20
    return Figure(operation, megabytes, "MB").compare_cost("source", source_megabytes, MAX_SIZE_RATIO)


def _build_figure(operation: str, usage: Usage) -> Figure:
    details = {"wall s": usage.wall_seconds, "peak MB": usage.peak_megabytes}
    details["met"] = usage.peak_megabytes <= MAX_MEGABYTES
    return Figure(operation, usage.cpu_seconds, "CPU s", details=details)


def _measure_usages(
    environment: Environment, dataset_name: str, release: Release, steps: tuple[str, ...], arguments: dict[str, Any]
) -> Iterator[tuple[str, Usage]]:
    """The cost of attach and of `steps` was recorded when their templates were built. CALLS run untrained."""
    for step_count, step_name in enumerate(STEP_NAMES[: len(steps) + 1]):
        template = environment.get_model_template(dataset_name, release, after_attach=steps[:step_count], **arguments)
        yield step_name, environment.step_usages[template]
    if dataset_name in DATASET_NAMES:  # on 10 million rows, CALLS take too long
        tenant_argument = "tenant => '0'" if "tenant_column" in arguments else ""
        with environment.open_model(dataset_name, release, after_attach=BUILD_MATRIX, **arguments) as database:
            for operation, call in CALLS.items():
                with monitor_usage(environment.server) as usage:
                    database.execute(f"SELECT * FROM {call.format(tenant=tenant_argument)}")
                yield operation, usage
