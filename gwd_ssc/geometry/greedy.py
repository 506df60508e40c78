"""The greedy rule that every kind of non-maximum suppression ends with."""

from collections.abc import Callable

import numpy as np
import shapely

_SLAB = 4096
_BLOCK = 512  # Items whose bounds are compared all against all.

# From the ranks of the better and of the worse item of each pair: which pairs conflict.
Conflicts = Callable[[np.ndarray, np.ndarray], np.ndarray]


def suppress(
    bounds: np.ndarray, groups: np.ndarray, conflicts: Conflicts, few_pairs: int = 256
) -> np.ndarray:
    """Which items stay, if each goes when it conflicts with a better one that stays.

    Only items of one group whose bounds touch can conflict. Items that stay are measured against
    their neighbours first, so a pile of duplicates costs one overlap an item, not one a pair.

    Args:
        bounds: (N, 4) left, top, right and bottom, from the best item to the worst.
        groups: (N,) numbers, such as classes.
        few_pairs: how many pairs `conflicts` measures in little more time than one.
    """
    count = len(bounds)
    alive = np.ones(count, dtype=bool)
    tree = shapely.STRtree(shapely.box(*bounds.T)) if count > _BLOCK else None
    for start in range(0, count, _BLOCK):
        end = start + _BLOCK
        block = start + np.flatnonzero(alive[start:end])
        alive[block] = _settle_block(block, bounds[block], groups[block], conflicts, few_pairs)
        if tree is None:
            break
        kept = block[alive[block]]
        rows, worse = tree.query(tree.geometries[kept])
        better = kept[rows]
        undecided = (worse >= end) & alive[worse] & (groups[better] == groups[worse])
        better, worse = better[undecided], worse[undecided]
        alive[worse[conflicts(better, worse)]] = False
    return alive


def _settle_block(
    ranks: np.ndarray, bounds: np.ndarray, groups: np.ndarray, conflicts: Conflicts, few_pairs: int
) -> np.ndarray:
    """Which of a few items stay, among themselves."""
    left, top, right, bottom = np.ascontiguousarray(bounds.T)
    starts_before_end = (left[:, None] <= right) & (top[:, None] <= bottom)
    touching = starts_before_end & starts_before_end.T & (groups[:, None] == groups)
    better, worse = np.nonzero(np.triu(touching, 1))
    alive = np.ones(len(ranks), dtype=bool)
    while len(better) > few_pairs:
        # An item with no better neighbour left is sure to stay.
        threatened = np.bincount(worse, minlength=len(ranks)) > 0
        sure = ~threatened[better]
        losers = worse[sure]
        alive[losers[conflicts(ranks[better[sure]], ranks[losers])]] = False
        undecided = ~sure & alive[better] & alive[worse]
        better, worse = better[undecided], worse[undecided]
    clashing = conflicts(ranks[better], ranks[worse])
    return alive & survivors(len(ranks), better[clashing], worse[clashing])


def survivors(count: int, better: np.ndarray, worse: np.ndarray) -> np.ndarray:
    """Which of `count` items stay, if each goes when it conflicts with a better one that stays.

    Items are numbered by rank, and each conflict is a pair with `better < worse`.
    """
    alive = np.ones(count, dtype=bool)
    order = worse.argsort()
    # Each pass settles one more link of every chain of conflicts, and real chains are short.
    # Slabs keep the time linear when they are not.
    for start in range(0, len(order), _SLAB):
        slab = order[start : start + _SLAB]
        winners, losers = better[slab], worse[slab]
        before, beats = alive[losers], np.zeros(len(slab), dtype=bool)
        while not np.array_equal(beats, alive[winners]):
            beats = alive[winners]
            alive[losers] = before
            alive[losers[beats]] = False
    return alive
