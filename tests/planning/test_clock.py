"""The time budget, on a clock that only the test moves."""

import time
from types import SimpleNamespace

import pytest
import torch
from mmengine.optim import CosineAnnealingLR, OptimWrapper

from gwd_ssc.engine.time_budget import TimeBudgetHook

STEPS = 10


class Loop:
    def __init__(self, epochs):
        self.dataloader, self.val_interval, self.iter = range(STEPS), 8, 0
        self.dynamic_intervals = [8]
        self._max_epochs, self._max_iters = epochs, epochs * STEPS

    max_iters = property(lambda self: self._max_iters)


class Runner(SimpleNamespace):
    max_epochs = property(lambda self: self.train_loop._max_epochs)


def run(monkeypatch, epoch_seconds, validation_seconds, start_seconds):
    """Ten minutes, planned as 40 epochs. Gives the seconds taken, and the rate of each step."""
    now = [start_seconds]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    schedule = CosineAnnealingLR(optimizer, eta_min_ratio=0.01, by_epoch=False, end=40 * STEPS)
    runner = Runner(
        started=0,
        cfg={},
        epoch=0,
        model=model,
        train_loop=Loop(40),
        val_loop=True,
        optim_wrapper=OptimWrapper(optimizer),
        param_schedulers=[schedule],
        message_hub=SimpleNamespace(update_info_dict=dict),
    )
    hook, rates = TimeBudgetHook(minutes=10), []
    hook.before_train(runner)
    while runner.epoch < runner.max_epochs:
        hook.before_train_epoch(runner)
        for _ in range(STEPS):
            rates.append(optimizer.param_groups[0]["lr"])
            optimizer.step()
            schedule.step()
        now[0] += epoch_seconds(runner.epoch)
        hook.after_train_epoch(runner)
        runner.epoch += 1
        if (
            runner.epoch % runner.train_loop.dynamic_intervals[0] == 0
            or runner.epoch == runner.max_epochs
        ):
            hook.before_val(runner)
            now[0] += validation_seconds
            hook.after_val(runner)
    return now[0], rates


@pytest.mark.parametrize(
    "epoch_seconds",
    [lambda _: 4, lambda _: 14, lambda _: 35, lambda epoch: 10 if epoch < 20 else 25],
    ids=["fast", "as planned", "slow", "slowing"],
)
@pytest.mark.parametrize(("validation", "start"), [(2, 5), (25, 90)], ids=["light", "heavy"])
def test_a_run_ends_on_time_and_at_the_floor_of_its_schedule(
    monkeypatch, epoch_seconds, validation, start
):
    seconds, rates = run(monkeypatch, epoch_seconds, validation, start)
    assert seconds == pytest.approx(600, rel=0.05)
    assert rates == sorted(rates, reverse=True)
    assert rates[len(rates) // 4] > 0.5 and rates[-1] < 0.012


def test_validation_does_not_take_over_when_epochs_are_far_shorter_than_planned(monkeypatch):
    _, rates = run(monkeypatch, lambda _: 1, validation_seconds=12, start_seconds=0)
    assert len(rates) / STEPS > 0.8 * 600
