from collections import Counter

import numpy as np
import pytest

from gwd_ssc.data import Record, Tile
from gwd_ssc.data.holdout import held_out_sources, source_of


def image(name, *labels, tile=None):
    return Record(name, labels=list(labels), ignore=np.zeros(len(labels), dtype=bool), tile=tile)


@pytest.mark.parametrize("count", [2, 3, 24, 200])
@pytest.mark.parametrize("seed", range(5))
def test_every_class_that_can_spare_an_image_is_on_both_sides(count, seed):
    rng = np.random.default_rng(seed)
    rare = set(rng.choice(count, 2, replace=False))
    records = [image(f"{seed}-{n}", "plane", *["car"] * (n in rare)) for n in range(count)]
    held = held_out_sources(records)
    counts = Counter((record.id in held, label) for record in records for label in record.labels)
    assert counts[True, "car"] == counts[False, "car"] == 1
    assert count / 10 <= len(held) <= max(1, np.ceil(count / 5))
    assert held == held_out_sources(records[::-1])


def test_a_class_s_only_image_stays_in_training():
    records = [image("lone", "car", "plane"), *(image(str(n), "plane") for n in range(30))]
    assert "lone" not in held_out_sources(records)
    assert held_out_sources(records[:1]) == set()


def test_copies_and_tiles_of_one_picture_are_one_source():
    copies = [image(f"a_jpg.rf.{digest}") for digest in ("0f3c", "9e1b")]
    tiles = [image(f"b__{left}", tile=Tile("b", left, 0)) for left in (0, 100)]
    assert list(map(source_of, copies + tiles)) == ["a_jpg", "a_jpg", "b", "b"]
