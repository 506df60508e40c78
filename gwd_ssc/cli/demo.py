"""Generate labelled pictures, train small detectors on them and draw what they find.

Nothing is downloaded. Each detector is scored on pictures that it did not train on.
"""

import argparse
import time
from pathlib import Path

from gwd_ssc.cli.running import read_config

# Name: (training pictures, the metric, what to call it).
_DEMOS = {
    "aerial": (400, "official/mAP", "AP50"),
    "text": (300, "official/hmean", "F-measure"),
}
_TEST_PICTURES = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("which", nargs="?", choices=list(_DEMOS), help="default: both")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/demo"))
    parser.add_argument(
        "--data-only", action="store_true", help="only generate, with a GeoTIFF for `aerial`"
    )


def run(args: argparse.Namespace) -> None:
    for name in [args.which] if args.which else _DEMOS:
        folder = args.work_dir / name
        if not args.data_only:
            _demo(name, folder)
            continue
        _generate(name, folder / "data")
        if name == "aerial":
            from gwd_ssc.synthetic.mosaic import write_mosaic

            write_mosaic(folder / "coast.tif", side=6000, scenes=6, seed=2)


def _generate(name: str, data: Path) -> None:
    from gwd_ssc.synthetic import write_aerial, write_text

    count = _DEMOS[name][0]
    print(f"{name}: generating {count} + {_TEST_PICTURES} labelled pictures in {data}", flush=True)
    write = write_aerial if name == "aerial" else write_text
    write(data / "train", count, seed=0)
    write(data / "test", _TEST_PICTURES, seed=1)


def _demo(name: str, folder: Path) -> None:
    start = time.monotonic()
    cfg = read_config(f"demo_{name}", [])
    from gwd_ssc.deploy.testing import build_test_runner
    from gwd_ssc.engine.building import build_runner

    _, metric, label = _DEMOS[name]
    data, model, pictures = folder / "data", folder / "model.safetensors", folder / "pictures"
    _generate(name, data)
    cfg.merge_from_dict({"work_dir": str(folder), "data_root": str(data)})
    cfg.overwrite = (folder / f"demo_{name}.py").exists()  # An earlier demo saved its config.
    build_runner(cfg).train()
    score = build_test_runner(cfg, str(model), show_dir=str(pictures)).test()[metric]
    seconds = time.monotonic() - start
    print(
        f"{name}: {label} {score:.3f} on {_TEST_PICTURES} unseen pictures ({seconds:.0f} s in all)"
    )
    print(f"{name}: detections drawn in {pictures}, model in {model}", flush=True)
