"""Print how fast exported models predict on each runtime, from an image file to results.

    python benchmarks/exported.py MODEL.onnx DATASET [--int8 FILE] [--before CHECKOUT OLD.onnx]

Each row runs on one thread in a process of its own, and the rows take turns, so that a change in
the machine's speed falls on all of them. `--before` adds another checkout with its own export.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROUNDS = 3


class Arm(NamedTuple):
    title: str
    model: Path
    runtime: str
    checkout: Path = Path(__file__).parents[1]

    def run(self, *words: object) -> str:
        """What this arm's Python prints. Hiding OpenVINO leaves onnxruntime."""
        hide = "import sys; sys.modules['openvino'] = None;" * (self.runtime == "onnxruntime")
        env = dict(os.environ, PYTHONPATH=str(self.checkout), OMP_NUM_THREADS="1")
        command = [sys.executable, "-P", "-c", hide + str(words[0]), *map(str, words[1:])]
        return subprocess.run(
            command, env=env, stdout=subprocess.PIPE, check=True, text=True
        ).stdout


def main() -> None:
    from gwd_ssc.data import load_split

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("dataset", type=Path, help="its test images are timed, and scored")
    parser.add_argument("--int8", type=Path)
    parser.add_argument("--before", nargs=2, type=Path, metavar=("CHECKOUT", "MODEL"))
    parser.add_argument("--no-scores", action="store_true")
    parser.add_argument("--images", type=int, default=12, help="how many to time")
    args = parser.parse_args()
    arms = [Arm("before", args.before[1], "onnxruntime", args.before[0])] if args.before else []
    arms += [Arm("onnxruntime", args.model, "onnxruntime"), Arm("OpenVINO", args.model, "openvino")]
    arms += [Arm("OpenVINO, int8", args.int8, "openvino")] if args.int8 else []
    images = [record.image for record in load_split("auto", args.dataset, "test").records]

    timings: dict[Arm, list[tuple[float, float, float]]] = {arm: [] for arm in arms}
    for _ in range(ROUNDS):
        for arm in arms:
            printed = arm.run(in_child("time_calls"), arm.model, *images[: args.images])
            timings[arm].append(
                (*json.loads(printed.splitlines()[-1]), time_process(arm, images[0]))
            )
    print("| runtime | an image | speed-up | outside the network | a whole process | score |")
    baseline = statistics.median(seconds for seconds, _, _ in timings[arms[0]])
    for arm in arms:
        seconds, outside, process = map(statistics.median, zip(*timings[arm], strict=True))
        is_scored = not args.no_scores and arm.title != "before"
        score = arm.run(in_child("print_score"), arm.model, args.dataset) if is_scored else ""
        share = "" if arm.title == "before" else f"{outside:.0%}"
        cells = f"{seconds * 1000:.0f} ms", f"{baseline / seconds:.2f}×", share, f"{process:.2f} s"
        print(f"| {arm.title} | {' | '.join(cells)} | {score.strip()} |", flush=True)


def in_child(function: str) -> str:
    return f"import runpy, sys; runpy.run_path({__file__!r})[{function!r}](*sys.argv[1:])"


def time_process(arm: Arm, image: Path) -> float:
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        command = "import sys, gwd_ssc.cli as cli; sys.exit(cli.main())"
        arm.run(command, "predict", arm.model, image, "--out", out)
        return time.perf_counter() - start


def time_calls(model: str, *images: str) -> None:
    """Prints the seconds of a call, and the share of them outside the network."""
    from gwd_ssc import Detector

    detector, in_network = Detector(model), [0.0]
    if backend := getattr(detector._models[0], "backend", None):
        network = backend.network

        def timed_network(inputs: dict) -> dict:
            start = time.perf_counter()
            outputs = network(inputs)
            in_network[0] += time.perf_counter() - start
            return outputs

        backend.network = timed_network
    detector(images[-1])
    in_network[0], start = 0.0, time.perf_counter()
    for image in images:
        detector(image)
    seconds = time.perf_counter() - start
    print(json.dumps([seconds / len(images), 1 - in_network[0] / seconds]))


def print_score(model: str, dataset: str) -> None:
    from gwd_ssc import Detector, data, scoring

    label_format = data.detect_format(dataset)
    protocol = data.LABEL_FORMATS[label_format].protocol or "dota"
    records = data.load_split(label_format, dataset, "test").records
    results = Detector(model, min_score=0, per_class=True).stream(
        record.image for record in records
    )
    found = {
        record.id: scoring.Detections(result.polygons, result.scores, result.names)
        for record, result in zip(records, results, strict=True)
    }
    scores = scoring.score(protocol, records, scoring.as_submitted(protocol, found))
    print(f"{100 * scores.get('mAP', scores.get('hmean')):.2f}")


if __name__ == "__main__":
    main()
