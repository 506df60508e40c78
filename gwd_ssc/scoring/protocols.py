"""Every benchmark by name: its labels, its submission and its rules."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gwd_ssc.data.formats import (
    art,
    cocotext,
    ctw1500,
    dota,
    hrsc2016,
    icdar2013,
    icdar2015,
    mlt2017,
    totaltext,
    ucas_aod,
)
from gwd_ssc.data.records import Record
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.scoring import rules
from gwd_ssc.scoring.rules.credit import Credit
from gwd_ssc.scoring.rules.text_image import TextImage
from gwd_ssc.scoring.submissions.art import ArT
from gwd_ssc.scoring.submissions.base import Submission
from gwd_ssc.scoring.submissions.cocotext import COCOText
from gwd_ssc.scoring.submissions.outlines import (
    Outline,
    Quadrilateral,
    RowColumnOutline,
    UprightBox,
)
from gwd_ssc.scoring.submissions.per_image import PerImage
from gwd_ssc.scoring.submissions.task1 import Task1


class Protocol(NamedTuple):
    """How a benchmark is scored.

    Attributes:
        classes: The benchmark's own, of which a part of its labels may hold only some.
        matching: The official one of a text benchmark, 'iou' or 'deteval'. None means AP.
        by_iou, by_deteval: The rule that each kind of matching stands for on this benchmark.
    """

    read_labels: Callable[[Path, Faults], list[Record]]
    submission: Submission
    classes: tuple[str, ...] = ()
    matching: str | None = None
    by_iou: Callable[[TextImage, float], Credit] = rules.icdar2015.match
    by_deteval: Callable[[TextImage], Credit] = rules.icdar2013.match


def _res(image_id: str) -> str:
    return f"res_{image_id}"


def _mlt_res(image_id: str) -> str:
    return _res(image_id.removeprefix("ts_"))  # The test images are `ts_img_00001.jpg`.


PROTOCOLS = {
    "dota": Protocol(dota.read_labels, Task1(), dota.CLASSES["2.0"]),
    "hrsc2016": Protocol(hrsc2016.read_labels, Task1(), hrsc2016.CLASSES),
    "ucas-aod": Protocol(ucas_aod.read_labels, Task1(), ucas_aod.CLASSES),
    "icdar2013": Protocol(
        icdar2013.read_labels,
        PerImage(UprightBox(), _res),
        matching="deteval",
        by_deteval=rules.icdar2013.match_boxes,
    ),
    "icdar2015": Protocol(icdar2015.read_labels, PerImage(Quadrilateral(), _res), matching="iou"),
    "mlt2017": Protocol(
        mlt2017.read_labels, PerImage(Quadrilateral(), _mlt_res, scored=True), matching="iou"
    ),
    "ctw1500": Protocol(
        ctw1500.read_labels, PerImage(Outline(), str), matching="iou", by_iou=rules.ctw1500.match
    ),
    "totaltext": Protocol(
        totaltext.read_labels,
        PerImage(RowColumnOutline(), str),
        matching="deteval",
        by_deteval=rules.totaltext.match,
    ),
    "art": Protocol(art.read_labels, ArT(), matching="iou"),
    "cocotext": Protocol(
        cocotext.read_labels, COCOText(), matching="iou", by_iou=rules.cocotext.match
    ),
}


def protocol_named(name: str) -> Protocol:
    if name.lower() not in PROTOCOLS:
        raise UserError(f"unknown protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name.lower()]
