"""What makes a killed run go on as if it had not been."""

import re
from pathlib import Path

import numpy as np
from mmengine.runner import set_random_seed


def newest_checkpoint(folder: Path) -> Path | None:
    """MMEngine's `last_checkpoint` file can be empty or behind; a checkpoint is whole or absent."""
    found = [p for p in folder.glob("*.pth") if re.fullmatch(r"(epoch|iter)_\d+", p.stem)]
    # By time, since an earlier and longer run may have left higher numbers.
    return max(found, key=lambda p: (p.stat().st_mtime_ns, len(p.name), p.name), default=None)


def remove_unfinished_checkpoints(folder: Path) -> None:
    for path in folder.glob(f".{'[0-9a-f]' * 32}.pth"):
        path.unlink()


def seed_epoch(seed: int, epoch: int, rank: int) -> None:
    """An epoch's random numbers then do not depend on what the process did before it."""
    set_random_seed(int(np.random.SeedSequence([seed, epoch, rank]).generate_state(1)[0]))
