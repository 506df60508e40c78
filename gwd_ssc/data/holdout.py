"""Which training images to validate on, where a dataset has no validation split of its own."""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence

from gwd_ssc.data.records import Record

_SHARE = 0.1
# A score on fewer sources is mostly chance, so a small dataset gives up to `_LARGEST_SHARE`.
_ENOUGH_SOURCES, _LARGEST_SHARE = 10, 0.2
# Roboflow writes each augmented copy of an image as NAME.rf.HASH.
_COPY_SUFFIX = re.compile(r"\.rf\.\w+$")


def source_of(record: Record) -> str:
    """The picture that an image was made from. Its tiles and augmented copies all share it."""
    name = record.tile.image_id if record.tile else record.id
    return _COPY_SUFFIX.sub("", name)


def position_of(source: str) -> float:
    """A fixed place in [0, 1), which does not depend on the other sources."""
    return zlib.crc32(source.encode()) / 2**32


def held_out_sources(records: Sequence[Record]) -> set[str]:
    """About a tenth of the sources, with about a tenth of each class's objects.

    A source is never held out if that would leave a class under half of its objects to train on.
    The result is empty if no source with an object can be spared.
    """
    objects = _objects_by_source(records)
    sources = sorted(objects, key=lambda source: (position_of(source), source))
    totals: Counter[str] = Counter()
    for counts in objects.values():
        totals.update(counts)
    held: set[str] = set()
    held_objects: Counter[str] = Counter()

    def hold_if_spare(source: str) -> None:
        counts = objects[source]
        is_spare = all(held_objects[name] + counts[name] <= totals[name] / 2 for name in counts)
        if is_spare and source not in held:
            held.add(source)
            held_objects.update(counts)

    # The rarest classes have the fewest sources to choose from, so they choose first.
    for name in sorted(totals, key=lambda name: (totals[name], name)):
        for source in sources:
            if held_objects[name] >= _SHARE * totals[name]:
                break
            if name in objects[source]:
                hold_if_spare(source)
    if not held:
        return held
    enough = min(_ENOUGH_SOURCES, _LARGEST_SHARE * len(sources))
    wanted = math.ceil(max(_SHARE * len(sources), enough))
    for source in sources:
        if len(held) >= wanted:
            break
        hold_if_spare(source)
    return held


def _objects_by_source(records: Sequence[Record]) -> dict[str, Counter[str]]:
    """How many objects that count each source has, by class."""
    objects: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        labelled = zip(record.labels, record.ignore, strict=True)
        objects[source_of(record)].update(label for label, ignored in labelled if not ignored)
    return objects
