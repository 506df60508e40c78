"""One tiny dataset, laid out in each label format.

Images are 100 x 60 and numbered from 1 across the splits. An odd one has a box from (10, 20) to
(50, 40), and an ignored one from (60, 5) to (90, 15) where the format can say so. An even one is
empty. A test split has no labels where the real one has none.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from gwd_ssc.synthetic.downloads import benchmarks, tools
from gwd_ssc.synthetic.downloads.sample import HEIGHT, WIDTH, Picture


def download(dataset: str, splits: Sequence[str] = ("train",), count: int = 2) -> dict[str, Any]:
    """The files of `count` images in each of `splits` that the dataset has, for `write_files`.

    They come from the function of `benchmarks` or `tools` that is named after the format.
    """
    name = dataset.replace(".", "").replace("-", "_")
    files_of = getattr(benchmarks, name, None) or getattr(tools, name)
    split_of_each = [split for split in splits for _ in range(count)]
    return dict(files_of([Picture(split, n) for n, split in enumerate(split_of_each, 1)]))


def write_files(root: Path, files: Mapping[str, Any]) -> Path:
    """Write {path: text, JSON value, bytes, or None for an image} under `root`, and return it."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (WIDTH, HEIGHT), "teal").save(path)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            path.write_bytes(text.encode())
    return root
