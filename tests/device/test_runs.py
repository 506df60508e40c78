"""Whole runs on the simulated GPU."""

import json
import math

import pytest
import torch
from simulation.detectors import small_runner


def train_resume_and_predict(kind, data, folder, amp):
    from gwd_ssc import Detector

    # An epoch of one step, and a threshold that a model of two steps passes.
    test_cfg = "model.test_cfg.rcnn" if kind == "text" else "model.test_cfg"
    options = {
        "amp": amp,
        "train_dataloader.sampler": dict(_delete_=True, type="FirstBatchSampler"),
        f"{test_cfg}.score_thr": 0.001,
        f"{test_cfg}.max_per_img": 5,
    }
    register_first_batch_sampler()
    first = small_runner(kind, data, folder, options)
    first.train()
    trained = {name: value.cpu() for name, value in first.model.state_dict().items()}

    second = small_runner(
        kind, data, folder, {**options, "resume": True, "train_cfg.max_epochs": 2}
    )
    second.train()
    steps = {state["step"].item() for state in second.optim_wrapper.optimizer.state.values()}
    weights = second.model.state_dict()

    detector = Detector(folder / "model.safetensors", amp=amp)
    found = detector(next((data / "test").rglob("*.jpg")))
    return {
        "device": next(second.model.parameters()).device.type,
        "wrapper": type(second.optim_wrapper).__name__,
        "steps": steps,
        "moved": any(not torch.equal(trained[name], weights[name].cpu()) for name in trained),
        "loss": second.message_hub.get_scalar("train/loss").current(),
        "validated": any(name.startswith("val/") for name in second.message_hub.log_scalars),
        "scores": found.scores.tolist(),
    }


def register_first_batch_sampler():
    from mmengine.dataset import DefaultSampler
    from mmengine.registry import DATA_SAMPLERS

    @DATA_SAMPLERS.register_module(force=True)
    class FirstBatchSampler(DefaultSampler):
        def __iter__(self):
            return iter(range(len(self)))

        def __len__(self):
            return 2


@pytest.mark.parametrize("amp", [False, True], ids=["float32", "mixed"])
@pytest.mark.parametrize("kind", ["recommended", "r3det", "text"])
def test_a_step_a_validation_a_resume_and_a_prediction(
    simulated, aerial_data, text_data, tmp_path, kind, amp
):
    data = text_data if kind == "text" else aerial_data
    run = simulated(train_resume_and_predict, kind, data, tmp_path, amp)
    assert run["device"] == "cuda"
    assert run["wrapper"] == ("BFloat16OptimWrapper" if amp else "OptimWrapper")
    assert run["steps"] == {2}
    assert run["moved"] and run["validated"]
    assert math.isfinite(run["loss"])
    assert run["scores"] and all(0 < score <= 1 for score in run["scores"])


def step_with_anchors_left_on_the_host(data, folder):
    from unittest.mock import patch

    from gwd_ssc.plugin.oriented import heads

    make = heads.HeadGrid
    with patch.object(heads, "HeadGrid", lambda *given: make(*given[:2], torch.device("cpu"))):
        small_runner("recommended", data, folder).train()


def test_a_planted_device_bug_is_caught(simulated, aerial_data, tmp_path):
    """On the CPU this bug changes nothing."""
    with pytest.raises(RuntimeError, match="same device"):
        simulated(step_with_anchors_left_on_the_host, aerial_data, tmp_path)


def train_with_infinite_pixels(data, folder, at_steps, options, capability=(8, 0)):
    """An epoch of four steps. Gives the message that stopped it, or what it ended with."""
    from unittest.mock import patch

    from gwd_ssc.errors import UserError

    with patch("torch.cuda.get_device_capability", return_value=capability):
        runner = small_runner("recommended", data, folder, {"val_split": None, **options})
    images = {}

    def spoil(module, given, batch):
        images[runner.iter + 1] = [sample.img_path for sample in batch["data_samples"]]
        if runner.iter + 1 in at_steps:
            batch["inputs"].fill_(math.inf)

    runner.model.data_preprocessor.register_forward_hook(spoil)
    try:
        runner.train()
    except UserError as error:
        return {"message": str(error), "images": images}
    return {
        "finite": all(value.isfinite().all() for value in runner.model.state_dict().values()),
        "steps": {state["step"].item() for state in runner.optim_wrapper.optimizer.state.values()},
        "curves": json.dumps(torch.load(folder / "epoch_1.pth")["losses"], allow_nan=False),
    }


EVERY_THIRD_STEP = {"default_hooks.checkpoint": dict(by_epoch=False, interval=3)}


@pytest.mark.parametrize(
    ("options", "last_step"), [({}, 4), (EVERY_THIRD_STEP, 3)], ids=["by epoch", "by step"]
)
def test_a_loss_read_later_still_stops_the_run_before_a_checkpoint(
    simulated, aerial_data, tmp_path, options, last_step
):
    run = simulated(train_with_infinite_pixels, aerial_data, tmp_path, {2}, options)
    assert f"non-finite at iteration 2, on {', '.join(run['images'][2])}." in run["message"]
    assert max(run["images"]) == last_step
    assert not [*tmp_path.glob("*.pth"), *tmp_path.glob("*.safetensors")]


def test_an_old_card_trains_in_float16_and_skips_one_overflow_alone(
    simulated, aerial_data, tmp_path
):
    run = simulated(train_with_infinite_pixels, aerial_data, tmp_path, {2}, {"amp": "auto"}, (7, 5))
    assert run["steps"] == {3}
    assert run["finite"]
    assert [point["step"] for point in json.loads(run["curves"])] == [1, 3, 4]


def test_overflows_in_a_row_stop_the_run(simulated, aerial_data, tmp_path):
    spoilt = {2, 3, 4}
    run = simulated(
        train_with_infinite_pixels, aerial_data, tmp_path, spoilt, {"amp": True}, (7, 5)
    )
    assert f"non-finite at iteration 4, on {', '.join(run['images'][4])}." in run["message"]
    assert not list(tmp_path.glob("*.pth"))
