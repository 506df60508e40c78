import pytest
import safetensors.torch
import torch

from gwd_ssc.engine.backbone_weights import PretrainedBackbone
from gwd_ssc.errors import UserError
from gwd_ssc.plugin.timm_backbone import TimmBackbone, fitting_backbone

timm = pytest.importorskip("timm")


@pytest.mark.parametrize(
    "name", ["test_convnext", "test_efficientnet", "test_vit", "swin_tiny_patch4_window7_224"]
)
def test_each_family_gives_a_map_at_each_stride(name):
    backbone = fitting_backbone(name, [4, 8, 32])
    shapes = [tuple(level.shape[1:]) for level in backbone(torch.zeros(1, 3, 96, 224))]
    assert shapes == list(zip(backbone.channels, (24, 12, 3), (56, 28, 7), strict=True))


def test_a_classifiers_weights_give_the_classifiers_own_features(tmp_path):
    classifier, path = timm.create_model("test_convnext").eval(), tmp_path / "model.safetensors"
    safetensors.torch.save_file(classifier.state_dict(), path)
    backbone, images = TimmBackbone("test_convnext", [32]).eval(), torch.randn(1, 3, 64, 64)
    PretrainedBackbone(str(path))(backbone)
    assert torch.allclose(backbone(images)[0], classifier.forward_features(images))
    with pytest.raises(UserError, match="is not this backbone's"):
        PretrainedBackbone(str(path))(TimmBackbone("test_resnet"))


@pytest.mark.parametrize("name", ["resnet19", "hf-hub:someone/model", "local-dir:/tmp"])
def test_only_timms_own_networks_can_be_named(name):
    with pytest.raises(UserError, match="timm has no network"):
        TimmBackbone(name)
