"""A survey of a split as text: counts, histograms and bad labels."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gwd_ssc.data.finding import WHOLE
from gwd_ssc.data.survey import Survey
from gwd_ssc.geometry.polygons import rotated_boxes

_SIZES = (8, 16, 32, 64, 128, 256, 512)
_ASPECTS = (1.5, 2, 3, 5, 8, 12)
_BAR_LENGTH = 40


def format_report(survey: Survey) -> str:
    sections = [_summary_lines(survey)]
    polygons = [polygon for record in survey.split.records for polygon in record.polygons]
    if polygons:
        long, short = rotated_boxes(polygons)[:, 2:4].T
        long, short = long[short > 0], short[short > 0]
        sections += [
            _class_table(survey),
            _histogram("Size: the root of the rotated box's area", np.sqrt(short * long), _SIZES),
            _histogram("Aspect: long side over short side", long / short, _ASPECTS),
        ]
    if survey.oddities:
        kinds = Counter(kind for _, kind in survey.oddities)
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
        places = [f"  {where}: {kind}" for where, kind in survey.oddities]
        sections.append([f"Odd labels, which do not stop training: {counts}", *places])
    faults = [f"  {fault}" for fault in survey.faults]
    sections.append([f"Faults: {len(faults) or 'none'}", *faults])
    return "\n\n".join("\n".join(section) for section in sections)


def _summary_lines(survey: Survey) -> list[str]:
    records = survey.split.records
    empty = sum(not record.labels for record in records)
    contents = f"{empty} with no objects" if survey.split.labelled else "with no labels"
    title = "The whole dataset" if survey.name == WHOLE else survey.name
    lines = [f"{title}: {len(records)} images, {contents}"]
    if survey.sizes:
        smallest = "{} x {}".format(*min(survey.sizes, key=math.prod))
        largest = "{} x {}".format(*max(survey.sizes, key=math.prod))
        sizes = smallest if smallest == largest else f"{smallest} to {largest}"
        lines.append(f"  {sizes} pixels")
    return lines + [f"  {note}" for note in survey.split.notes]


def _class_table(survey: Survey) -> list[str]:
    counts: Counter[tuple[str, bool]] = Counter()
    for record in survey.split.records:
        counts.update(zip(record.labels, record.ignore.tolist(), strict=True))
    names = dict.fromkeys([*survey.split.classes, *(name for name, _ in counts)])
    rows = [("Class", "objects", "ignored")]
    rows += [(name, str(counts[name, False]), str(counts[name, True])) for name in names]
    width = max(len(name) for name, _, _ in rows)
    return [f"{name:{width}}  {objects:>8}  {ignored:>8}" for name, objects, ignored in rows]


def _histogram(title: str, values: np.ndarray, edges: Sequence[float]) -> list[str]:
    bins = np.searchsorted(edges, values.round(6), side="right")
    counts = np.bincount(bins, minlength=len(edges) + 1)
    names = [f"< {edges[0]}", *(f"{a} - {b}" for a, b in pairwise(edges)), f">= {edges[-1]}"]
    bars = np.ceil(counts * _BAR_LENGTH / counts.max(initial=1)).astype(int)
    rows = zip(names, counts, bars, strict=True)
    return [title, *(f"  {name:>9} {count:8} {'#' * bar}".rstrip() for name, count, bar in rows)]
