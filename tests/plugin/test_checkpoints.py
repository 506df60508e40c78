import json
import zipfile

import pytest
import safetensors.torch
import torch
import torchvision
from mmdet.models import ResNet
from mmengine.logging import HistoryBuffer

from gwd_ssc.engine.checkpoints import classes_of, read_checkpoint
from gwd_ssc.errors import UserError


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("zipped", [True, False])
def test_an_mmengine_checkpoint_opens_and_runs_no_code(tmp_path, zipped):
    meta = dict(config="1 / 0", dataset_meta=dict(classes=("a",)), trap=Trap(tmp_path / "sprung"))
    content = dict(state_dict={"module.w": torch.ones(2)}, meta=meta, log=HistoryBuffer([1], [1]))
    torch.save(content, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    checkpoint = read_checkpoint(tmp_path / "a.pth")
    assert checkpoint["state_dict"]["w"].tolist() == [1, 1]
    assert classes_of(checkpoint) == ("a",)
    assert "config" not in checkpoint["meta"]
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("content", [b"", b"plain text", b"PK\x03\x04cut short"])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}: damaged"):
        read_checkpoint(tmp_path / name)


def test_a_later_format_version_is_refused(tmp_path):
    about = json.dumps(dict(format_version=4, classes=["ship"]))
    path = tmp_path / "m.safetensors"
    safetensors.torch.save_file({"w": torch.ones(1)}, path, dict(gwd_ssc=about))
    with pytest.raises(UserError, match="format version 4"):
        read_checkpoint(path)


def test_a_torchscript_archive_never_reaches_torch_load(tmp_path, monkeypatch):
    """Older releases of torch would hand it to `torch.jit.load`, which runs its code."""
    torch.save({"w": torch.ones(1)}, tmp_path / "a.pth")
    with zipfile.ZipFile(tmp_path / "a.pth", "a") as archive:
        archive.writestr("a/constants.pkl", b"")
    monkeypatch.setattr(torch, "load", lambda *args, **options: pytest.fail("it was loaded"))
    with pytest.raises(UserError, match="TorchScript"):
        read_checkpoint(tmp_path / "a.pth")


def test_a_broken_download_is_named(monkeypatch):
    class ConnectionBroke(Exception):
        """Like the HTTP client's own errors, not an OSError."""

    def download(*key):
        raise ConnectionBroke

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(UserError, match=r"cannot fetch timm/resnet18\.tv_in1k"):
        backbone(18, "timm/resnet18.tv_in1k")


def backbone(depth, source):
    network = ResNet(depth, init_cfg=dict(type="PretrainedBackbone", checkpoint=str(source)))
    network.init_weights()
    return network


@pytest.mark.parametrize("source", ["file.pth", "file.safetensors", "hub"])
def test_backbones_load_torchvision_weights(tmp_path, monkeypatch, source):
    weights = torchvision.models.resnet18().state_dict()
    path = tmp_path / source.replace("hub", "cached.safetensors")
    (torch.save if path.suffix == ".pth" else safetensors.torch.save_file)(weights, path)
    files = {("timm/resnet18.tv_in1k", "model.safetensors"): path}
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *key: files[key])
    loaded = backbone(18, "timm/resnet18.tv_in1k" if source == "hub" else path).state_dict()
    assert all(torch.equal(value, weights[name]) for name, value in loaded.items())


@pytest.mark.parametrize(("saved", "wanted"), [(18, 34), (34, 18)])
def test_another_network_s_weights_are_refused(tmp_path, saved, wanted):
    torch.save(ResNet(saved).state_dict(), tmp_path / "other.pth")
    with pytest.raises(UserError, match="not this backbone's"):
        backbone(wanted, tmp_path / "other.pth")
