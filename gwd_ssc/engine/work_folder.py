"""A work folder belongs to one run. Nothing in it is replaced unasked."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gwd_ssc.errors import UserError

MODEL_FILE, PLAIN_CONFIG = "model.safetensors", "plain_config.py"
BEST_MODEL = "best.safetensors"
MINED_CROPS, MINING_FOLDER = "negative_crops.json", "mining"


def checkpoints_in(folder: Path) -> list[Path]:
    """From the oldest to the newest. MMEngine's `last_checkpoint` file can be empty or behind."""
    found = [path for path in folder.glob("*.pth") if re.fullmatch(r"(epoch|iter)_\d+", path.stem)]
    return sorted(found, key=lambda path: (path.stat().st_mtime_ns, len(path.name), path.name))


def remove_unfinished_checkpoints(folder: Path) -> None:
    for path in folder.glob(f".{'[0-9a-f]' * 32}.pth"):
        path.unlink()


def check_is_free(folder: Path, resumed: Path | None) -> None:
    """Refuse a folder that holds another run than the one that is `resumed`."""
    if resumed and resumed.resolve().parent == folder.resolve():
        return
    checkpoints = checkpoints_in(folder)
    if not checkpoints and not any((folder / name).exists() for name in (MODEL_FILE, BEST_MODEL)):
        return
    choices = "--resume to go on with it, or --overwrite" if checkpoints else "--overwrite"
    raise UserError(
        f"{folder} holds an earlier run. Choose another --work-dir, or add {choices} to replace it"
    )


def clear_earlier_run(folder: Path) -> None:
    """Remove what `--resume` could mistake for the new run's. The model stays until replaced."""
    for path in [*checkpoints_in(folder), *checkpoints_in(folder / MINING_FOLDER)]:
        path.unlink()
    for name in MINED_CROPS, BEST_MODEL:
        (folder / name).unlink(missing_ok=True)


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep other runs out of the folder."""
    lock = FileLock(folder / ".training.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"another run is training in {folder}: choose another --work-dir") from None
    try:
        yield
    finally:
        lock.release()
