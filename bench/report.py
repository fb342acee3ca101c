"""Figures, their targets, and the file that stores them between runs. They print as Markdown tables."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

RESULTS_PATH = Path(__file__).with_name("results.json")

type Results = dict[str, dict[str, Any]]  # by command, then by dataset: {"machine": text, "figures": [row]}


@dataclass(frozen=True)
class Figure:
    """One measured `value`. The methods return a copy with a baseline or a target; `details` are extra columns."""

    operation: str
    value: float
    unit: str = ""
    note: str = ""
    details: dict[str, Any] = field(default_factory=dict)

    def require_at_least(self, required: float, goal: float | None = None) -> Self:
        return self._add_target("≥", self.value, required, goal)

    def require_at_most(self, required: float, goal: float | None = None) -> Self:
        return self._add_target("≤", self.value, required, goal)

    def compare_speed(
        self, baseline: str, baseline_time: float, required: float | None = None, goal: float | None = None
    ) -> Self:
        """For times. The targets are minimums of baseline_time / value."""
        ratio = baseline_time / self.value
        return self._add_baseline(baseline, baseline_time, ratio, "as fast")._add_target("≥", ratio, required, goal)

    def compare_cost(
        self, baseline: str, baseline_cost: float, required: float | None = None, goal: float | None = None
    ) -> Self:
        """For times and sizes. The targets are maximums of value / baseline_cost."""
        ratio = self.value / baseline_cost
        return self._add_baseline(baseline, baseline_cost, ratio, "the cost")._add_target("≤", ratio, required, goal)

    def compare_rate(
        self, baseline: str, baseline_rate: float, required: float | None = None, goal: float | None = None
    ) -> Self:
        """For rates and scores. The targets are minimums of value / baseline_rate."""
        ratio = self.value / baseline_rate
        return self._add_baseline(baseline, baseline_rate, ratio, "as high")._add_target("≥", ratio, required, goal)

    def to_row(self) -> dict[str, Any]:
        row = asdict(self)
        details, note = row.pop("details"), row.pop("note")
        return {**row, **details, "note": note}

    def _add_baseline(self, baseline: str, baseline_value: float, ratio: float, suffix: str) -> Self:
        columns = {"baseline": baseline, "baseline value": baseline_value, "ratio": f"{_format_cell(ratio)}x {suffix}"}
        return replace(self, details=self.details | columns)

    def _add_target(self, operator: str, actual: float, required: float | None, goal: float | None) -> Self:
        targets = {"required": required, "goal": goal}
        columns: dict[str, Any] = {
            name: f"{operator} {_format_cell(bound)}" for name, bound in targets.items() if bound is not None
        }
        if required is not None:
            columns["met"] = actual >= required if operator == "≥" else actual <= required
        return replace(self, details=self.details | columns)


def load_results() -> Results:
    return dict(json.loads(RESULTS_PATH.read_text())) if RESULTS_PATH.exists() else {}


def find_saved_value(command: str, dataset_name: str, operation: str) -> float | None:
    rows = load_results().get(command, {}).get(dataset_name, {}).get("figures", [])
    return next((row["value"] for row in rows if row["operation"] == operation), None)


def save_result(command: str, dataset_name: str, entry: dict[str, Any]) -> None:
    results = load_results()
    results.setdefault(command, {})[dataset_name] = entry
    RESULTS_PATH.write_text(json.dumps(results, indent=1))


def format_markdown(command: str, entries: dict[str, Any]) -> str:
    rows = [{"dataset": name} | row for name, entry in entries.items() for row in entry["figures"]]
    used_columns = dict.fromkeys(column for row in rows for column, value in row.items() if value != "")
    columns = sorted(used_columns, key=lambda column: column == "note")
    cells = [[_format_cell(row.get(column, "")) for column in columns] for row in rows]
    table = "".join(f"| {' | '.join(line)} |\n" for line in [columns, ["---"] * len(columns), *cells])
    machines = "; ".join(dict.fromkeys(entry["machine"] for entry in entries.values()))
    return f"## {command}\n\n{machines}\n\n{table}"


def _format_cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "**no**"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return str(value)
