"""The rules for text: SADA's pyramid and the test scales, from the texts' heights and lengths."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gwd_ssc.geometry.scales import Scale, scale_factor
from gwd_ssc.planning.facts import DataFacts
from gwd_ssc.planning.plan import Machine, Plan, Workload, multiple_of_32

RANGES_AT = 720, 1280  # The scale in whose pixels the recommended configs state their ranges.
# In the network's pixels: the height of the smallest tenth of the texts.
_SMALL_HEIGHT = 16
# A level takes upright boxes up to this short edge, and the next from half of that.
_LARGEST_EDGE = 96
_LEVEL_STEP = 2.5
_LARGEST_ZOOM = 2
_SMALLEST_SIDE, _LARGEST_SIDE = 160, 3072
_CPU_CROPS, _GPU_CROPS = (256, 384), (512, 640)


def plan_text(plan: Plan, facts: DataFacts, machine: Machine) -> Workload:
    image_sides = facts.image_sizes.max(axis=1)
    sides = image_sides[facts.images]
    # Every size of a text is a share of its image's long side.
    heights = facts.short_sides / sides
    lengths, edges = (
        facts.upright_sizes.max(axis=1) / sides,
        facts.upright_sizes.min(axis=1) / sides,
    )
    crops = _GPU_CROPS if machine.has_gpu else _CPU_CROPS
    long_length = float(np.percentile(lengths, 90))

    side, reason = _finest_side(heights, long_length, float(np.median(image_sides)), crops[1])
    levels = len(plan.given.get("sada_ranges", ())) or _level_count(edges * side)
    wanted = [(multiple_of_32(side / _LEVEL_STEP**level),) * 2 for level in range(levels)]
    scales = plan.choose("sada_scales", wanted, reason)
    typical = np.median(np.sort(facts.image_sizes), axis=0).tolist()
    factors = [scale_factor(typical, scale) for scale in scales]
    side = factors[0] * max(typical)

    reason = "Each text is learnt at the scales where it is neither tiny nor huge."
    plan.choose("sada_ranges", _ranges(factors, scale_factor(typical, RANGES_AT)), reason)
    reason = f"A crop should hold a text of {long_length * side:.0f} px, as 9 in 10 are."
    crop = multiple_of_32(np.clip(1.1 * long_length * side, *crops))
    crop = plan.choose("crop_size", crop, reason)
    tested = plan.choose("model.test_scales", scales, "Testing sees the scales that training did.")
    _plan_anchors(plan, facts)

    crops_an_image = len(scales) + 0.5
    to_converge = max(1500 * facts.image_count**0.5, 8 * crops_an_image * facts.image_count)
    test_pixels = _pixels_at(tested, typical)
    return Workload(
        crop, round(crops_an_image * facts.image_count), round(to_converge), test_pixels
    )


def _finest_side(
    heights: np.ndarray, long_length: float, image_side: float, largest_crop: int
) -> tuple[float, str]:
    """Small texts want a large scale. Long ones want a small one, or they are found in pieces."""
    small_height = float(np.percentile(heights, 10))
    for_small = min(_SMALL_HEIGHT / small_height, _LARGEST_ZOOM * image_side)
    for_long = largest_crop / long_length
    reason = f"The smallest texts are {small_height * image_side:.0f} px high, and"
    if for_long >= for_small:
        side = for_small
        reason += f" the network should see them at {_SMALL_HEIGHT} px."
    else:
        side = max(for_long, for_small / 2)
        reason += f" the longest {long_length * image_side:.0f} px long, which must fit a crop."
    return float(np.clip(side, _SMALLEST_SIDE, _LARGEST_SIDE)), reason


def _level_count(edges: np.ndarray) -> int:
    """A further level is added while over one text in 20 is too large for the last."""
    large = np.percentile(edges, 95)
    return 1 + sum(large / _LEVEL_STEP**level > _LARGEST_EDGE for level in range(2))


def _ranges(factors: Sequence[float], unit: float) -> list[tuple[int, int | None]]:
    """For levels of these zooms, in the pixels of an image at the zoom `unit`."""
    highs = [round(_LARGEST_EDGE / finer * unit) for finer, _ in pairwise(factors)]
    lows = [0, *(high // 2 for high in highs)]
    return list(zip(lows, [*highs, None], strict=True))


def _plan_anchors(plan: Plan, facts: DataFacts) -> None:
    widths, heights = facts.upright_sizes.clip(min=1).T
    flattest, tallest = np.percentile(heights / widths, [8, 97])
    ratios = np.geomspace(max(min(flattest, 0.5), 0.05), min(max(tallest, 1), 5), 4)
    reason = "The anchors span the shapes of the texts' upright boxes."
    plan.choose("model.rpn_head.anchor_generator.ratios", ratios.round(2).tolist(), reason)


def _pixels_at(scales: Sequence[Scale], size: Sequence[float]) -> float:
    return sum(scale_factor(size, scale) ** 2 for scale in scales) * size[0] * size[1]
