"""Draws the core's figures with matplotlib."""

from __future__ import annotations

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib import colors, lines, patches, pyplot, ticker

_UNITS = {"bytes": "B", "seconds": "s", "bandwidth": "bit/s"}
_COLOURS = ("#1A1A1A", "#E69F00", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#888888")
_DASHES = ("-", "--", ":", "-.")
_SHAPES = ("o", "s", "^", "D")
_MARKS: dict[str, dict[str, Any]] = {
    "guide": {"linestyle": "-"},
    "upright": {"linestyle": ":"},
    "level": {"linestyle": "--"},
    "diverged": {"linestyle": "", "marker": "x"},
}
_MUTED: dict[str, Any] = {"color": "gray", "linewidth": 0.8, "zorder": 1}
_PANEL_INCHES = (4.4, 3.2)


def draw(order: dict[str, Any]) -> Any:
    font_size = order["font_size"] or (8 if order["inches"] else 10)
    with pyplot.rc_context({"font.size": font_size, **({"font.family": order["font"]} if order["font"] else {})}):
        return _draw_figure(order["figure"], order["inches"], font_size / 10)


def _draw_figure(figure: dict[str, Any], inches: list[float] | None, scale: float) -> Any:
    panels = figure["panels"]
    pens = [_pen(figure, index) for index in range(len(figure["labels"]))]
    labels = figure["labels"] + [mark["label"] for mark in figure["marks"]]
    columns = min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    width = inches[0] if inches else max(columns * _PANEL_INCHES[0], 7)
    caption = [line for text in figure["caption"] for line in textwrap.wrap(text, int(width * 16 / scale))]
    legend_columns = max(1, min(len(labels), int(width * 11 / scale) // (max(map(len, labels), default=0) + 8)))
    above, below = scale * (0.1 + 0.22 * math.ceil(len(labels) / legend_columns)), scale * 0.15 * len(caption)
    height = inches[1] if inches else rows * _PANEL_INCHES[1] + above + below
    drawn = pyplot.figure(figsize=(width, height))
    for number, panel in enumerate(panels, 1):
        axes = drawn.add_subplot(rows, columns, number)
        axes.set_title(_literal(panel["title"]))
        samples = _draw_field(axes, panel, pens) if panel["field"] else _draw_curves(axes, panel, pens)
    samples += [lines.Line2D([], [], **_MUTED, **_MARKS[mark["kind"]]) for mark in figure["marks"]]
    if labels:
        drawn.legend(samples, map(_literal, labels), loc="upper center", ncol=legend_columns, frameon=False)
    if caption:
        drawn.text(0.01, 0.05 / height, _literal("\n".join(caption)), size=8 * scale, color="dimgray", va="bottom")
    drawn.tight_layout(rect=(0, below / height, 1, max(1 - above / height, 0.5)), pad=0.6)
    return drawn


def _pen(figure: dict[str, Any], index: int) -> dict[str, str]:
    """The same as in the window."""
    number, chosen = figure["pens"][index], figure["colours"]
    kind = (number + number // len(_COLOURS)) % len(_DASHES)
    colour = chosen[index] if index < len(chosen) else _COLOURS[number % len(_COLOURS)]
    return {"colour": colour, "dashes": _DASHES[kind], "shape": _SHAPES[kind]}


def _draw_curves(axes: Any, panel: dict[str, Any], pens: list[dict[str, str]]) -> list[Any]:
    samples = []
    for curve, pen in zip(panel["curves"], pens):
        x, colour = curve["x"], pen["colour"]
        if panel["style"] == "lines" and len(x) != 1:
            samples += axes.plot(x, curve["mean"], color=colour, linestyle=pen["dashes"])
            axes.fill_between(x, curve["low"], curve["high"], color=colour, alpha=0.18, linewidth=0)
            if curve["diverged"]:
                axes.plot(x[-1:], curve["mean"][-1:], color=colour, **_MARKS["diverged"])
        else:
            samples += axes.plot(x, curve["mean"], color=colour, linestyle="", marker=pen["shape"])
            axes.vlines(x, curve["low"], curve["high"], color=colour)
    axes.plot(panel["guide"]["x"], panel["guide"]["mean"], **_MUTED)
    for name, draw_mark, kind in (("x_mark", axes.axvline, "upright"), ("y_mark", axes.axhline, "level")):
        if panel[name]:
            draw_mark(panel[name]["value"], **_MUTED, **_MARKS[kind])
    axes.grid(alpha=0.25)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        described = panel[name]
        axes.set(**{f"{name}scale": "log" if described["logarithmic"] else "linear"})
        if described["limits"]:
            axes.set(**{f"{name}lim": described["limits"]})
        _label_axis(axis, described)
    return samples


def _label_axis(axis: Any, described: dict[str, Any]) -> None:
    axis.set_label_text(_literal(described["title"]))
    low, high = axis.get_view_interval()
    if described["logarithmic"] and high < 200 * low:  # Powers of ten alone would be too few.
        axis.set_major_locator(ticker.LogLocator(subs=(1, 3)) if high > 10 * low else ticker.MaxNLocator(5))
        axis.set_major_formatter(ticker.FormatStrFormatter("%g"))
        axis.set_minor_formatter(ticker.NullFormatter())
    if described["unit"] == "fraction":
        axis.set_major_formatter(ticker.PercentFormatter(1))
    elif described["unit"] in _UNITS:
        axis.set_major_formatter(ticker.EngFormatter(_UNITS[described["unit"]]))


def _draw_field(axes: Any, panel: dict[str, Any], pens: list[dict[str, str]]) -> list[Any]:
    field = panel["field"]
    values = np.array(field["values"], dtype=float).reshape(-1, field["columns"])
    tints = [colors.to_rgba(pen["colour"], 0.4) for pen in pens]
    if tints:
        axes.imshow(values, cmap=colors.ListedColormap(tints), vmin=-0.5, vmax=len(tints) - 0.5, aspect="auto")
    else:
        axes.imshow(values, alpha=0.5, aspect="auto")
    for cell, text in enumerate(field["texts"]):
        axes.text(cell % field["columns"], cell // field["columns"], _literal(text), ha="center", va="center")
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        axis.set_ticks(range(len(panel[name]["categories"])))
        axis.set_ticklabels(list(map(_literal, panel[name]["categories"])), rotation=30 if name == "x" else 0)
        axis.set_label_text(_literal(panel[name]["title"]))
    return [patches.Patch(color=tint) for tint in tints]


def _literal(text: str) -> str:
    """Matplotlib would read $…$ as a formula, and hide a label that begins with an underscore."""
    return " " * text.startswith("_") + text.replace("$", r"\$")
