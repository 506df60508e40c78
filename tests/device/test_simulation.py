"""The simulated GPU counts and refuses what a real one would wait for and refuse."""

import pytest
import torch
from simulation import counting


def totals(statement):
    names = {"torch": torch, "host": torch.arange(4.0), "x": torch.arange(4.0).cuda()}
    names.update(mask=names["x"] > 1, rows=torch.tensor([0, 2], device="cuda"))
    with counting() as counts:
        exec(statement, names)
    return counts.waits.total(), counts.blocking_uploads.total(), counts.pinned_uploads.total()


@pytest.mark.parametrize(
    ("statement", "waits", "blocking", "pinned"),
    [
        ("(x * 2)[rows].sum() + host[0]", 0, 0, 0),
        ("x[mask] = 0", 0, 0, 0),
        ("x.sum().item()", 1, 0, 0),
        ("bool(mask.any())", 1, 0, 0),
        ("x.tolist()", 1, 0, 0),
        ("x[mask]", 1, 0, 0),
        ("mask.nonzero()", 1, 0, 0),
        ("x.unique()", 1, 0, 0),
        ("rows.repeat_interleave(rows)", 1, 0, 0),
        ("rows.repeat_interleave(rows, output_size=2)", 0, 0, 0),
        ("x.new_tensor([1, 2])", 0, 1, 0),
        ("x[[0, 1]]", 0, 1, 0),
        ("x[rows] = host[0]", 0, 1, 0),
        ("host.cuda(non_blocking=True)", 0, 1, 0),
        ("host.pin_memory().cuda()", 0, 1, 0),
        ("host.pin_memory()[1:].cuda(non_blocking=True)", 0, 0, 1),
        ("x.copy_(torch.zeros(4, pin_memory=True), non_blocking=True)", 0, 0, 1),
    ],
)
def test_stalls_are_counted(simulated, statement, waits, blocking, pinned):
    assert simulated(totals, statement) == (waits, blocking, pinned)


@pytest.mark.parametrize("statement", ["x + host", "host[rows]", "torch.cat([x, host])"])
def test_mixing_devices_raises(simulated, statement):
    with pytest.raises(RuntimeError, match="same device"):
        simulated(totals, statement)


def gradients(device):
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU(inplace=True)
    network = torch.nn.Sequential(*layers).to(device)
    features = network(torch.randn(2, 3, 8, 8).to(device))
    (features.square().mean() + features.amax()).backward()
    return torch.cat([one.grad.flatten() for one in network.parameters()]).tolist()


def test_gradients_are_those_of_torchs_own_engine(simulated):
    assert simulated(gradients, "cuda") == pytest.approx(gradients("cpu"), abs=1e-5)
