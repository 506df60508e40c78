"""The greedy rule that every kind of non-maximum suppression ends with."""

import numpy as np

_SLAB = 4096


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
