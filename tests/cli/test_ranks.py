"""Two real ranks on this machine, through the launch scripts."""

import json
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch

from gwd_ssc.engine.checkpoints import read_checkpoint
from gwd_ssc.engine.ranks import prepare_rank

TOOLS = Path(__file__).resolve().parents[2] / "tools"
# Starts each task here, as Slurm would on a node of its own.
SRUN = """#!/usr/bin/env bash
while [[ $1 != bash ]]; do [[ $1 == --ntasks ]] && tasks=$2; shift; done
for ((task = 0; task < tasks; task++)); do
  SLURM_NTASKS=$tasks SLURM_PROCID=$task SLURM_STEP_NODELIST=nodes "$@" & jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job" || exit; done
"""
# A thread of Gloo's that outlives Python aborts a rank only now and then; this always fails it.
LAST_AT_EXIT = """
import atexit, os, pathlib

@atexit.register
def check():
    if any("gloo" in path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")):
        os._exit(70)
"""


@pytest.fixture
def launch(tmp_path, device):
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    for name, text in (("srun", SRUN), ("scontrol", "#!/bin/sh\necho 127.0.0.1\n")):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "sitecustomize.py").write_text(LAST_AT_EXIT)

    def run(script, *arguments):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        path = os.pathsep.join(
            [str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]
        )
        # Both of the stand-in's nodes would take the first GPU.
        per_node = "1" if device == "cpu" else "2"
        env = dict(os.environ, PATH=path, PORT=str(port), GPUS="2", GPUS_PER_NODE=per_node)
        env.update(OMP_NUM_THREADS="1", **({"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}))
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(tmp_path), env.get("PYTHONPATH")]))
        subprocess.run([TOOLS / script, *map(str, arguments)], env=env, check=True, timeout=300)

    return run


def one_empty_image(source, root, keep):
    """Two training images, so that at each step one rank has no object at all."""
    shutil.copytree(source, root)
    for path in root.glob("train/**/*.*"):
        if path.stem.endswith("0001") and path.suffix == ".txt":
            path.write_text("")
        elif path.stem.endswith("0001") and path.suffix == ".json":
            path.write_text(json.dumps({**json.loads(path.read_text()), "shapes": []}))
        elif not path.stem.endswith(keep):
            path.unlink()
    return root


def outcome(folder):
    """The scores and the submitted detections."""
    (scores,), (submission,) = folder.glob("2*/2*.json"), folder.glob("2*/*.zip")
    official = {k: v for k, v in json.loads(scores.read_text()).items() if "official" in k}
    with zipfile.ZipFile(submission) as files:
        return official, {name: files.read(name) for name in files.namelist()}


@pytest.mark.parametrize("kind", ["aerial", "text"])
def test_two_ranks_train_and_score_what_one_does(request, tmp_path, launch, kind):
    config, work = f"demo_{kind}", tmp_path / "work"
    data = one_empty_image(
        request.getfixturevalue(f"{kind}_data"), tmp_path / "data", ("0000", "0001")
    )
    options = ["--cfg-options", f"data_root={data}", "train_dataloader.batch_size=1"]
    if kind == "aerial":
        options += ["train_cfg.max_epochs=8", "swa_epochs=2", "model.test_cfg.score_thr=0.005"]
        options += ["auto_scale_lr.base_batch_size=4", "model.test_cfg.max_per_img=50"]
        validating = "val_split=test", f"val_evaluator.out_dir={tmp_path / 'validated'}"
        launch(
            "slurm_train.sh", "gpu", "job", config, work, "--auto-scale-lr", *options, *validating
        )
        saved = read_checkpoint(work / "epoch_10.pth")
        assert saved["meta"]["iter"] == 10
        assert saved["optimizer"]["param_groups"][0]["initial_lr"] == pytest.approx(4e-3 * 2 / 4)
    else:
        options += ["train_cfg.max_epochs=1", "model.test_cfg.rcnn.score_thr=0.01"]
        options += ["test_evaluator.protocol=icdar2015", "mining.more_than=1,1"]
        options += ["train_dataloader.dataset.negatives_per_positive=1"]
        launch("dist_train.sh", config, 2, "--work-dir", work, *options)
        assert json.loads((work / "negative_crops.json").read_text())["crops"]

    model = work / "model.safetensors"
    launch("dist_test.sh", config, model, 2, "--work-dir", tmp_path / "two", *options)
    launch("dist_test.sh", config, model, 1, "--work-dir", tmp_path / "one", *options)
    scores, detections = outcome(tmp_path / "one")
    assert scores
    assert sum(map(len, detections.values())) > 100
    assert outcome(tmp_path / "two") == (scores, detections)
    if kind == "aerial":  # Each rank validated with the batch-norm statistics that were saved.
        (validated,), (tested,) = tmp_path.glob("validated/*.zip"), tmp_path.glob("one/2*/*.zip")
        assert best_scores(validated) == pytest.approx(best_scores(tested), rel=1e-3)


def best_scores(submission):
    """The highest score in each image."""
    best = {}
    with zipfile.ZipFile(submission) as files:
        for name in files.namelist():
            for image, score, *_ in map(str.split, files.read(name).decode().splitlines()):
                best[image] = max(best.get(image, 0), float(score))
    return best


def test_under_mpi_each_rank_takes_its_own_gpu(monkeypatch):
    mpi = {"RANK": "5", "SIZE": "8", "LOCAL_RANK": "1"}
    environment = {f"OMPI_COMM_WORLD_{name}": value for name, value in mpi.items()}
    # The command's own default, which MMEngine would have used.
    monkeypatch.setattr(os, "environ", {**environment, "LOCAL_RANK": "0"})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    prepare_rank("mpi")
    assert os.environ["LOCAL_RANK"] == "1"
