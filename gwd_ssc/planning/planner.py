"""The whole plan: a task's own rules, and then those for the batch and the run's length."""

import math

import numpy as np

from gwd_ssc.data.records import Split
from gwd_ssc.errors import UserError
from gwd_ssc.inference.description import ORIENTED, TEXT
from gwd_ssc.planning.facts import DataFacts, measure_data, task_of
from gwd_ssc.planning.oriented import plan_oriented
from gwd_ssc.planning.plan import Machine, Plan, Request, Workload
from gwd_ssc.planning.text import plan_text

# Seconds to train on a megapixel at a speed of 1. Predicting takes a quarter of that.
_COSTS = {
    ORIENTED: {"small": 0.85, "medium": 3.3, "large": 20.0},
    TEXT: {"small": 1.4, "medium": 4.4, "large": 28.0},
}
_PREDICTING = 0.25
# However fast a GPU is, the host takes this long over a step, and over an image that it tests.
_HOST_SECONDS = {ORIENTED: 0.02, TEXT: 0.03}
_UNMEASURED_CPU, _UNMEASURED_GPU = 2.0, 300.0
_CPU_BATCH_PIXELS, _GPU_BATCH_PIXELS = 8 * 256**2, 8 * 640**2
_START_SECONDS = 10
_MOST_EPOCHS = 40
_VALIDATING = 0.08  # Of the run.
_MOST_VALIDATIONS, _FEWEST_VALIDATED = 5, 5
# In a shorter run, the RPN that mines would take more from training than its crops give.
_STEPS_TO_MINE = 4000


def default_size(task: str, machine: Machine, minutes: float | None) -> str:
    """A larger network is better only if it has the time to learn."""
    if minutes is None:
        return "large" if machine.has_gpu else "small"
    pixels = _GPU_BATCH_PIXELS if machine.has_gpu else _CPU_BATCH_PIXELS
    for size, enough_steps in ("large", 6000), ("medium", 3000):
        if 60 * minutes / _seconds(Request(task, size), machine, pixels) >= enough_steps:
            return size
    return "small"


def advice_for(split: Split) -> list[str]:
    """The plan for a training split, on a CPU that has not been measured and with no budget."""
    request = Request(task_of(split), "small")
    return make_plan(measure_data(split.records, split.classes), request, Machine()).lines()


def make_plan(facts: DataFacts, request: Request, machine: Machine, validated: int = 0) -> Plan:
    """`validated` is the number of validation images."""
    plan = Plan(request.given)
    rules = plan_oriented if request.task == ORIENTED else plan_text
    work = rules(plan, facts, machine)
    batch = _plan_batch(plan, work, machine)
    step_seconds = _seconds(request, machine, batch * work.sample_side**2)
    epochs = _plan_length(plan, request, work, batch * machine.ranks, step_seconds)

    training_seconds = plan.steps * step_seconds
    image_seconds = _seconds(request, machine, _PREDICTING * work.test_pixels) / machine.ranks
    allowed_images = _VALIDATING * training_seconds / image_seconds
    validating = _plan_validation(plan, epochs, validated, allowed_images) * image_seconds
    if request.task == TEXT:
        _plan_negatives(plan, epochs, allowed_images)
    if request.minutes:
        plan.seconds = 60 * request.minutes
    elif machine.speed:
        plan.seconds = _START_SECONDS + training_seconds + validating
    return plan


def _seconds(request: Request, machine: Machine, pixels: float) -> float:
    speed = machine.speed or (_UNMEASURED_GPU if machine.has_gpu else _UNMEASURED_CPU)
    seconds = _COSTS[request.task][request.size] * pixels / 1e6 / speed
    return max(seconds, _HOST_SECONDS[request.task])


def _plan_batch(plan: Plan, work: Workload, machine: Machine) -> int:
    pixels = _GPU_BATCH_PIXELS if machine.has_gpu else _CPU_BATCH_PIXELS
    batch = int(np.clip(round(pixels / work.sample_side**2), 4, 8))
    reason = "A step has about as many pixels on any data, and at least four samples."
    return plan.choose("train_dataloader.batch_size", batch, reason)


def _plan_length(
    plan: Plan, request: Request, work: Workload, batch: int, step_seconds: float
) -> int:
    """Gives the number of epochs. An epoch is a share of the run, unless the user counts them."""
    if "train_cfg.max_epochs" in plan.given:
        if request.minutes:
            raise UserError("minutes and train_cfg.max_epochs both set the length: give one")
        epochs = plan.given["train_cfg.max_epochs"]
        samples = plan.choose("epoch_size", None) or work.samples_a_pass
        plan.steps = epochs * math.ceil(samples / batch)
        return epochs
    if request.minutes:
        seconds = max((60 * request.minutes - _START_SECONDS) * (1 - _VALIDATING), 1)
        steps, epochs = seconds / step_seconds, int(np.clip(seconds / 4, 12, _MOST_EPOCHS))
        reason = "This should fill the time. The run corrects it by the clock as it goes."
    else:
        steps = work.samples_to_converge / batch
        epochs = int(np.clip(steps / 200, 5, _MOST_EPOCHS))
        reason = f"A dataset of this size needs about {work.samples_to_converge:,} samples."
    size = plan.choose("epoch_size", batch * math.ceil(steps / epochs)) or work.samples_a_pass
    steps_an_epoch = math.ceil(size / batch)
    epochs = plan.choose("train_cfg.max_epochs", math.ceil(steps / steps_an_epoch), reason)
    plan.steps = epochs * steps_an_epoch
    return epochs


def _plan_validation(plan: Plan, epochs: int, available: int, allowed_images: float) -> int:
    """Gives the number of images that all the validations see."""
    limit = max(_FEWEST_VALIDATED, round(allowed_images / 2))
    reason = "More validation images would take too much of the time." if limit < available else ""
    limit = plan.choose("val_limit", limit if reason else None, reason)
    images = max(1, min(available, limit or available))
    count = int(np.clip(allowed_images / images, 2, _MOST_VALIDATIONS))
    interval = plan.choose("train_cfg.val_interval", math.ceil(epochs / count))
    return math.ceil(epochs / interval) * images


def _plan_negatives(plan: Plan, epochs: int, allowed_images: float) -> None:
    is_long = plan.steps >= _STEPS_TO_MINE
    reason = "The run is long enough to mine the background that fools an early model."
    key = "train_dataloader.dataset.negatives_per_positive"
    mined = plan.choose(key, 0.25 if is_long else 0, reason if is_long else "")
    reason = "" if mined else "Random crops show the background. Mining pays only in a long run."
    plan.choose("train_dataloader.dataset.random_per_positive", 0 if mined else 0.25, reason)
    plan.choose("mining.epochs", max(1, epochs // 12))
    plan.choose("mining.max_images", max(_FEWEST_VALIDATED, round(allowed_images / 2)))
