"""Quality against p95, with the allowed region shaded."""

from html import escape
from typing import Any

from evaluations.core.columns import column
from evaluations.core.report import ArmRow, Report

COLOURS = 8
LONGEST_LABEL = 22
SIDES = {
    "top center": (0, 1),
    "bottom center": (0, -1),
    "top right": (1, 1),
    "bottom right": (1, -1),
    "top left": (-1, 1),
    "bottom left": (-1, -1),
}


def colour_index(place: int) -> int:
    """An arm keeps its colour on every page."""
    return place % COLOURS


def _plain(text: str) -> str:
    """Plotly reads a subset of HTML in every label, and TeX between dollar signs."""
    return escape(text, quote=False).replace("$", "&#36;")


def quality_latency(report: Report) -> dict[str, Any] | None:
    """Colours are CSS variables, which the page resolves for its light or dark scheme."""
    points = [
        (place, row, row.p95_ms, row.objective.mean)
        for place, row in enumerate(report.arms)
        if row.objective and row.p95_ms is not None and not row.stopped
    ]
    if not points:
        return None
    slo = limit.max if (limit := report.limits.get("p95_ms")) else None
    slowest = max((row.p95_interval_ms or (0, p95))[1] for _, row, p95, _ in points)
    # A far-off SLO would squeeze every arm into one corner.
    width = 1.12 * max(slowest, slo if slo and slo < 4 * slowest else 0)
    low, high = min(point[3] for point in points), max(point[3] for point in points)
    margin = max(0.02, (high - low) * 0.25)
    height = high - low + 2 * margin

    taken = [(p95 / width, score / height) for _, _, p95, score in points]
    traces = []
    for place, row, p95, score in points:
        side = _free_side(p95 / width, score / height, taken)
        traces.append(_trace(report, row, p95, score, f"var(--arm-{colour_index(place)})") | {"textposition": side})

    axis = {
        "gridcolor": "var(--line-soft)",
        "zeroline": False,
        "fixedrange": True,
        "automargin": True,
        "ticklabelstandoff": 6,
    }
    layout = {
        "xaxis": axis | {"title": {"text": "p95 latency (ms)", "standoff": 10}, "range": [0, width]},
        "yaxis": axis
        | {
            "title": {"text": column(report.objective).label, "standoff": 12},
            "range": [low - margin, high + margin],
            "tickformat": ".2f" if height > 0.1 else ".3f",
        },
        "margin": {"l": 8, "r": 8, "t": 24, "b": 8},
        "showlegend": False,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "var(--surface)", "font": {"color": "var(--text)"}, "align": "left"},
        "font": {"color": "var(--muted)", "size": 13},
        "paper_bgcolor": "var(--surface)",
        "plot_bgcolor": "var(--surface)",
        **({} if slo is None else _allowed_region(slo, width)),
    }
    return {"data": traces, "layout": layout}


def _free_side(x: float, y: float, taken: list[tuple[float, float]]) -> str:
    """The first side of a marker with room for its label, which then takes that room."""
    spots = {side: (x + 0.03 * across, y + 0.07 * up) for side, (across, up) in SIDES.items()}
    free = (
        side
        for side, (at_x, at_y) in spots.items()
        if all(abs(at_x - other_x) > 0.05 or abs(at_y - other_y) > 0.05 for other_x, other_y in taken)
    )
    side = next(free, "top center")
    taken.append(spots[side])
    return side


def _trace(report: Report, row: ArmRow, p95: float, score: float, colour: str) -> dict[str, Any]:
    wins = row.name == report.winner
    label = _plain(row.name if len(row.name) <= LONGEST_LABEL else row.name[: LONGEST_LABEL - 1] + "…")
    columns = [column(name) for name in (report.objective, "p95_ms", "usd_per_1k")]
    facts = [f"{each.label}: {each.show(row.value(each.name))}" for each in columns] + row.reasons
    trace = {
        "type": "scatter",
        "mode": "markers+text",
        "x": [p95],
        "y": [score],
        "text": [f"<b>{label} wins</b>" if wins else label],
        "textfont": {"color": "var(--text)", "size": 14},
        "hovertext": ["<br>".join([f"<b>{_plain(row.name)}</b>", *map(_plain, facts)])],
        "hoverinfo": "text",
        "cliponaxis": False,
        "marker": {
            "color": colour,
            "size": 20 if wins else 13,
            "symbol": "star" if wins else "circle" if row.eligible else "circle-open",
            "line": {"width": 0 if row.eligible else 2.5, "color": colour},
        },
    }
    if interval := row.p95_interval_ms:
        ends = {"arrayminus": [p95 - interval[0]], "array": [interval[1] - p95]}
        trace["error_x"] = {"type": "data", "symmetric": False, "color": colour, "thickness": 1.2, "width": 3, **ends}
    return trace


def _allowed_region(slo: float, width: float) -> dict[str, Any]:
    edge = min(slo, width)
    full_height = {"xref": "x", "yref": "paper", "y0": 0, "y1": 1, "x1": edge}
    shapes = [
        full_height | {"type": "rect", "layer": "below", "x0": 0, "fillcolor": "var(--allowed)", "line": {"width": 0}}
    ]
    if slo <= width:
        shapes.append(
            full_height | {"type": "line", "x0": edge, "line": {"color": "var(--muted)", "dash": "dash", "width": 1}}
        )
    label = {
        "text": f"SLO {column('p95_ms').show_limit(slo)}" + (" →" if slo > width else ""),
        "x": edge,
        "y": 1,
        "yref": "paper",
        "xanchor": "right" if edge > 0.2 * width else "left",
        "yanchor": "bottom",
        "showarrow": False,
    }
    return {"shapes": shapes, "annotations": [label]}
