"""Ticks and tooltips that suit the values on each axis. A format that a chart sets itself stays."""

import math
import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

_DATES = ("datetime64", "datetime", "date")
_ISO_DATE = r"\d{4}-\d\d-\d\d([ T][\d:.]+)?"
_MAX_COUNTED_TICKS = 12
_DIGITS = 4


def format_axes(figure: go.Figure) -> None:
    for name, values in _values_by_axis(figure).items():
        axis = figure.layout[name]
        for key, value in _format(axis, values).items():
            if axis[key] is None:
                axis[key] = value


def _values_by_axis(figure: go.Figure) -> dict[str, pd.Series]:
    parts = defaultdict(list)
    for trace in figure.data:
        for letter in "xy":
            if letter in trace and trace[letter] is not None:
                name = (trace[f"{letter}axis"] or letter).replace(letter, f"{letter}axis")
                parts[name].append(pd.Series(trace[letter]).dropna())
    return {name: pd.concat(own).infer_objects() for name, own in parts.items()}


def _format(axis: Any, values: pd.Series) -> dict[str, Any]:
    if values.empty or axis.type == "category":
        return {}
    kind = pd.api.types.infer_dtype(values)
    if kind in _DATES or (kind == "string" and values.str.fullmatch(_ISO_DATE).all()):
        return {"type": "date", "hoverformat": "%Y-%m-%d"}
    if kind == "string":
        return {"type": "category"}
    # Without a format of its own, a tooltip rounds as the ticks do.
    if percent := re.search(r"\.(\d+)(~?)%$", axis.tickformat or ""):
        drops_zeros = bool(percent[2])  # so its ticks show fewer digits than it allows
        return {"hoverformat": f".{int(percent[1]) + 2 * (not drops_zeros)}%"}
    if kind == "integer":
        # Left to itself, a short axis has ticks between the whole numbers.
        is_short = values.max() - values.min() <= _MAX_COUNTED_TICKS
        return {"dtick": 1} if is_short else {}
    # The ticks of a log axis would take on the tooltip's format.
    ticks = {"tickformat": ",~r"} if axis.type == "log" else {}
    return ticks | {"hoverformat": f",.{_decimals(values.to_numpy(float))}f"}


def _decimals(values: np.ndarray) -> int:
    """Enough for the typical value's significant digits."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    typical = np.median(sizes) if len(sizes) else 1
    return max(_DIGITS - 1 - math.floor(math.log10(typical)), 0)
