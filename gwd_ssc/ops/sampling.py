"""Drawing each image's positive and negative examples, for a whole batch at once."""

from typing import NamedTuple

import torch
from torch import Tensor


class Drawn(NamedTuple):
    """(B, K) each. A place that is neither positive nor negative is padding."""

    indices: Tensor
    positive: Tensor
    negative: Tensor


def draw_examples(
    positive: Tensor,
    negative: Tensor,
    count: int,
    positive_share: float,
    negatives_per_positive: float = -1,
    spare: Tensor | None = None,
) -> Drawn:
    """Up to `count` of each image's candidates at random, from (B, N) masks.

    Args:
        positive_share: the most of `count` that may be positive. Negatives fill the rest.
        negatives_per_positive: a further limit on them, unless it is negative.
        spare: candidates that become positive only to make up a shortage. None is `negative`.
    """
    lots = torch.rand(positive.shape, device=positive.device)
    eligible = positive if spare is None else positive | spare
    priority = lots + 2 * positive + 2 * eligible
    quota = min(int(count * positive_share), lots.shape[1])
    positives = priority.topk(quota, dim=1, sorted=False).indices
    is_positive = eligible.gather(1, positives)

    taken = is_positive.sum(dim=1, keepdim=True)
    room = count - taken
    if negatives_per_positive >= 0:
        room = room.minimum((negatives_per_positive * taken.clamp(min=1)).long())
    negatives = (lots + 2 * negative).topk(min(count, lots.shape[1]), dim=1).indices
    places = torch.arange(negatives.shape[1], device=lots.device)
    is_negative = negative.gather(1, negatives) & (places < room)
    return Drawn(
        torch.cat([positives, negatives], dim=1),
        torch.cat([is_positive, torch.zeros_like(is_negative)], dim=1),
        torch.cat([torch.zeros_like(is_positive), is_negative], dim=1),
    )
