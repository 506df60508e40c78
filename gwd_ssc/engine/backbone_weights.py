"""ImageNet weights for a backbone."""

import re
from pathlib import Path

from mmengine.registry import WEIGHT_INITIALIZERS
from torch import Tensor, nn

from gwd_ssc.engine.checkpoints import read_checkpoint
from gwd_ssc.engine.weights import mismatch_text, missing_weights
from gwd_ssc.errors import UserError
from gwd_ssc.plugin.timm_backbone import TimmBackbone


@WEIGHT_INITIALIZERS.register_module()
class PretrainedBackbone:
    """An `init_cfg` that loads ImageNet weights, and refuses those of another network.

    A ResNet takes torchvision's names, and a `TimmBackbone` takes timm's.

    Args:
        checkpoint: a Hugging Face model such as 'timm/resnet50.tv_in1k', or a local
            .safetensors or .pth file.
    """

    def __init__(self, checkpoint: str) -> None:
        self.checkpoint = checkpoint

    def __call__(self, module: nn.Module) -> None:
        weights = read_checkpoint(self._path())["state_dict"]
        if isinstance(module, TimmBackbone):
            self._load_into_timm(module, weights)
            return
        weights = {re.sub(r"^backbone\.", "", name): value for name, value in weights.items()}
        # ImageNet networks have no deformable offsets; those stay at zero.
        missing = [name for name in missing_weights(module, weights) if ".conv_offset." not in name]
        extra = [name for name in weights.keys() - module.state_dict() if name.startswith("layer")]
        stages = {name.partition(".")[0] for name in module.state_dict()}
        wrong = missing + sorted(name for name in extra if name.partition(".")[0] in stages)
        if wrong:
            raise UserError(f"{self.checkpoint} is not this backbone's: {mismatch_text(wrong)}")
        module.load_state_dict(weights, strict=False)

    def _load_into_timm(self, module: TimmBackbone, weights: dict[str, Tensor]) -> None:
        # timm would leave whatever is missing at random.
        if missing := missing_weights(module.classifier(), weights):
            raise UserError(f"{self.checkpoint} is not this backbone's: {mismatch_text(missing)}")
        module.load_classifier_weights(weights)

    def _path(self) -> Path:
        path = Path(self.checkpoint).expanduser()
        if path.exists() or path.suffix in (".safetensors", ".pth", ".pt", ".bin"):
            return path
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.checkpoint, "model.safetensors"))
        except Exception as error:  # A broken connection raises the HTTP client's own errors.
            raise UserError(
                f"cannot fetch {self.checkpoint} from Hugging Face ({type(error).__name__}); "
                "set model.backbone.init_cfg.checkpoint to another model or to a local file"
            ) from None
