"""Every benchmark by name: its labels, its submission and its rule."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gwd_ssc.data.formats import dota, icdar2015
from gwd_ssc.data.records import Record
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.scoring.submissions.base import Submission
from gwd_ssc.scoring.submissions.outlines import Quadrilateral
from gwd_ssc.scoring.submissions.per_image import PerImage
from gwd_ssc.scoring.submissions.task1 import Task1


class Protocol(NamedTuple):
    read_labels: Callable[[Path, Faults], list[Record]]
    submission: Submission
    text: bool = False


PROTOCOLS = {
    "dota": Protocol(dota.read_labels, Task1()),
    "icdar2015": Protocol(icdar2015.read_labels, PerImage(Quadrilateral(), "res_{}".format), True),
}


def protocol_named(name: str) -> Protocol:
    if name.lower() not in PROTOCOLS:
        raise UserError(f"unknown protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name.lower()]
