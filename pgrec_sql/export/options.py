"""Click callbacks that validate and quote option values. User input reaches the script only through them."""

import json
import math
import re
from decimal import Decimal

import click

IDENTIFIER_PATTERN = r'(?:[^\W\d][\w$]*|"(?:[^"]|"")+")'
MAX_EVENT_WEIGHT = 10**20  # the exclusive bound of DECIMAL(38, 18)


def quote_table_name(_context: click.Context, _option: click.Parameter, name: str) -> str:
    """Quotes each part of a qualified name. Unquoted parts are converted to lower case, as the server does."""
    if not re.fullmatch(rf"{IDENTIFIER_PATTERN}(\.{IDENTIFIER_PATTERN}){{0,2}}", name):
        raise click.BadParameter(f'{name!r} is not a table name such as ratings, shop.orders or "Order Lines".')
    parts = re.findall(IDENTIFIER_PATTERN, name)
    return ".".join(part if part[0] == '"' else f'"{part.encode().lower().decode()}"' for part in parts)


def quote_column_name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name == "":
        raise click.BadParameter("a column name cannot be empty.")
    return name and '"' + name.replace('"', '""') + '"'


def require_finite(_context: click.Context, _option: click.Parameter, number: float) -> float:
    if not math.isfinite(number):
        raise click.BadParameter(f"{number} is not a finite number.")
    return number


def parse_event_weights(_context: click.Context, _option: click.Parameter, text: str | None) -> dict[str, str] | None:
    """Converts a JSON object to a mapping from SQL string literals to SQL numeric literals."""
    if text is None:
        return None
    try:
        weights = json.loads(text, parse_float=Decimal, parse_int=Decimal)
    except ValueError:
        weights = None
    if not isinstance(weights, dict) or not weights:
        raise click.BadParameter(f'{text!r} is not a JSON object such as {{"view": 1, "buy": 5}}.')
    for event, weight in weights.items():
        if not isinstance(weight, Decimal) or weight.copy_abs() >= MAX_EVENT_WEIGHT:
            raise click.BadParameter(f"the weight of {event!r} is not a number between -1e20 and 1e20.")
        # The meaning of a backslash in a string literal depends on the dialect and on server settings.
        if "\\" in event or "\0" in event:
            raise click.BadParameter(f"the event {event!r} contains a backslash or a NUL character.")
    return {"'" + event.replace("'", "''") + "'": str(weight) for event, weight in weights.items()}
