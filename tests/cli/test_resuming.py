"""Killed runs, repeated runs, and weight averaging."""

import os
import signal
import subprocess
import sys

import pytest
import torch
from mmengine.hooks import Hook

from gwd_ssc.cli import main
from gwd_ssc.engine.building import build_runner
from gwd_ssc.engine.checkpoints import read_checkpoint

# Dies halfway through writing its last checkpoint, which comes after one epoch of SWA.
KILLED = """
import os, signal, sys
import mmengine.runner.runner as stock
from gwd_ssc.cli import main

def save(checkpoint, path, whole=stock.save_checkpoint, **options):
    whole(checkpoint, path, **options)
    if checkpoint["meta"]["epoch"] == 3:
        os.truncate(path, os.path.getsize(path) // 2)
        os.kill(os.getpid(), signal.SIGKILL)

stock.save_checkpoint = save
main(sys.argv[1:])
"""


def weights(folder):
    return read_checkpoint(folder / "model.safetensors")["state_dict"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's sums have no fixed order")
@pytest.mark.parametrize(("kind", "workers"), [("aerial", 0), ("text", 1)])
def test_a_killed_run_ends_with_the_weights_of_a_whole_one(request, tmp_path, kind, workers):
    data = request.getfixturevalue(f"{kind}_data")
    options = [f"data_root={data}", "train_cfg.max_epochs=1", "swa_epochs=2", f"workers={workers}"]
    options += ["mining.more_than=1,1"] * (kind == "text")

    def train(folder):
        return ["train", f"demo_{kind}", "--work-dir", str(folder), "--cfg-options", *options]

    whole, killed = tmp_path / "whole", tmp_path / "killed"
    assert main(train(whole)) == 0
    env = dict(os.environ, OMP_NUM_THREADS=str(torch.get_num_threads()))
    done = subprocess.run([sys.executable, "-c", KILLED, *train(killed)], env=env, timeout=300)
    assert done.returncode == -signal.SIGKILL
    assert len(list(killed.glob(".*.pth"))) == 1
    (killed / "last_checkpoint").write_text("")  # As a kill a moment earlier can leave it.
    second = (killed / "epoch_2.pth").stat().st_mtime_ns

    assert main([*train(killed), "--resume"]) == 0
    assert (killed / "epoch_2.pth").stat().st_mtime_ns == second
    assert sorted(path.name for path in killed.glob("*.pth")) == ["epoch_2.pth", "epoch_3.pth"]
    torch.testing.assert_close(weights(killed), weights(whole), rtol=0, atol=0)


class Recorder(Hook):
    def __init__(self):
        self.rates, self.ends = [], {}

    def before_train_iter(self, runner, **kwargs):
        self.rates.append(runner.optim_wrapper.get_lr()["lr"][0])

    def after_train_iter(self, runner, **kwargs):
        self.ends[runner.epoch] = {k: v.cpu().clone() for k, v in runner.model.state_dict().items()}


def test_swa_cycles_the_rate_and_saves_the_mean(configured, aerial_data, tmp_path):
    settings = {"train_cfg.max_epochs": 1, "swa_epochs": 3, "train_dataloader.batch_size": 3}
    runner = build_runner(configured("demo_aerial", data_root=str(aerial_data), **settings))
    runner.register_hook(seen := Recorder())
    runner.train()
    assert seen.rates[3:] == pytest.approx([4e-3, 2.02e-3, 4e-5] * 3)
    for saved in (
        weights(tmp_path / "run"),
        read_checkpoint(tmp_path / "run/epoch_4.pth")["state_dict"],
    ):
        for name, value in saved.items():
            if value.is_floating_point():
                torch.testing.assert_close(value, sum(seen.ends[e][name] for e in (1, 2, 3)) / 3)


def test_the_model_file_has_the_weights_of_an_ema_hook(configured, aerial_data, tmp_path):
    settings = {"train_cfg.max_epochs": 2, "custom_hooks": [dict(type="EMAHook", momentum=0.1)]}
    build_runner(configured("demo_aerial", data_root=str(aerial_data), **settings)).train()
    checkpoint = read_checkpoint(tmp_path / "run/epoch_2.pth")["state_dict"]
    torch.testing.assert_close(weights(tmp_path / "run"), checkpoint, rtol=0, atol=0)


def test_resuming_runs_no_code_from_the_checkpoint(aerial_data, tmp_path):
    train = [
        "train",
        "demo_aerial",
        "--work-dir",
        str(tmp_path),
        "--cfg-options",
        f"data_root={aerial_data}",
    ]
    assert main([*train, "train_cfg.max_epochs=1"]) == 0
    marker, path = tmp_path / "ran", tmp_path / "epoch_1.pth"

    class Call:
        def __reduce__(self):
            return os.mkdir, (str(marker),)

    checkpoint = read_checkpoint(path)
    checkpoint["meta"].update(config=f"open({str(marker)!r}, 'w')", note=Call())
    torch.save(checkpoint, path)
    assert main([*train, "train_cfg.max_epochs=2", "--resume"]) == 0
    assert (tmp_path / "epoch_2.pth").exists()
    assert not marker.exists()
