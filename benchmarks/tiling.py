"""Time tiling beside MMRotate's img_split.py, on one split of a DOTA-style set.

    python benchmarks/tiling.py ROOT SPLIT

Needs MMRotate. Each side is a fresh process that reads the labels and images and fills an empty
folder, with the same number of workers. MMRotate writes PNG and we write BMP, so the disk space
is printed too.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OURS = """
import sys
from gwd_ssc.data import load_split, tile_split
root, split, size, overlap, workers, out = sys.argv[1:]
tile_split(load_split("dota", root, split), [int(size)], int(overlap), out, int(workers))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("root", type=Path)
    parser.add_argument("split", help="a folder of ROOT with images/ and labelTxt/")
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--overlap", type=int, default=200)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3, help="the best run is reported")
    parser.add_argument("--img-split", type=Path, help="default: the one installed with MMRotate")
    args = parser.parse_args()

    folder = args.root / args.split
    commands = {
        "gwd_ssc": ["-c", OURS, args.root, args.split, args.size, args.overlap, args.workers],
        "MMRotate": [
            args.img_split or installed_splitter(),
            *("--img-dirs", folder / "images", "--ann-dirs", folder / "labelTxt"),
            *("--sizes", args.size, "--gaps", args.overlap, "--nproc", args.workers, "--save-dir"),
        ],
    }
    seconds = {}
    for side, command in commands.items():
        seconds[side], count, size = min(run(command) for _ in range(args.repeats))
        print(f"tile  {side:8} {seconds[side]:8.2f} s   {count} tiles, {size / 2**20:.0f} MiB")
    print(f"tile  speed-up {seconds['MMRotate'] / seconds['gwd_ssc']:8.1f} x")


def installed_splitter() -> Path:
    spec = importlib.util.find_spec("mmrotate")
    if spec is None or spec.origin is None:
        sys.exit("MMRotate is not installed: give the path of its script with --img-split")
    return Path(spec.origin).parent / ".mim/tools/data/dota/split/img_split.py"


def run(command: list[object]) -> tuple[float, int, int]:
    """Seconds, tiles and bytes of one run of a command whose last argument is its output."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "tiles"
        start = time.perf_counter()
        done = subprocess.run([sys.executable, *map(str, command), out], capture_output=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(done.stderr.decode())
        tiles = [path for path in out.rglob("*") if path.suffix in (".png", ".bmp")]
        return seconds, len(tiles), sum(path.stat().st_size for path in tiles)


if __name__ == "__main__":
    main()
