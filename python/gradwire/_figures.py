"""Draws the core's figures with matplotlib."""

from __future__ import annotations

import math
import textwrap
from typing import Any

from matplotlib import pyplot, ticker

_UNITS = {"bytes": "B", "seconds": "s", "bandwidth": "bit/s"}
_DASHES = ("-", "--", ":", "-.")
_PANEL_INCHES = (4.4, 3.2)


def draw(figure: dict[str, Any]) -> Any:
    panels, labels = figure["panels"], figure["labels"]
    columns = min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    width = max(columns * _PANEL_INCHES[0], 7)
    caption = [line for text in figure["caption"] for line in textwrap.wrap(text, int(width * 16))]
    legend_columns = max(1, min(len(labels), int(width * 11) // (max(map(len, labels)) + 8)))
    above, below = 0.15 + 0.22 * math.ceil(len(labels) / legend_columns), 0.05 + 0.15 * len(caption)
    height = rows * _PANEL_INCHES[1] + above + below
    drawn = pyplot.figure(figsize=(width, height))
    for number, panel in enumerate(panels, 1):
        lines = _draw_panel(drawn.add_subplot(rows, columns, number), panel)
    drawn.legend(lines, map(_literal, labels), loc="upper center", ncol=legend_columns, frameon=False)
    drawn.text(0.01, 0.05 / height, _literal("\n".join(caption)), size=8, color="dimgray", va="bottom")
    drawn.tight_layout(rect=(0, below / height, 1, 1 - above / height))
    return drawn


def _draw_panel(axes: Any, panel: dict[str, Any]) -> list[Any]:
    lines = []
    for index, (x, mean, low, high) in enumerate(panel["curves"]):
        colour, has_line = f"C{index % 10}", panel["has_lines"] and len(x) != 1
        dashes = _DASHES[index // 10 % len(_DASHES)] if has_line else ""
        lines += axes.plot(x, mean, color=colour, linestyle=dashes, marker="" if has_line else "o")
        if has_line:
            axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.vlines(x, low, high, color=colour)
    axes.plot(*panel["guide"], color="gray", linewidth=0.8, zorder=1)
    axes.set_title(_literal(panel["title"]))
    axes.grid(alpha=0.25)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        described = panel[name]
        axes.set(**{f"{name}scale": "log" if described["logarithmic"] else "linear"})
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
    return lines


def _literal(text: str) -> str:
    """Matplotlib would read $…$ as a formula, and hide a label that begins with an underscore."""
    return " " * text.startswith("_") + text.replace("$", r"\$")
