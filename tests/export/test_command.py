"""Option validation, and the text of each dialect's script."""

import pytest
import sqlglot
from export.helpers import LIKE_RULES, export_script, invoke_export
from harness import METRICS

RATING_OPTIONS = {"rating_column": "rating", "time_column": "rated_at"}
EVENT_OPTIONS = {"weight_column": "quantity", "event_column": "event", "event_weights": '{"view": 1, "hide": -5}'}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"source": "ratings; DROP TABLE ratings"}, "not a table name"),
        ({"target": '"open'}, "not a table name"),
        ({"target": "RATINGS"}, "is the source"),
        ({"user_column": ""}, "cannot be empty"),
        ({"metric": "cosine"}, "needs --rating-column"),
        ({"likes": "at_least"}, "needs --rating-column"),
        ({"likes": "votes"}, "needs --rating-column"),
        ({"boolean_rating": True}, "needs --rating-column"),
        ({"event_column": "event"}, "must be given together"),
        ({"event_weights": '{"view": 1}'}, "must be given together"),
        ({"event_weights": "view=1"}, "not a JSON object"),
        ({"event_weights": "{}"}, "not a JSON object"),
        ({"event_weights": '{"view": "1"}'}, "weight of 'view' is not a number"),
        ({"event_weights": '{"view": NaN}'}, "weight of 'view' is not a number"),
        ({"event_weights": '{"view": 1e20}'}, "weight of 'view' is not a number"),
        ({"event_weights": r'{"a\\": 1}'}, "backslash"),
        ({"k": -1}, "--k"),
        ({"threshold": "nan"}, "not a finite number"),
        ({"dialect": "oracle"}, "--dialect"),
        ({"row_filter": "rating > 0"}, "does not support --row-filter"),
        ({"max_age": "90 days"}, "does not support --max-age"),
        ({"time_unit": "days"}, "does not support --time-unit"),
        ({"feature_columns": "{genre}"}, "does not support --feature-columns"),
        ({"group_column": "brand"}, "does not support --group-column"),
        ({"max_per_group": 2}, "does not support --max-per-group"),
        ({"boost_column": "margin"}, "does not support --boost-column"),
    ],
)
def test_invalid_options_print_no_script(options, expected_message):
    result = invoke_export(**options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_message in result.stderr


@pytest.mark.parametrize(
    "options",
    [
        *(RATING_OPTIONS | {"metric": metric, "likes": likes} for metric in METRICS for likes in LIKE_RULES),
        RATING_OPTIONS | {"boolean_rating": True},
        EVENT_OPTIONS | {"tenant_column": "shop_id"},
    ],
)
def test_redshift_script_parses(options):
    script = export_script(dialect="redshift", **options)
    statements = sqlglot.parse(script, dialect="redshift")
    # sqlglot returns syntax that it cannot parse as a statement of kind "command".
    expected_kinds = ["transaction", *["create"] * 4, "delete", "insert", "drop", "commit"]
    assert [statement.key for statement in statements] == expected_kinds
    keys = [key.this.name for statement in statements for key in statement.find_all(sqlglot.exp.DistKeyProperty)]
    assert keys == ["user_id", "user_id", "u_id"]
    assert "COLLATE" not in script


def test_greenplum_script_adds_only_distribution_clauses():
    script = export_script(dialect="greenplum", **RATING_OPTIONS)
    assert script.count("\nDISTRIBUTED BY") == script.count("\nCREATE") == 4
    undistributed = script.replace("\nDISTRIBUTED BY (user_id);", ";").replace("\nDISTRIBUTED BY (u_id);", ";")
    assert undistributed.replace("greenplum", "postgres") == export_script(**RATING_OPTIONS)
