"""One dataset under each key type, with and without tenants, attached with times, a catalog and item features."""

from dataclasses import dataclass
from typing import Any

from bench.database import read_sql
from bench.datasets import DATASETS
from bench.releases import Release

TENANT_COUNT = 10
KEY_EXPRESSIONS = {"int": "{}", "text": "'key-' || {}", "uuid": "md5({}::text)::uuid"}


@dataclass(frozen=True)
class Variant:
    key_type: str
    has_tenants: bool

    def format_key(self, integer_expression: str) -> str:
        return KEY_EXPRESSIONS[self.key_type].format(integer_expression)

    def build_setup_sql(self, dataset_name: str) -> str:
        """Returns the SQL that converts table `ratings` and creates table `items`."""
        has_integer_items = DATASETS[dataset_name].item_type == "int"
        conversion = read_sql("convert_keys").format(
            user_key=self.format_key("user_id"),
            item_key=self.format_key("item_id" if has_integer_items else "hashtext(item_id)"),
            tenant_count=TENANT_COUNT,
            index_columns="tenant_id, user_id" if self.has_tenants else "user_id",
        )
        return conversion + read_sql("items")

    def build_model_arguments(self, dataset_name: str, release: Release = Release.CURRENT) -> dict[str, Any]:
        return {"before_attach": self.build_setup_sql(dataset_name)} | self.build_settings(dataset_name, release)

    def build_settings(self, dataset_name: str, release: Release = Release.CURRENT) -> dict[str, Any]:
        settings = {"item_table": "items"} | get_time_settings(dataset_name)
        if release is Release.CURRENT:
            settings |= {"feature_columns": "{category,tags}"}
        return settings | ({"tenant_column": "tenant_id"} if self.has_tenants else {})


VARIANTS = {
    key_type + ("-tenants" if has_tenants else ""): Variant(key_type, has_tenants)
    for has_tenants in (False, True)
    for key_type in KEY_EXPRESSIONS
}


def get_time_settings(dataset_name: str) -> dict[str, Any]:
    return {"time_column": "created_at"} if DATASETS[dataset_name].has_times else {}
