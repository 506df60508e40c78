"""The training step of the text detector."""

from mmdet.models import MaskRCNN


class TextTraining(MaskRCNN):
    """`MaskRCNN`, with the same weights and losses."""
