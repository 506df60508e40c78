"""Print the time from an image file to results, beside Ultralytics and PaddleOCR's detector.

    make rivals ORIENTED="MODEL DATASET" TEXT="MODEL DATASET"

Each model is a `model.safetensors`, and is timed on the first test images of its dataset. Every row
runs on one thread in a process of its own, and the rows take turns. YOLO26n-OBB is untrained, so it
has no detections to post-process. PP-OCRv6-small's detector runs as RapidOCR ships it.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import apart
from PIL import Image, ImageOps

ROUNDS, IMAGES = 3, 8
Predict = Callable[[str], object]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for task in "--oriented", "--text":
        parser.add_argument(task, nargs=2, type=Path, metavar=("MODEL", "DATASET"))
    args = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", PYTHONWARNINGS="ignore")
    if hasattr(os, "sched_setaffinity"):  # Not every runtime heeds a limit on its threads.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| task | detector | runtime | an image | beside the rival's fastest |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        # Ultralytics would report its use, install packages, and write to the home folder.
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=folder)
        for task, given in ("oriented", args.oriented), ("text", args.text):
            if given:
                (Path(folder) / task).mkdir()
                compare(task, *given, Path(folder) / task)


def compare(task: str, model: Path, dataset: Path, scratch: Path) -> None:
    from gwd_ssc.data import load_split

    images = [str(one.image) for one in load_split("auto", dataset, "test").records[:IMAGES]]
    side, class_count = apart(export_ours, model, dataset, scratch)
    if task == "oriented":
        images = squares(images, scratch)
        exported = apart(export_yolo, side, class_count, scratch)
        rivals = {("YOLO26n-OBB", name): (yolo, file, side) for name, file in exported.items()}
    else:
        engines = "onnxruntime", "OpenVINO"
        rivals = {("PP-OCRv6-small", engine): (paddle, engine) for engine in engines}
    rows = {
        **rivals,
        ("ours", "onnxruntime"): (ours, scratch / "float.onnx", False),
        ("ours", "OpenVINO"): (ours, scratch / "float.onnx", True),
        ("ours", "OpenVINO, int8"): (ours, scratch / "int8.onnx", True),
    }
    times: dict[tuple[str, str], list[float]] = {name: [] for name in rows}
    for _ in range(ROUNDS):
        for name, (load, *arguments) in rows.items():
            times[name].append(apart(seconds_an_image, images, load, *arguments))
    medians = {name: statistics.median(rounds) for name, rounds in times.items()}
    fastest = min(medians[name] for name in rivals)
    for (detector, runtime), seconds in medians.items():
        figures = f"{1000 * seconds:.0f} ms | {fastest / seconds:.2f}×"
        print(f"| {task} | {detector} | {runtime} | {figures} |", flush=True)


def squares(images: Sequence[str], scratch: Path) -> list[str]:
    """Ultralytics pads an image to a square and we do not, so both are given squares."""
    paths = [str(scratch / f"{number}.jpg") for number in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        with Image.open(image) as picture:
            ImageOps.pad(picture, (max(picture.size),) * 2).save(path, quality=92)
    return paths


def log_to_standard_error() -> None:
    os.dup2(2, 1)


def export_ours(model: Path, dataset: Path, scratch: Path) -> tuple[int, int]:
    """Gives the side of its input, and its number of classes."""
    from gwd_ssc.deploy.exporting import export_model
    from gwd_ssc.deploy.quantising import choose_samples, compare_scores, write_int8
    from gwd_ssc.inference.model import load_model

    exact, quantised = scratch / "float.onnx", scratch / "int8.onnx"
    export_model(model, exact, None, {}, None)
    before = load_model(exact)
    samples = choose_samples(dataset, before.description.classes)
    write_int8(exact, quantised, before.description, samples)
    print(compare_scores(before, load_model(quantised), samples), file=sys.stderr)
    return int(max(before.description.largest_scale)), len(before.description.classes)


def export_yolo(side: int, class_count: int, scratch: Path) -> dict[str, str]:
    from gwd_ssc.inference.runtimes import import_onnxruntime, import_openvino

    log_to_standard_error()
    import_onnxruntime(), import_openvino()
    import yaml
    from ultralytics import YOLO
    from ultralytics.nn.tasks import yaml_model_load

    os.chdir(scratch)
    # It looks for a network's file in the current folder first, under this name for every scale.
    network = {**yaml_model_load("yolo26n-obb.yaml"), "nc": class_count}
    Path("yolo26-obb.yaml").write_text(yaml.safe_dump(network))
    onnx = Path(YOLO("yolo26n-obb.yaml").export(format="onnx", imgsz=side, simplify=False))
    # Ultralytics' own export to OpenVINO goes through a converter that reports its use.
    openvino, folder = import_openvino(), scratch / "yolo_openvino_model"
    openvino.save_model(openvino.Core().read_model(onnx), folder / "yolo.xml", False)
    (folder / "metadata.yaml").write_text(_metadata_of(onnx))
    return {"onnxruntime": str(onnx.resolve()), "OpenVINO": str(folder)}


def _metadata_of(path: Path) -> str:
    import onnx
    import yaml

    return yaml.safe_dump({entry.key: entry.value for entry in onnx.load(path).metadata_props})


def ours(model: Path, with_openvino: bool) -> Predict:
    if not with_openvino:
        sys.modules["openvino"] = None  # type: ignore[assignment]
    from gwd_ssc import Detector

    return Detector(model)


def yolo(model: str, side: int) -> Predict:
    from gwd_ssc.inference.runtimes import import_onnxruntime, import_openvino

    import_onnxruntime(), import_openvino()
    from ultralytics import YOLO

    network = YOLO(model, task="obb")
    return lambda image: network.predict(image, imgsz=side, verbose=False, device="cpu")


def paddle(engine: str) -> Predict:
    from gwd_ssc.inference.runtimes import import_onnxruntime, import_openvino

    import_onnxruntime(), import_openvino()
    from rapidocr import EngineType, RapidOCR

    settings = {
        "Det.engine_type": EngineType(engine.lower()),
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        "EngineConfig.openvino.inference_num_threads": 1,
        "Global.log_level": "error",
    }
    reader = RapidOCR(params=settings)
    return lambda image: reader(image, use_cls=False, use_rec=False)


def seconds_an_image(
    images: Sequence[str], load: Callable[..., Predict], *arguments: object
) -> float:
    """The second pass, since a runtime prepares itself for each new size of image."""
    log_to_standard_error()
    predict = load(*arguments)
    for image in images:
        predict(image)
    start = time.perf_counter()
    for image in images:
        predict(image)
    return (time.perf_counter() - start) / len(images)


if __name__ == "__main__":
    main()
