"""The images with the most mistakes, as pictures with the mistakes marked."""

import base64
import io
from html import escape

import numpy as np

from gwd_ssc.data.records import Record
from gwd_ssc.geometry.polygons import bounds
from gwd_ssc.io.images import decode
from gwd_ssc.scoring import Detections
from gwd_ssc.scoring.rules.credit import Credit

_SHOWN = 8
_LARGEST_SIDE = 1280
_MOST_OUTLINES = 2000


def worst_images(
    records: list[Record], found: list[Detections], credits: list[Credit]
) -> list[str]:
    mistakes = np.array([sum(np.count_nonzero(side == 0) for side in one) for one in credits])
    ranked = [i for i in np.argsort(-mistakes, kind="stable") if mistakes[i] and records[i].image]
    return [_figure(records[i], found[i], credits[i]) for i in ranked[:_SHOWN]]


def _figure(record: Record, found: Detections, credit: Credit) -> str:
    names = found.labels or [""] * len(found)
    titles = [f"{n} {score:.2f}" for n, score in zip(names, found.scores_or_ones(), strict=True)]
    groups = {
        "missed": (record.polygons, record.labels, credit.labels == 0),
        "false": (found.polygons, titles, credit.detections == 0),
        "true": (found.polygons, titles, credit.detections > 0),
        "ignored": (record.polygons, record.labels, np.isnan(credit.labels)),
    }
    marks = [
        (kind, polygons[index], captions[index])
        for kind, (polygons, captions, chosen) in groups.items()
        for index in np.flatnonzero(chosen)
    ]
    counts = {kind: np.count_nonzero(chosen) for kind, (*_, chosen) in groups.items()}
    boxes = bounds([polygon for _, polygon, _ in marks])
    image = decode(str(record.image), record.exif)
    left, top, right, bottom = window = _window(
        image.size, boxes[: counts["missed"] + counts["false"]]
    )
    note = "" if window == (0, 0, *image.size) else f"; the part from ({left}, {top})"
    image = image.crop((left, top, right, bottom))
    image.thumbnail((_LARGEST_SIDE,) * 2)
    image.save(encoded := io.BytesIO(), "JPEG", quality=80)

    visible = (boxes[:, 2:] > (left, top)).all(axis=1) & (boxes[:, :2] < (right, bottom)).all(
        axis=1
    )
    outlines = [
        f'<polygon class="{kind}" points="{" ".join(f"{v:.1f}" for v in polygon.ravel())}">'
        f"<title>{kind}: {escape(caption)}</title></polygon>"
        for kind, polygon, caption in (marks[i] for i in np.flatnonzero(visible)[:_MOST_OUTLINES])
    ]
    size = right - left, bottom - top
    return (
        f'<figure><svg viewBox="{left} {top} {size[0]} {size[1]}">'
        f'<image x="{left}" y="{top}" width="{size[0]}" height="{size[1]}" '
        f'href="data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"/>'
        f"{''.join(reversed(outlines))}</svg><figcaption><b>{escape(record.id)}</b>: "
        f"{counts['missed']} missed, {counts['false']} false, {counts['true']} true{note}"
        "</figcaption></figure>"
    )


def _window(size: tuple[int, int], mistakes: np.ndarray) -> tuple[int, ...]:
    """All of an image or, where that would hide its objects, the part with the most mistakes."""
    side = max(_LARGEST_SIDE, int(8 * np.median(mistakes[:, 2:] - mistakes[:, :2])))
    if max(size) <= 2 * side:
        return 0, 0, *size
    centres = (mistakes[:, :2] + mistakes[:, 2:]) / 2
    cells, counts = np.unique(centres // (side / 2), axis=0, return_counts=True)
    corner = ((cells[counts.argmax()] - 0.5) * side / 2).clip(0, np.subtract(size, side).clip(0))
    return tuple(np.r_[corner, np.minimum(corner + side, size)].astype(int).tolist())
