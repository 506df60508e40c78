"""The training step of both detectors, with the whole batch at once."""

from collections.abc import Callable
from typing import Any

from mmdet.models import BaseDetector, DetDataPreprocessor
from mmdet.models.utils import unpack_gt_instances
from mmdet.structures import SampleList
from torch import Tensor

from gwd_ssc.plugin.oriented.compiling import compile_loss
from gwd_ssc.plugin.oriented.heads import BatchHead
from gwd_ssc.plugin.oriented.matching import Matcher
from gwd_ssc.plugin.oriented.truth import gather_truth
from gwd_ssc.plugin.uploading import BatchPreprocessor


class BatchTraining(BaseDetector):
    """For RetinaNet and R3Det. With a head of another package, the stock step runs instead."""

    _compiled_loss: Callable[[Tensor, Matcher], dict[str, Tensor]] | None = None

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.takes_whole_batches = all(isinstance(head, BatchHead) for head in self.stages)
        if self.takes_whole_batches and type(self.data_preprocessor) is DetDataPreprocessor:
            # The same settings and buffers, so configs and model files go on naming the stock one.
            self.data_preprocessor.__class__ = BatchPreprocessor

    @property
    def stages(self) -> list[BatchHead]:
        if hasattr(self, "bbox_head_init"):
            return [self.bbox_head_init, *self.bbox_head_refine]
        return [self.bbox_head]

    def compile_step(self, **options: Any) -> None:
        """Compile the network and its losses as one graph. `options` are `torch.compile`'s."""
        self._compiled_loss = compile_loss(self.batch_loss, **options)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        if not self.takes_whole_batches:
            return super().loss(batch_inputs, batch_data_samples)
        objects, ignored, metas = unpack_gt_instances(batch_data_samples)
        matcher = Matcher(self.stages, gather_truth(objects, ignored, metas, batch_inputs.device))
        return (self._compiled_loss or self.batch_loss)(batch_inputs, matcher)

    def batch_loss(self, images: Tensor, matcher: Matcher) -> dict[str, Tensor]:
        """The losses, under the stock detectors' names."""
        features = self.extract_feat(images)
        first, *refinements = self.stages
        outputs = first.by_anchor(*first(features))
        losses = first.losses(outputs, matcher.targets(0, outputs))
        if not hasattr(self, "bbox_head_init"):
            return losses

        losses = {f"{name}_init": value for name, value in losses.items()}
        cells = [height * width for height, width in outputs.sizes]
        for number, head in enumerate(refinements):
            rois = matcher.best_boxes(number, outputs)
            refined = head.feature_refine(features, [image.split(cells) for image in rois])
            scores, deltas = head(refined)
            outputs = head.by_anchor(scores, deltas, rois)
            weight = self.train_cfg.stage_loss_weights[number]
            for name, value in head.losses(outputs, matcher.targets(number + 1, outputs)).items():
                losses[f"{name}_refine_{number}"] = weight * value
        return losses
