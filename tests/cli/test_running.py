"""Training and testing through the commands, on generated data."""

import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import safetensors
import safetensors.torch
import torch

from gwd_ssc.cli import main
from gwd_ssc.shipped import shipped_configs

ROOT = Path(__file__).resolve().parents[2]


def arguments(command, config, data, work_dir, *flags, options=()):
    settings = [f"data_root={data}", "train_cfg.max_epochs=2", *options]
    return [
        command,
        config,
        *map(str, flags),
        "--work-dir",
        str(work_dir),
        "--cfg-options",
        *settings,
    ]


@pytest.fixture(scope="module")
def trained(aerial_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    assert main(arguments("train", "demo_aerial", aerial_data, folder, "--amp")) == 0
    return folder


def test_training_writes_a_model_file_and_plain_checkpoints(trained):
    with safetensors.safe_open(trained / "model.safetensors", "pt") as file:
        about = json.loads(file.metadata()["gwd_ssc"])
    assert (about["format_version"], about["classes"]) == (3, ["shed", "ship", "truck"])
    assert (about["task"], about["thresholds"]["overlap"]) == ("oriented", 0.1)
    assert about["resize"]["scale"] == [160, 160]
    assert about["normalisation"]["mean"] == [123.675, 116.28, 103.53]
    if torch.__version__ >= "2.6":
        assert torch.load(trained / "epoch_2.pth", weights_only=True)["meta"]["epoch"] == 2


@pytest.mark.parametrize("checkpoint", ["model.safetensors", "epoch_2.pth"])
def test_testing_needs_no_training_data(aerial_data, trained, tmp_path, checkpoint):
    shutil.copytree(aerial_data / "test/images", tmp_path / "my data, 2/test/images")
    flags = trained / checkpoint, "--show-dir", tmp_path / "shown", "--out", tmp_path / "raw.pkl"
    assert (
        main(arguments("test", "demo_aerial", tmp_path / "my data, 2", tmp_path, "--amp", *flags))
        == 0
    )
    assert len(list((tmp_path / "shown").iterdir())) == 3
    assert len(pickle.loads((tmp_path / "raw.pkl").read_bytes())) == 3
    (submission,) = tmp_path.glob("*/*.zip")
    assert "Task1_truck.txt" in zipfile.ZipFile(submission).namelist()


def test_resuming_goes_on_from_the_last_epoch(aerial_data, trained, tmp_path):
    options = ["train_cfg.max_epochs=3"]
    flags = "--resume", trained / "epoch_2.pth"
    assert (
        main(arguments("train", "demo_aerial", aerial_data, tmp_path, *flags, options=options)) == 0
    )
    assert [path.name for path in tmp_path.glob("*.pth")] == ["epoch_3.pth"]


def test_fine_tuning_may_change_the_classes(aerial_data, trained, tmp_path):
    options = [
        f"load_from={trained}/model.safetensors",
        "classes=ship,shed,truck,plane",
        "image_scale=128,128",
    ]
    assert main(arguments("train", "demo_aerial", aerial_data, tmp_path, options=options)) == 0
    weights = safetensors.torch.load_file(tmp_path / "model.safetensors")
    assert len(weights["bbox_head.retina_cls.bias"]) == 4 * 6


@pytest.mark.parametrize(
    ("command", "config", "extra", "message"),
    [
        ("train", "no_such_config", [], "neither a file nor a shipped config"),
        ("train", "demo_aerial", ["data_root=nowhere"], "nowhere: no such file or folder"),
        ("train", "demo_aerial", ["data_root=None"], "data_root=FOLDER"),
        ("train", "demo_aerial", ["dataset_type=Dota"], "must be one of"),
        ("train", "demo_aerial", ["model.bbox_head.num_classes=15"], "num_classes=15, but"),
        ("train", "demo_aerial", ["load_from=absent.pth"], "absent.pth: no such checkpoint"),
        ("train", "demo_aerial", ["load_from=MODEL", "resume=True"], "no training state"),
        ("train", "demo_aerial", ["load_from=MODEL", "model.backbone.depth=34"], "does not fit"),
        ("train", "demo_aerial", ["max_epochs=50"], "the nearest is train_cfg.max_epochs"),
        ("train", "demo_aerial", ["batch_size=2"], "the nearest is train_dataloader.batch_size"),
        ("train", "demo_aerial", ["lr=0.1"], "the nearest is optim_wrapper.optimizer.lr"),
        ("train", "demo_aerial", ["image_scal=96,96"], "the nearest is image_scale"),
        ("train", "demo_aerial", ["multi_scale=96,96"], "multi_scale is not a setting here"),
        ("train", "demo_aerial", ["train_cfg.epochs=5"], "the nearest is max_epochs"),
        ("train", "demo_aerial", ["tiling.size=[96]"], "the nearest is sizes"),
        ("train", "demo_aerial", ["tiling.overlap=8"], "needs tiling.sizes"),
        ("train", "demo_aerial", ["repeats=$worker"], "the nearest is $workers"),
        ("train", "demo_aerial", ["repeats=$repeats"], "stands for itself"),
        ("train", "demo_aerial", ["repeats=[1"], "brackets do not match"),
        ("test", "demo_aerial", ["model.test_cfg.score_th=0.5"], "the nearest is score_thr"),
        ("test", "demo_aerial", ["model.bbox_head.stacked_convs=1"], "does not fit"),
        ("test", "demo_aerial", ["classes=truck,ship,shed"], "trained on the classes shed, ship"),
    ],
)
def test_mistakes_get_one_line(
    aerial_data, trained, tmp_path, capsys, command, config, extra, message
):
    model = str(trained / "model.safetensors")
    options = [option.replace("MODEL", model) for option in extra]
    flags = [model] * (command == "test")
    assert main(arguments(command, config, aerial_data, tmp_path, *flags, options=options)) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.glob("*.pth"))


def test_a_non_finite_loss_stops_the_run_and_names_the_images(aerial_data, tmp_path, capsys):
    options = ["model.bbox_head.loss_bbox.loss_weight=nan"]
    assert main(arguments("train", "demo_aerial", aerial_data, tmp_path, options=options)) == 1
    message = capsys.readouterr().err
    assert "loss_bbox went non-finite at iteration 1" in message
    assert "scene_0_0003.jpg" in message
    assert not [*tmp_path.glob("*.pth"), *tmp_path.glob("*.safetensors")]


def test_a_config_in_its_own_work_folder_is_not_overwritten(aerial_data, tmp_path):
    config = tmp_path / "mine.py"
    config.write_text(text := f"_base_ = {str(shipped_configs()['demo_aerial'])!r}\n")
    assert main(arguments("train", str(config), aerial_data, tmp_path)) == 0
    assert config.read_text() == text


def test_the_text_recipe_resumes_at_each_stage(text_data, tmp_path, monkeypatch):
    from gwd_ssc.engine.mining import NegativeMiningHook

    def train(*flags, epochs=1):
        options = [f"train_cfg.max_epochs={epochs}", "mining.more_than=1,1"]
        return main(arguments("train", "demo_text", text_data, tmp_path, *flags, options=options))

    def interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(NegativeMiningHook, "_mine", interrupt)
        assert train() == 130
    rpn, crops = tmp_path / "mining/epoch_1.pth", tmp_path / "negative_crops.json"
    written = rpn.stat().st_mtime_ns
    assert train("--resume") == 0
    assert json.loads(crops.read_text())["crops"]
    monkeypatch.setattr(NegativeMiningHook, "_mine", interrupt)
    assert train("--resume", epochs=2) == 0
    assert rpn.stat().st_mtime_ns == written
    assert (tmp_path / "epoch_2.pth").exists()

    drawing = ["--out", str(tmp_path / "sheets"), "--images", "2", "--negatives", str(crops)]
    assert main(["crops", "demo_text", *drawing, "--cfg-options", f"data_root={text_data}"]) == 0
    assert len(list((tmp_path / "sheets").iterdir())) == 2


def test_doctor_finds_nothing_wrong(capsys):
    assert main(["doctor"]) == 0
    assert "every op works" in capsys.readouterr().out


@pytest.mark.parametrize("command", [["train", "demo_aerial"], ["demo"], ["doctor"]])
def test_a_missing_stack_is_named_in_one_line(tmp_path, command):
    code = f"import sys, gwd_ssc.cli as c; sys.modules['torch'] = None; sys.exit(c.main({command}))"
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path
    )
    (line,) = [line for line in (done.stdout + done.stderr).splitlines() if "pip install" in line]
    assert done.returncode == 1
    assert "torch" in line
    assert "Traceback" not in done.stderr


def test_a_wheel_has_the_configs_and_leaves_the_stack_alone(wheel):
    wheel = zipfile.ZipFile(wheel)
    configs = {f"gwd_ssc/{path.relative_to(ROOT)}" for path in ROOT.glob("configs/**/*.py")}
    assert configs <= set(wheel.namelist())
    metadata = wheel.read(next(name for name in wheel.namelist() if name.endswith("METADATA")))
    needs = [line for line in metadata.decode().splitlines() if line.startswith("Requires-Dist")]
    stack = [line for line in needs if any(part in line for part in ("torch", "mm", "opencv"))]
    assert len(stack) == 8
    assert all("extra ==" in line for line in stack)
