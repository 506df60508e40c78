"""No run is lost, no score is of the wrong thing, and no fault ends in a traceback."""

import errno
import math
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from gwd_ssc.cli import main
from gwd_ssc.engine import tuning
from gwd_ssc.engine.building import build_runner
from gwd_ssc.engine.checkpoints import read_checkpoint
from gwd_ssc.synthetic import write_aerial

TINY = Path(__file__).parents[1] / "released/aerial/tiny.py"


@pytest.fixture
def call(aerial_data, tmp_path, monkeypatch):
    """Runs a command on the tiny config, in the work folder `run`."""
    monkeypatch.chdir(tmp_path)

    def run(command, *words, config=TINY, data=aerial_data):
        options = [word for word in words if "=" in word]
        flags = [word for word in words if "=" not in word]
        flags += [] if "--work-dir" in flags else ["--work-dir", "run"]
        return main([command, str(config), *flags, "--cfg-options", f"data_root={data}", *options])

    return run


def views_tested(call, model, *options, **where):
    """The id and the shape of each image that the network was tested on."""
    assert call("test", model, "--out", "raw.pkl", *options, **where) == 0
    return [(one["img_id"], one["img_shape"]) for one in pickle.loads(Path("raw.pkl").read_bytes())]


@pytest.mark.parametrize("model", ["run/model.safetensors", "run/epoch_2.pth"])
def test_a_model_is_tested_with_its_own_settings_unless_overridden(call, capsys, model):
    assert call("train", "tiling.sizes=[128]", "image_scale=96,96") == 0
    own = views_tested(call, model)
    assert len(own) == 3 * 4 and {shape for _, shape in own} == {(96, 96)}
    assert "mAP" in capsys.readouterr().out
    # 160 is the config's own value, and here it is asked for.
    assert views_tested(call, model, "image_scale=160,160") == [(id, (160, 160)) for id, _ in own]
    assert len(views_tested(call, model, "tiling=None")) == 3
    Path("mine.py").write_text(f"_base_ = {str(TINY)!r}\nimage_scale = (64, 64)\n")
    assert views_tested(call, model, config="mine.py") == [(id, (64, 64)) for id, _ in own]


def test_a_used_folder_is_trained_into_only_when_asked(call, capsys):
    assert call("train") == 0
    files = {path: path.read_bytes() for path in Path("run").glob("*.*") if path.is_file()}
    assert call("train", "train_cfg.max_epochs=1") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert call("train", "--overwrite", "load_from=absent.pth") == 1
    shutil.copytree("run", "other")
    assert call("train", "--resume", "other/epoch_1.pth") == 1
    assert files == {path: path.read_bytes() for path in files}
    for checkpoint in Path("other").glob("*.pth"):
        checkpoint.unlink()
    assert call("train", "--resume", "--work-dir", "other") == 1
    assert call("train", "--overwrite", "train_cfg.max_epochs=1") == 0
    assert [path.name for path in Path("run").glob("*.pth")] == ["epoch_1.pth"]
    assert "overwrite" not in Path("run/tiny.py").read_text()


def test_two_runs_cannot_share_a_folder(call, capsys):
    with FileLock("run/.training.lock"):
        assert call("train") == 1
    assert "another run" in capsys.readouterr().err


def test_resuming_with_more_epochs_follows_the_longer_schedule(call):
    short_warm_up = "param_scheduler.0.end=2"
    assert call("train", short_warm_up) == 0
    assert (
        call(
            "train",
            "--resume",
            short_warm_up,
            "train_cfg.max_epochs=6",
            "default_hooks.checkpoint.max_keep_ckpts=9",
        )
        == 0
    )
    assert (
        call(
            "train",
            "--work-dir",
            "whole",
            short_warm_up,
            "train_cfg.max_epochs=6",
            "default_hooks.checkpoint.max_keep_ckpts=9",
        )
        == 0
    )
    resumed, whole = (
        read_checkpoint(f"{folder}/epoch_3.pth")["optimizer"]["param_groups"][0]["lr"]
        for folder in ("run", "whole")
    )
    assert (
        resumed
        == whole
        == pytest.approx(4e-3 * (0.01 + 0.99 * (1 + math.cos(math.pi / 2)) / 2), rel=0.15)
    )


def test_resuming_takes_corrected_labels_but_not_other_data(call, aerial_data, capsys):
    assert call("train") == 0
    write_aerial(Path("other/train"), 8, seed=5)
    for epochs in 2, 3:
        assert call("train", "--resume", f"train_cfg.max_epochs={epochs}", data="other") == 1
        assert "other images or labels" in capsys.readouterr().err
    shutil.copytree(aerial_data, "moved")
    next(Path("moved/train/labelTxt").iterdir()).write_text("")
    assert call("train", "--resume", data="moved") == 1
    assert call("train", "--resume", "train_cfg.max_epochs=3", data="moved") == 0
    assert call("train", "--resume", data="moved") == 1
    assert "past the last epoch" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["demo_aerial", "demo_text"])
def test_fine_tuning_matches_classes_by_name(configured, tmp_path, name):
    from mmengine.registry import MODELS

    from gwd_ssc.engine.weights import match_classes
    from gwd_ssc.inference.config_keys import class_heads

    def network(count):
        cfg = configured(name)
        for head in class_heads(cfg.model):
            head["num_classes"] = count
        return MODELS.build(cfg.model).eval()

    def by_class(model, count):
        """What the heads give for one input, with the classes along the first axis."""
        torch.manual_seed(0)
        if name == "demo_aerial":
            logits = model.bbox_head([torch.randn(1, 32, 2, 2)])[0][0]
            return logits.view(-1, count, 4).transpose(0, 1).flatten(1)
        logits, deltas = model.roi_head.bbox_head(torch.randn(1, 32, 7, 7))
        masks = model.roi_head.mask_head(torch.randn(1, 32, 14, 14))
        margins = logits[0, :-1, None] - logits[0, -1]
        return torch.cat([margins, deltas.view(count, 4), masks[0].flatten(1)], dim=1)

    old, new = network(3), network(4)
    weights = match_classes(
        new, old.state_dict(), ["car", "plane", "ship"], ["Ship", "bus", "van", "car"]
    )
    new.load_state_dict(weights)
    torch.testing.assert_close(by_class(new, 4)[[3, 0]], by_class(old, 3)[[0, 2]])


def test_load_from_keeps_each_class_s_weights_in_another_order(call):
    assert call("train") == 0
    frozen = "optim_wrapper.optimizer.lr=0.0", "train_cfg.max_epochs=1"
    assert (
        call(
            "train",
            "--work-dir",
            "tuned",
            "load_from=run/model.safetensors",
            "classes=truck,shed,ship",
            *frozen,
        )
        == 0
    )
    old, new = (
        read_checkpoint(f"{folder}/model.safetensors")["state_dict"]["bbox_head.retina_cls.weight"]
        for folder in ("run", "tuned")
    )
    torch.testing.assert_close(new.view(6, 3, -1), old.view(6, 3, -1)[:, [2, 0, 1]])


def split_ids(configured, root, **options):
    runner = build_runner(
        configured("demo_aerial", data_root=str(root), val_split="auto", **options)
    )
    loaders = runner.train_dataloader, runner.val_dataloader
    return [
        {one.dataset.get_data_info(i)["img_id"] for i in range(len(one.dataset))} for one in loaders
    ]


def test_validation_is_the_dataset_s_own_split_or_else_whole_sources(configured, tmp_path):
    root = tmp_path / "data"
    write_aerial(root / "train", 6, seed=0)
    for path in list(root.glob("train/*/*")):
        for digest in "0a", "1b":
            shutil.copy(path, path.with_name(f"{path.stem}_jpg.rf.{digest}{path.suffix}"))
        path.unlink()
    for options in {}, {"train_subset": (0, 0.7)}:
        train, val = split_ids(configured, root, **options)
        assert len(train | val) == 12 and val
        assert not {name[:-2] for name in train} & {name[:-2] for name in val}
    write_aerial(root / "valid", 2, seed=1)
    train, val = split_ids(configured, root)
    assert (len(train), val) == (12, {"scene_1_0000", "scene_1_0001"})


def test_classes_that_go_unscored_are_named(call, capsys):
    assert call("train", "val_split=auto", "classes=shed,ship,truck,plane") == 0
    assert "Not scored, since these images have none: plane" in capsys.readouterr().out


def test_a_dataset_with_nothing_to_learn_from_stops_before_training(call, capsys):
    write_aerial(Path("data/train"), 2, seed=0)
    first, second = Path("data/train/labelTxt").iterdir()
    first.write_text("20 20 60 20 60 60 20 60 ship 1\n")
    second.write_text("5 5 50 5 50 5 5 5 ship 0\n")
    assert call("train", data="data") == 1
    assert "nothing to learn from" in capsys.readouterr().err


def test_sgd_survives_a_first_step_that_the_loss_scaler_skips(configured):
    cfg = configured("retinanet_r50_dota", **{"optim_wrapper.type": "AmpOptimWrapper"})
    tuning.fuse_optimizer(cfg)
    settings = {key: value for key, value in cfg.optim_wrapper.optimizer.items() if key != "type"}
    weight = torch.nn.Parameter(torch.ones(1000))
    optimizer, scaler = torch.optim.SGD([weight], **settings), torch.amp.GradScaler("cpu")
    for factor in math.inf, 1.0:
        optimizer.zero_grad()
        scaler.scale(factor * weight.sum()).backward()
        torch.full((1000,), 1e30)  # Freed at once, for uninitialised momentum to find.
        scaler.step(optimizer)
        scaler.update()
    assert not settings.get("fused")
    torch.testing.assert_close(weight.data, torch.full((1000,), 1 - 1e-3 * (1 + 1e-4)))


def test_a_corrupt_image_in_a_worker_gets_one_line(call, aerial_data, capsys):
    shutil.copytree(aerial_data, "data")
    image = next(Path("data/train/images").iterdir())
    image.write_bytes(image.read_bytes()[:1000])
    assert call("train", "workers=1", data="data") == 1
    line = capsys.readouterr().err.splitlines()[-1]
    assert line.startswith(f"gwd-ssc train: {image}: cannot read")


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_refuses_gets_one_line_and_leaves_no_part(call, monkeypatch, capsys, code):
    def refuse(path, content):
        path.touch()
        raise OSError(code, "the disk refuses")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert call("train") == 1
    assert (
        capsys.readouterr().err.splitlines()[-1]
        == f"gwd-ssc train: {Path.cwd()}/run/model.safetensors: the disk refuses"
    )
    assert not list(Path("run").glob("*.safetensors"))


def test_a_file_in_the_place_of_a_folder_gets_one_line(call, capsys):
    Path("run").touch()
    assert call("train") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "run" in line and "folder" in line


@pytest.mark.parametrize(("channels", "are_last"), [(4, False), (8, True)])
def test_a_network_that_would_crash_an_avx2_cpu_keeps_the_usual_layout(channels, are_last):
    layers = torch.nn.Conv2d(3, channels, 3), torch.nn.Conv2d(channels, 8, 1, stride=2)
    network = torch.nn.Sequential(*layers)
    tuning.choose_memory_format(network)
    outputs = network(torch.randn(4, 3, 40, 40))
    assert outputs.is_contiguous(memory_format=torch.channels_last) == are_last
    outputs.sum().backward()
