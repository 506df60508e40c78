"""Train on each dataset by `gwd-ssc train PATH --minutes N` alone, and score its test split.

    python experiments/folders.py DATA [--only ssdd vhr10]

DATA holds the datasets under the names below. The machine should be otherwise idle, since the runs
go by the clock. A run that has finished is not made again.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from gwd_ssc.data import load_split
from gwd_ssc.engine.checkpoints import read_checkpoint
from gwd_ssc.engine.work_folder import checkpoints_in
from gwd_ssc.io.files import atomic_write


class Trial(NamedTuple):
    dataset: str
    minutes: int
    options: tuple[str, ...] = ()
    images: int | None = None  # Only so many of the training images.


TRIALS = {
    "dota_scenes": Trial("dota_scenes", 20),
    "vhr10": Trial("vhr10", 20),
    "ssdd": Trial("ssdd", 20, ("--iou", "50:95")),
    "ssdd40": Trial("ssdd", 5, images=40),
    "msra_td500": Trial("msra_td500", 30),
    "icdar2015": Trial("icdar2015", 30),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/folders"))
    args = parser.parse_args()
    for name in args.only:
        path = args.work_dir / name / "scores.json"
        if not path.exists():
            scores = run(TRIALS[name], args.data, path.parent)
            with atomic_write(path) as temporary:
                temporary.write_text(json.dumps(scores))
        print(name, path.read_text(), flush=True)


def run(trial: Trial, data: Path, folder: Path) -> dict[str, object]:
    root = data / trial.dataset
    training = few_of(root, trial.images, folder / "data") if trial.images else root
    start = time.monotonic()
    command("train", training, "--minutes", trial.minutes, "--work-dir", folder, "--overwrite")
    minutes = (time.monotonic() - start) / 60
    scores = json.loads(
        command("test", folder / "model.safetensors", root, "--json", *trial.options)
    )
    steps = read_checkpoint(checkpoints_in(folder)[-1])["meta"]["iter"]
    return {"minutes": round(minutes, 1), "steps": steps, **scores}


def few_of(root: Path, count: int, target: Path) -> Path:
    """A dataset in DOTA's style, of training images at even intervals."""
    records = load_split("dota", root, "train").records
    for record in records[:: len(records) // count][:count]:
        for file, part in (record.image, "images"), (record.source, "labelTxt"):
            (target / "train" / part).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / "train" / part / Path(file).name)
    return target


def command(*words: object) -> str:
    line = [sys.executable, "-m", "gwd_ssc", *map(str, words)]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    main()
