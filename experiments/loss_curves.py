"""Plot each loss beside the true IoU, in the cases of the GWD paper's Figs. 3 and 4.

python experiments/loss_curves.py [docs/images/loss_curves.png]
"""

import sys

import matplotlib.pyplot as plt
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from gwd_ssc.ops import gwd_loss, square_angle_loss
from gwd_ssc.ops.rotated_iou import paired_rotated_iou

STEPS = 361
STYLES = {"1 − IoU": {"color": "0.75", "linewidth": 5}, "+ square_weight=0.5": {"linestyle": "--"}}


def boxes(x: Tensor | float, w: Tensor | float, h: Tensor | float, angle: Tensor | float) -> Tensor:
    """Centred on the x axis, with the angle in degrees."""
    columns = x, 0, w, h, angle * torch.pi / 180
    return torch.stack([torch.zeros(STEPS) + column for column in columns], dim=1)


def cases() -> dict[tuple[str, str], tuple[Tensor, Tensor, Tensor]]:
    """(title, axis): the values along it, the predictions and the labels."""
    unit = torch.linspace(0, 1, STEPS)
    turn, shift, aspect, near = 90 * unit, 70 * unit, 1 + 9 * unit, 70 + 40 * unit
    bar, sides, past = boxes(0, 70, 10, 0), (30 * aspect.sqrt(), 30 / aspect.sqrt()), near >= 90
    behind, swapped = boxes(0, 70, 10, near - 5), (70 - 60 * past, 10 + 60 * past)
    edge = "the label's angle; the box is 5° behind"
    return {
        ("Fig. 3a: 70 × 10, turned", "angle error"): (turn, boxes(0, 70, 10, turn), bar),
        ("Fig. 3b: 30° off", "aspect ratio"): (aspect, boxes(0, *sides, 30), boxes(0, *sides, 0)),
        ("Fig. 3c: 70 × 10, moved", "shift"): (shift, boxes(shift, 70, 10, 0), bar),
        ("Fig. 4: long-edge boundary", edge): (near, behind, boxes(0, 70, 10, near - 180 * past)),
        ("Fig. 4: OpenCV boundary", edge): (near, behind, boxes(0, *swapped, near - 90 * past)),
        ("Fig. 4: 45 × 44", "angle error"): (turn, boxes(0, 45, 44, turn), boxes(0, 45, 44, 0)),
    }


def losses(pred: Tensor, label: Tensor) -> dict[str, Tensor]:
    shift, turn = (pred - label)[:, :2] / label[:, 2:4], (pred - label)[:, 4:]
    deltas = torch.cat([shift, (pred / label)[:, 2:4].log(), turn], dim=1)
    missed, normalised = 1 - paired_rotated_iou(pred, label), gwd_loss(pred, label, "log", 0, True)
    return {
        "1 − IoU": missed,
        "Smooth L1": smooth_l1_loss(deltas, 0 * deltas, reduction="none", beta=1 / 9).sum(dim=1),
        "GWD, Eq. 6 − ½": gwd_loss(pred, label) - 0.5,
        "GWD, normalised": normalised,
        "+ iou_weight=1": normalised + missed,
        "+ square_weight=0.5": normalised + 0.5 * square_angle_loss(pred, label),
    }


def main(path: str = "docs/images/loss_curves.png") -> None:
    figure, grid = plt.subplots(2, 3, figsize=(11, 6), layout="constrained")
    for axes, ((title, label), (values, *pair)) in zip(grid.flat, cases().items(), strict=True):
        for name, loss in losses(*pair).items():
            axes.plot(values, loss, label=name, **STYLES.get(name, {}))
        axes.set(title=title, xlabel=label, ylim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    main(*sys.argv[1:])
