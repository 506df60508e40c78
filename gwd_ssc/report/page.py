"""The report's sections, put together. Every name from a user's data is escaped."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.io.files import atomic_write
from gwd_ssc.report.charts import line_chart
from gwd_ssc.report.classes import class_panels
from gwd_ssc.report.examples import worst_images
from gwd_ssc.scoring import Evaluation

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 1120px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
main, .images { display: grid; gap: 0 2em;
  grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)) }
h1 { font-size: 1.6em } h2 { font-size: 1.2em } figure { margin: 0 0 1.5em }
svg { display: block; width: 100% }
table { border-collapse: collapse; min-width: 60%; font-variant-numeric: tabular-nums }
th, td { padding: .15em .8em; border-bottom: 1px solid #8884; text-align: left }
td:last-child, th:last-child { text-align: right; white-space: nowrap } tfoot { font-weight: bold }
.wide { overflow-x: auto } .counts { white-space: nowrap }
.wide td, .wide th { padding: .15em .4em }
.counts td + td, .counts th + th { text-align: right }
.chart text { font-size: 12px; fill: currentColor } .grid { stroke: #8884 }
polyline { fill: none; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round }
polygon { fill: transparent; stroke: var(--mark); stroke-width: 2;
  vector-effect: non-scaling-stroke }
polygon.missed { stroke-dasharray: 5 2 } polygon.true, polygon.ignored { stroke-width: 1.2 }
i { display: inline-block; width: .8em; height: .8em; margin: 0 .3em; background: var(--mark) }
.missed { --mark: #ffd400 } .false { --mark: #ff2d75 }
.true { --mark: #00e0ff } .ignored { --mark: #aaa }
"""


def write_report(
    path: Path,
    title: str,
    losses: Sequence[Mapping[str, float]],
    evaluation: Evaluation | None,
    thresholds: Mapping[str, float] | None = None,
) -> None:
    """`losses` hold a `step` and the mean of each loss up to it. `thresholds` are by class."""
    panels, images = [], ""
    if evaluation:
        curves = line_chart(evaluation.curves(), "recall", "precision", (1, 1))
        heading = f"Score on {len(evaluation.records)} images"
        panels += [(heading, _table(evaluation.result)), ("Precision and recall", curves)]
        panels += class_panels(evaluation, thresholds)
        images = _images(evaluation)
    if losses:
        panels.append(("Training loss", _loss_chart(losses)))
    sections = "".join(f"<section><h2>{name}</h2>{body}</section>" for name, body in panels)
    page = (
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style>"
        f"<h1>{escape(title)}</h1><main>{sections}</main>{images}</html>\n"
    )
    with atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _table(result: Mapping[str, Any]) -> str:
    def rows(values: Mapping[str, Any]) -> str:
        numbers = ((name, value) for name, value in values.items() if isinstance(value, float))
        return "".join(f"<tr><td>{escape(name)}<td>{100 * value:.2f}" for name, value in numbers)

    head = f"<thead><tr><th>{escape(result['metric'])}<th>%"
    return f"<table>{head}<tbody>{rows(result.get('AP', {}))}<tfoot>{rows(result)}</table>"


def _loss_chart(losses: Sequence[Mapping[str, float]]) -> str:
    names = [name for name in losses[-1] if name != "step"]
    steps = np.array([point["step"] for point in losses], dtype=float)
    values = np.array([[point.get(name, 0) for point in losses] for name in names], dtype=float)
    # The first few steps can dwarf the rest.
    top = min(values.max(), 1.5 * np.percentile(values.max(axis=0), 95))
    lines = {name: (steps, row) for name, row in zip(names, values, strict=True)}
    return line_chart(lines, "step", "loss", (steps[-1], top))


def _images(evaluation: Evaluation) -> str:
    threshold, credits = evaluation.credits()
    figures = worst_images(list(evaluation.records), list(evaluation.found), credits)
    if not figures:
        return ""
    kinds = {"missed": "missed", "false": "false", "true": "true", "ignored": "not scored"}
    legend = " ".join(f'<i class="{kind}"></i>{name}' for kind, name in kinds.items())
    note = f" Detections are shown from a score of {threshold:.2f}, where F1 is best."
    return (
        f"<h2>Worst images</h2><p>{legend}.{note if np.isfinite(threshold) else ''} "
        f'Point at an outline for its class.</p><div class="images">{"".join(figures)}</div>'
    )
