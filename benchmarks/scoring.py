"""Time scoring and tile merging beside MMRotate's, on a DOTA-style set.

    python benchmarks/scoring.py LABELS SUBMISSION

Needs MMRotate with a compiled MMCV. Both sides start from detections in memory. For merging,
each detection is copied into every 1024-pixel tile that holds its centre, and both sides end
with a Task 1 zip.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.data import Record, Tile
from gwd_ssc.data.windows import window_starts
from gwd_ssc.scoring import Detections, merge_tiles, read_inputs, score, write_submission

SIZE, OVERLAP = 1024, 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("labels", type=Path, help="a folder or zip of DOTA label files")
    parser.add_argument("submission", type=Path, help="a folder or zip of Task1_<class>.txt")
    parser.add_argument("--images", type=int, help="use only the first so many")
    parser.add_argument("--nproc", type=int, default=4, help="MMRotate's processes (its default)")
    parser.add_argument("--repeats", type=int, default=3, help="the best run is reported")
    args = parser.parse_args()

    records, detections, _ = read_inputs("dota", args.labels, args.submission)
    records = records[: args.images]
    detections = {r.id: detections[r.id] for r in records if r.id in detections}
    classes = sorted({name for i in [*records, *detections.values()] for name in i.labels})
    print(f"{len(records)} images, {sum(map(len, detections.values()))} detections")

    ours, theirs = scoring(records, detections, classes, args.nproc)
    compare("score", "mAP", ours, theirs, args.repeats)
    ours, theirs = merging(detections, classes)
    compare("merge", "detections kept", ours, theirs, args.repeats)


Job = Callable[[], float]


def scoring(
    records: list[Record], detections: dict[str, Detections], classes: list[str], nproc: int
) -> tuple[Job, Job]:
    from mmrotate.evaluation import eval_rbbox_map

    annotations, results = [], []
    for record in records:
        boxes, labels = as_peer(record, classes)
        easy, hard = ~record.ignore, record.ignore
        annotations.append(
            {"bboxes": boxes[easy], "labels": labels[easy]}
            | {"bboxes_ignore": boxes[hard], "labels_ignore": labels[hard]}
        )
        found = detections.get(record.id, Detections())
        boxes, labels = as_peer(found, classes)
        rows = np.column_stack([boxes, found.scores_or_ones()]).astype(np.float32)
        results.append([rows[labels == index] for index in range(len(classes))])
    return (
        lambda: score("dota", records, detections, classes)["mAP"],
        lambda: eval_rbbox_map(results, annotations, logger="silent", nproc=nproc)[0],
    )


def merging(detections: dict[str, Detections], classes: list[str]) -> tuple[Job, Job]:
    from mmrotate.evaluation import DOTAMetric

    records, tiled = cut(detections)
    results: list[dict[str, Any]] = []
    for name, found in tiled.items():
        boxes, labels = as_peer(found, classes)
        scores = found.scores_or_ones().astype(np.float32)
        results.append({"img_id": name, "bboxes": boxes, "labels": labels, "scores": scores})
    metric = DOTAMetric(merge_patches=True)
    metric.dataset_meta = {"classes": classes}

    def ours() -> float:
        with tempfile.TemporaryDirectory() as folder:
            merged = merge_tiles(records, tiled)
            write_submission("dota", merged, folder, classes)
            return sum(map(len, merged.values()))

    def theirs() -> float:
        with tempfile.TemporaryDirectory() as folder:
            metric.merge_results(results, f"{folder}/out")
            return sum(path.read_bytes().count(b"\n") for path in Path(folder).rglob("*.txt"))

    return ours, theirs


def cut(detections: dict[str, Detections]) -> tuple[list[Record], dict[str, Detections]]:
    records, tiled = [], {}
    for image_id, found in detections.items():
        centres = np.mean(found.polygons, axis=1).clip(min=0)
        lefts, tops = (window_starts(int(end) + 1, SIZE, OVERLAP) for end in centres.max(axis=0))
        for start in ((left, top) for left in lefts for top in tops):
            inside = ((centres >= start) & (centres < np.add(start, SIZE))).all(axis=1)
            name = f"{image_id}__{SIZE}__{start[0]}___{start[1]}"
            records.append(Record(name, tile=Tile(image_id, *start)))
            tiled[name] = part = found.take(np.flatnonzero(inside))
            part.polygons = np.subtract(part.polygons, start)
    return records, tiled


def as_peer(image: Record | Detections, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Rotated boxes and class numbers."""
    import torch
    from mmrotate.structures.bbox import qbox2rbox

    quads = torch.tensor(np.reshape(image.polygons, (-1, 8)), dtype=torch.float32)
    labels = np.array([classes.index(name) for name in image.labels], dtype=np.int64)
    return qbox2rbox(quads).numpy().reshape(-1, 5), labels


def compare(task: str, unit: str, ours: Job, theirs: Job, repeats: int) -> None:
    seconds = {}
    for side, job in ("gwd_ssc", ours), ("MMRotate", theirs):
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            value = job()
            times.append(time.perf_counter() - start)
        seconds[side] = min(times)
        print(f"{task}  {side:8} {seconds[side]:8.2f} s   {unit} {value:.6g}")
    print(f"{task}  speed-up {seconds['MMRotate'] / seconds['gwd_ssc']:8.1f} x")


if __name__ == "__main__":
    main()
