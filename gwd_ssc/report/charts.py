"""Line charts as inline SVG."""

from collections.abc import Mapping
from html import escape

import numpy as np

from gwd_ssc.io.drawing import hue_of

_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _MARGIN = 520, 320, 48, 42, 14
_MOST_POINTS = 400

Line = tuple[np.ndarray, np.ndarray]


def line_chart(
    lines: Mapping[str, Line], x_name: str, y_name: str, limits: tuple[float, float]
) -> str:
    """A figure with its legend. Both axes start at 0 and reach at least `limits`."""
    x_ticks, y_ticks = map(_ticks, limits)
    right, bottom = _WIDTH - _MARGIN, _HEIGHT - _BOTTOM

    def place(x: np.ndarray, y: np.ndarray) -> Line:
        across = np.interp(x, (0, x_ticks[-1]), (_LEFT, right))
        return across.round(1), np.interp(y, (0, y_ticks[-1]), (bottom, _MARGIN)).round(1)

    parts, legend = [], []
    columns, rows = place(x_ticks, y_ticks)
    for x, value in zip(columns, x_ticks, strict=True):
        parts.append(f'<path class="grid" d="M{x} {_MARGIN}V{bottom}"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{value:g}</text>')
    for y, value in zip(rows, y_ticks, strict=True):
        parts.append(f'<path class="grid" d="M{_LEFT} {y}H{right}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{value:g}</text>')
    parts.append(
        f'<text x="{(_LEFT + right) / 2}" y="{_HEIGHT - 6}" text-anchor="middle">{x_name}</text>'
    )
    parts.append(f'<text transform="rotate(-90)" x="{-bottom / 2}" y="12">{y_name}</text>')
    for index, (name, (xs, ys)) in enumerate(lines.items()):
        colour = f"hsl({hue_of(index)} 65% 42%)"
        # A lone point is taken twice, and so drawn as a dot.
        shown = np.linspace(0, len(xs) - 1, min(2 * len(xs), _MOST_POINTS)).round().astype(int)
        points = " ".join(f"{x},{y}" for x, y in zip(*place(xs[shown], ys[shown]), strict=True))
        parts.append(f'<polyline stroke="{colour}" points="{points}"/>')
        legend.append(f'<span><i style="background:{colour}"></i>{escape(name)}</span>')
    svg = f'<svg class="chart" viewBox="0 0 {_WIDTH} {_HEIGHT}">{"".join(parts)}</svg>'
    return f"<figure>{svg}<figcaption>{' '.join(legend)}</figcaption></figure>"


def _ticks(limit: float) -> np.ndarray:
    """Up to six round steps from 0."""
    limit = limit if limit > 0 else 1
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(limit / 6))
    step = steps[np.argmax(limit / steps <= 6)]
    return np.arange(np.ceil(limit / step - 1e-9) + 1) * step
