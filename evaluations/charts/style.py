"""What the figures share. Colours are CSS variables, which the page resolves for its light or dark scheme."""

from html import escape
from typing import Any

from evaluations.core.columns import column

COLOURS = 8
SYMBOLS = ("circle", "square", "diamond")
LONGEST_LABEL = 28

Figure = dict[str, Any]


def colour_index(place: int) -> int:
    """An arm keeps its colour and its shape on every page."""
    return place % COLOURS


def colour(place: int) -> str:
    return f"var(--arm-{colour_index(place)})"


def symbol(place: int) -> str:
    return SYMBOLS[place // COLOURS % len(SYMBOLS)]


def plain(text: str) -> str:
    """Plotly reads a subset of HTML in every label, and TeX between dollar signs."""
    return escape(text, quote=False).replace("$", "&#36;")


def label(name: str) -> str:
    """Names from a grid of settings differ at their ends, so the middle goes."""
    return plain(name if len(name) <= LONGEST_LABEL else f"{name[:9]}…{name[10 - LONGEST_LABEL :]}")


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "standoff": 10, "font": {"size": 13}},
        "gridcolor": "var(--line-soft)",
        "zeroline": False,
        "fixedrange": True,
        "automargin": True,
        "ticklabelstandoff": 6,
        **settings,
    }


def layout(xaxis: dict[str, Any], yaxis: dict[str, Any], legend: bool, **settings: Any) -> dict[str, Any]:
    return {
        "xaxis": xaxis,
        "yaxis": yaxis,
        "margin": {"l": 8, "r": 8, "t": 24, "b": 8},
        "showlegend": legend,
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "var(--surface)", "font": {"color": "var(--text)"}, "align": "left"},
        "font": {"color": "var(--muted)", "size": 13},
        "paper_bgcolor": "var(--surface)",
        "plot_bgcolor": "var(--surface)",
        **settings,
    }


DASHED = {"type": "line", "line": {"color": "var(--muted)", "dash": "dash", "width": 1}}


def slo_label(slo: float) -> str:
    return f"SLO {column('p95_ms').show_limit(slo)}"
