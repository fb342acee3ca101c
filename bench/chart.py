"""The chart for the docs: pgrec's times beside its baselines', from the saved figures."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.report import Results

PANELS = {  # title: (command, operation)
    "Live list, mean milliseconds": ("live", "recommend_live, mean"),
    "Rebuild, seconds": ("rebuild", "jaccard"),
    "Current matrix after 10 new rows, seconds": ("refresh", "jaccard, 10 rows"),
    "Current matrix after 1,000 new rows, seconds": ("refresh", "jaccard, 1,000 rows"),
    "Loading the likes, seconds": ("load", "attach"),
}
PGREC_LABEL = "pgrec"
PGREC_COLOR, BASELINE_COLOR, SEPARATOR_COLOR = "#1f6feb", "#6e7781", "#d0d7de"

type Times = dict[str, dict[str, float]]  # by dataset, then by implementation


def draw_chart(results: Results, path: Path) -> None:
    panels = {title: times for title, source in PANELS.items() if (times := _collect_times(results, *source))}
    if not panels:
        raise SystemExit("There are no figures to draw: run live, rebuild, refresh or load first.")
    heights = [sum(len(group) + 1 for group in times.values()) + 1 for times in panels.values()]
    chart = Figure(figsize=(8, 0.18 * sum(heights) + 0.5 * len(panels)), layout="constrained")
    grid = chart.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (title, times) in zip(grid[:, 0], panels.items(), strict=True):
        _draw_panel(axes, title, times)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pgrec"}):  # a small, reproducible file
        chart.savefig(path, metadata={"Date": None})


def _collect_times(results: Results, command: str, operation: str) -> Times:
    """pgrec is timed once per baseline, and its slowest time is drawn."""
    times: Times = {}
    for dataset_name, entry in results.get(command, {}).items():
        for row in entry["figures"]:
            if row["operation"] == operation:
                group = times.setdefault(dataset_name, {PGREC_LABEL: 0})
                group[PGREC_LABEL] = max(group[PGREC_LABEL], row["value"])
                group[row["baseline"]] = row["baseline value"]
    return times


def _draw_panel(axes: Axes, title: str, times: Times) -> None:
    """Draws points, because the length of a bar has no meaning on a logarithmic axis."""
    row_index, group_centers = 0, []
    for group in times.values():
        group_centers.append(row_index + (len(group) - 1) / 2)
        for name, value in group.items():
            color = PGREC_COLOR if name == PGREC_LABEL else BASELINE_COLOR
            axes.plot(value, row_index, "o", color=color)
            label = f"{name}: {value:.3g}"
            axes.annotate(label, (value, row_index), (7, 0), textcoords="offset points", va="center", color=color)
            row_index += 1
        axes.axhline(row_index, color=SEPARATOR_COLOR, linewidth=0.6)
        row_index += 1
    values = [value for group in times.values() for value in group.values()]
    axes.set(xscale="log", xlim=(min(values) / 2, max(values) * 8), ylim=(row_index - 1, -1))
    axes.set_title(f"{title} (lower is faster)", loc="left", fontsize=11)
    axes.set_yticks(group_centers, list(times))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelbottom=False)
    axes.spines[["top", "right"]].set_visible(False)
