"""What an oriented step asks of the simulated GPU, and that it computes what the CPU does."""

import copy

import pytest
import torch
from simulation.detectors import small_runner
from simulation.steps import count_steps

# One for each stage that assigns by IoU.
WAITS = {"recommended": 0, "retinanet": 1, "r3det": 2}


def count_second_step(kind, data, folder, batch_size):
    options = {"train_dataloader.batch_size": batch_size, "repeats": 3, "amp": True}
    return count_steps(small_runner(kind, data, folder, options), 2)[-1]


@pytest.mark.parametrize("kind", WAITS)
def test_a_larger_batch_costs_no_more_waits_and_few_more_launches(
    simulated, aerial_data, tmp_path, kind
):
    small, large = (
        simulated(count_second_step, kind, aerial_data, tmp_path / str(size), size)
        for size in (2, 8)
    )
    for counts in small, large:
        assert counts.waits.total() == WAITS[kind], counts.waits
        assert not counts.blocking_uploads
        assert counts.pinned_uploads.total() == 2
    assert large.launches.total() <= 1.15 * small.launches.total()


def waits_and_logged_losses(data, folder):
    options = {"default_hooks.logger.interval": 3, "repeats": 2}
    runner = small_runner("recommended", data, folder, options)
    waits = [counts.waits.total() for counts in count_steps(runner, 4)]
    return waits, len(runner.message_hub.get_scalar("train/loss").data[0])


def test_only_the_first_step_and_one_that_logs_wait_for_the_losses(
    simulated, aerial_data, tmp_path
):
    waits, logged = simulated(waits_and_logged_losses, aerial_data, tmp_path)
    assert waits[1:] == [0, 1, 0]
    assert logged == 3


def uneven_batch(counts):
    """Images of three sizes, with these numbers of objects and with 0, 1 and 2 ignored regions."""
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData
    from mmrotate.structures import RotatedBoxes

    def instances(count):
        boxes = torch.rand(count, 5) * torch.tensor([90, 60, 50, 30, 3]) + 3
        return InstanceData(bboxes=RotatedBoxes(boxes), labels=torch.arange(count) % 3)

    torch.manual_seed(0)
    shapes = (96, 128), (90, 70), (50, 128)
    samples = [
        DetDataSample(gt_instances=instances(count), ignored_instances=instances(regions))
        for regions, count in enumerate(counts)
    ]
    images = [torch.randint(256, (3, *shape), dtype=torch.uint8) for shape in shapes]
    return {"inputs": images, "data_samples": samples}


def outcomes_on_both_devices(kind, data, folder):
    from simulation import counting

    on_device = small_runner(kind, data, folder).model
    on_host = copy.deepcopy(on_device).cpu()
    outcomes, stalls = [], []
    for counts in (9, 0, 4), (0, 0, 0):
        for model in on_device, on_host:
            model.zero_grad()
            with counting() as counted:
                batch = model.data_preprocessor(uneven_batch(counts), training=True)
                total, losses = model.parse_losses(model(**batch, mode="loss"))
                total.backward()
            gradients = [one.grad.cpu() for one in model.parameters() if one.requires_grad]
            outcomes.append([*(loss.detach().cpu() for loss in losses.values()), *gradients])
            stalls.append(counted.waits.total() + counted.blocking_uploads.total())
    as_arrays = [[tensor.numpy() for tensor in outcome] for outcome in outcomes]
    return as_arrays[::2], as_arrays[1::2], stalls[::2]


@pytest.mark.parametrize("kind", WAITS)
def test_the_device_gives_the_losses_and_gradients_of_the_cpu(
    simulated, aerial_data, tmp_path, kind
):
    """The CPU skips the rows that a GPU works on with no weight."""
    on_device, on_host, stalls = simulated(outcomes_on_both_devices, kind, aerial_data, tmp_path)
    torch.testing.assert_close(on_device, on_host, rtol=1e-3, atol=1e-4)
    assert stalls == [WAITS[kind]] * 2


def launches_of_an_optimiser_step(data, folder, options):
    counts = count_steps(small_runner("recommended", data, folder, options), 2)[-1]
    return sum(count for site, count in counts.launches.items() if "adam" in site)


def test_equal_optimiser_groups_share_their_launches(simulated, aerial_data, tmp_path):
    slower_backbone = dict(custom_keys=dict(backbone=dict(lr_mult=0.5)))
    options = {"optim_wrapper.paramwise_cfg": slower_backbone}
    assert simulated(launches_of_an_optimiser_step, aerial_data, tmp_path, options) == 2
