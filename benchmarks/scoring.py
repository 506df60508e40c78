"""Scoring DOTA's validation set, as whole processes that start from the files.

Run as a script, this is the stock side: MMRotate's `eval_rbbox_map`, as `DOTAMetric` calls it.
"""

import json
import os
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Inputs, Row, check, once, python, timed


def rows(inputs: Inputs) -> Iterator[Row]:
    labels, found = inputs.data / "dota/val/labelTxt.zip", inputs.data / "dota/detections_val.zip"
    command = partial(
        python, "-m", "gwd_ssc", "score", "dota", "--gt", labels, "--det", found, "--json"
    )
    stock, printed = once(partial(python, __file__, labels, found))
    ours, result = timed(command, budget=3)
    expected, value = float(printed.split()[-1]), json.loads(result)["mAP"]
    # MMRotate scores fitted rectangles, where the official program takes the quadrilaterals.
    check(abs(value - expected) < 0.02, f"mAPs of {expected} and {value}")
    yield Row(
        "scoring DOTA val, 102,242 detections",
        stock,
        ours,
        f"mAP {value:.4f}, stock {expected:.4f}",
    )
    ranged = timed(partial(command, "--iou", "50:95"), budget=3)[0]
    yield Row("the same, AP50:95", None, ranged, f"{ranged / ours:.2f} times AP50")


def lines_of(path: str) -> Iterator[tuple[str, list[str]]]:
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            for line in archive.read(name).decode().splitlines():
                if len(words := line.split()) == 10:
                    yield Path(name).stem, words


def stock_map(labels: str, submission: str) -> float:
    import torch
    from mmrotate.evaluation import eval_rbbox_map
    from mmrotate.structures.bbox import qbox2rbox

    objects, found = defaultdict(list), defaultdict(list)
    for image, words in lines_of(labels):
        objects[image].append(words)
    for name, words in lines_of(submission):
        found[words[0], name.removeprefix("Task1_")].append(words[2:] + words[1:2])
    classes = sorted({name for _, name in found})

    def boxes(rows: list[list[str]]) -> np.ndarray:
        table = np.array(rows, np.float32).reshape(-1, 9)
        fitted = qbox2rbox(torch.tensor(table[:, :8])).numpy().reshape(-1, 5)
        return np.hstack([fitted, table[:, 8:]])

    truth, results = [], []
    for image in sorted({*objects, *(image for image, _ in found)}):
        table = boxes([words[:8] + words[9:] for words in objects[image]])
        names = np.array([classes.index(words[8]) for words in objects[image]], dtype=int)
        hard = table[:, 5] > 0
        truth.append(
            {"bboxes": table[~hard, :5], "labels": names[~hard]}
            | {"bboxes_ignore": table[hard, :5], "labels_ignore": names[hard]}
        )
        results.append([boxes(found[image, name]) for name in classes])
    return eval_rbbox_map(results, truth, logger="silent", nproc=min(4, os.cpu_count() or 1))[0]


if __name__ == "__main__":
    print(stock_map(*sys.argv[1:]))
