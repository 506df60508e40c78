"""The rules for oriented objects. Sizes follow from the objects, and not from the images."""

import numpy as np

from gwd_ssc.geometry.scales import scale_factor
from gwd_ssc.geometry.windows import tile_windows
from gwd_ssc.planning.facts import DataFacts
from gwd_ssc.planning.plan import Machine, Plan, Workload, multiple_of_32

# In the network's pixels: the width of the narrowest objects, a cell and a half at stride 8.
_NARROW_WIDTH = 12
_LARGEST_ZOOM = 2
_SMALLEST_SCALE, _LARGEST_SCALE = 256, 1280
_TILE = 1024
_CPU_VIEWS, _GPU_VIEWS = (192, 320), (512, 640)
_RAREST_WEIGHT = 8


def plan_oriented(plan: Plan, facts: DataFacts, machine: Machine) -> Workload:
    zooms, tiles_an_image, side = _plan_scale(plan, facts)
    widths, lengths = facts.short_sides * zooms, facts.long_sides * zooms
    view = _plan_views(plan, lengths, machine)
    longest = float(facts.class_medians(lengths).max())
    test_sides = _plan_test_scales(plan, longest, view, side)
    _plan_levels(plan, _narrow_width(facts, widths), longest)
    _plan_classes(plan, facts)

    pictures = round(facts.image_count * tiles_an_image)
    variety = min(3, np.count_nonzero(facts.class_counts) ** 0.5)
    to_converge = max(2000 * variety * pictures**0.5, 12 * pictures)
    shape = facts.image_sizes.min(axis=1) / facts.image_sizes.max(axis=1)
    cover = tiles_an_image if tiles_an_image > 1 else float(shape.mean())
    test_pixels = cover * sum(test_side**2 for test_side in test_sides)
    return Workload(view, pictures, round(to_converge), test_pixels)


def _narrow_width(facts: DataFacts, widths: np.ndarray) -> float:
    """That of the narrowest tenth of the objects, unless a common class is narrower still."""
    common = np.bincount(facts.labels)[np.unique(facts.labels)] >= 20
    return float(min(np.percentile(widths, 10), *facts.class_medians(widths)[common], np.inf))


def _plan_scale(plan: Plan, facts: DataFacts) -> tuple[np.ndarray, float, int]:
    """Gives each object's zoom, the mean number of tiles an image, and the scale's long side."""
    image_sides = facts.image_sizes.max(axis=1)
    narrow = _narrow_width(facts, facts.short_sides)
    zoom = min(_NARROW_WIDTH / narrow, _LARGEST_ZOOM)
    narrow_share = _narrow_width(facts, facts.short_sides / image_sides[facts.images])
    whole_side = min(_NARROW_WIDTH / narrow_share, _LARGEST_ZOOM * np.median(image_sides))

    tile_sizes = plan.given.get("tiling.sizes")
    if not tile_sizes and "image_scale" not in plan.given and whole_side > _LARGEST_SCALE:
        tile = multiple_of_32(_TILE / zoom)
        reason = f"Whole images would need {whole_side:,.0f} px for their small objects to show."
        tile_sizes = plan.choose("tiling.sizes", [tile], reason)
        overlap = np.clip(np.percentile(facts.long_sides, 97), tile / 8, tile / 3)
        plan.choose("tiling.overlap", int(overlap), "Nearly every object is then whole in a tile.")

    wanted = np.min(tile_sizes) * zoom if tile_sizes else whole_side
    side = multiple_of_32(max(wanted, _SMALLEST_SCALE))
    reason = (
        f"The narrowest objects are {narrow:.0f} px wide. The network should see them at "
        f"{_NARROW_WIDTH} px, but no image is enlarged over {_LARGEST_ZOOM} times."
    )
    scale = plan.choose("image_scale", (side, side), reason)
    if not tile_sizes:
        zooms = np.array([scale_factor(size, scale) for size in facts.image_sizes.tolist()])
        return zooms[facts.images], 1, max(scale)
    overlap = plan.given.get("tiling.overlap", plan.settings.get("tiling.overlap"))
    tiles = [len(tile_windows(size, tile_sizes, overlap)) for size in facts.image_sizes.tolist()]
    zooms = np.full(len(facts.images), min(scale) / np.min(tile_sizes))
    return zooms, float(np.mean(tiles)), max(scale)


def _plan_views(plan: Plan, lengths: np.ndarray, machine: Machine) -> int:
    length = np.percentile(lengths, 95)
    smallest, largest = _GPU_VIEWS if machine.has_gpu else _CPU_VIEWS
    view = multiple_of_32(np.clip(1.25 * length, smallest, largest))
    reason = (
        f"Training sees small views of the images. One should hold an object of {length:.0f} px, "
        f"as 19 in 20 are, and is from {smallest} to {largest} px on this kind of device."
    )
    return plan.choose("view_size", view, reason)


def _plan_test_scales(plan: Plan, longest: float, view: int, side: int) -> list[int]:
    """A view shrinks an object that it could not hold, so testing must show that one smaller."""
    scales, reason = None, ""
    if longest > view:
        coarse = multiple_of_32(side * max(0.7 * view / longest, 0.2))
        scales = [(side, side), (coarse, coarse)]
        reason = f"One class is {longest:.0f} px long, so it is learnt and found at a second scale."
    scales = plan.choose("model.test_scales", scales, reason)
    return [max(scale) for scale in scales] if scales else [side]


def _plan_levels(plan: Plan, narrow: float, longest: float) -> None:
    strides = [8, 16, 32]
    reason = "The pyramid's levels suit objects from 8 to 128 px."
    if narrow < 8:
        strides = [4, *strides]
        reason = f"Objects of {narrow:.0f} px fall between the cells at stride 8."
    if longest > 128:
        strides += [64, 128] if longest > 384 else [64]
        reason = f"The network sees objects from {narrow:.0f} to {longest:.0f} px."
    plan.choose("model.bbox_head.anchor_generator.strides", strides, reason)


def _plan_classes(plan: Plan, facts: DataFacts) -> None:
    counts = facts.class_counts.clip(min=1)
    weights = np.minimum((counts.max() / counts) ** 0.5, _RAREST_WEIGHT)
    if weights.max() < 1.5:
        plan.choose("class_weights", None)
    else:
        reason = "Views are placed on rare classes more often, by the root of their rarity."
        plan.choose("class_weights", weights.round(1).tolist(), reason)
    squares = float(np.mean(facts.long_sides < 1.25 * facts.short_sides))
    key = "model.bbox_head.loss_bbox.square_weight"
    if squares < 0.05:
        plan.choose(key, 0.0)
    else:
        plan.choose(
            key, 0.5, f"{squares:.0%} of the objects are squarish, and GWD misses their angle."
        )
