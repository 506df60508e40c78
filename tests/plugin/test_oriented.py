import math

import pytest
import torch
from mmengine.registry import MODELS
from mmrotate.models.losses import GDLoss
from mmrotate.structures import RotatedBoxes

from gwd_ssc.engine.building import build_runner
from gwd_ssc.ops import gwd_loss, rotated_iou
from gwd_ssc.plugin.oriented import FeatureRefinement, GWDLoss, RotatedAnchorGenerator


def test_loss_selects_weights_and_reduces(random_boxes):
    pred, target = random_boxes(6, 0), random_boxes(6, 1)
    weight = torch.tensor([1, 0, 0.5, 0, 1, 0])
    expected = 3 * gwd_loss(pred, target) * weight
    pred[1], target[weight == 0] = math.nan, 0
    loss, wide = GWDLoss(loss_weight=3), weight[:, None].expand(6, 5)
    torch.testing.assert_close(loss(pred, target, wide, reduction_override="none"), expected)
    torch.testing.assert_close(loss(pred, target, wide, avg_factor=4), expected.sum() / 4)
    torch.testing.assert_close(loss(pred, target, weight), expected.mean())


@pytest.mark.parametrize("count", [0, 4])
def test_no_positives_give_a_zero_in_the_graph(random_boxes, count):
    pred = random_boxes(count, 0).requires_grad_()
    loss = GWDLoss()(pred, torch.zeros(count, 5), torch.zeros(count, 5))
    loss.backward()
    assert loss.item() == 0
    assert torch.equal(pred.grad, torch.zeros(count, 5))


def test_the_normalised_form_is_mmrotates(random_boxes):
    pred, target = random_boxes(50, 0).double(), random_boxes(50, 1).double()
    theirs = GDLoss("gwd", fun="log1p", tau=0.0)(pred, target, reduction_override="none")
    ours = GWDLoss("log", None, normalize=True, reduction="none")(pred, target)
    torch.testing.assert_close(ours, theirs)


def test_refinement_reads_the_box_centre():
    module = FeatureRefinement(feat_channels=1, strides=[8])
    for parameter in module.parameters():
        torch.nn.init.zeros_(parameter)
    torch.nn.init.ones_(module.conv_1_1.weight)
    features = torch.zeros(1, 1, 4, 4)
    features[0, 0, 1, 3] = 1
    boxes = torch.tensor([24.0, 8, 5, 5, 0]).repeat(16, 1)
    torch.testing.assert_close(module([features], [[boxes]])[0], 2 * features + 1)


def test_stock_refinement_reads_the_transposed_position():
    from mmcv.ops import rotated_feature_align

    from gwd_ssc.errors import UserError

    features = torch.zeros(1, 1, 4, 4)
    features[0, 0, 3, 1] = 1
    try:
        read = rotated_feature_align(
            features, torch.tensor([24.0, 8, 5, 5, 0]).repeat(16, 1), 1 / 8
        )
    except UserError:
        pytest.skip("needs a compiled mmcv")
    torch.testing.assert_close(read, features + 1)


def test_rotated_anchors_turn_each_upright_one():
    generator = RotatedAnchorGenerator(
        angles=[0, 30], angle_version="oc", strides=[8], scales=[4], ratios=[1, 0.25]
    )
    (anchors,) = generator.grid_priors([(1, 2)], device="cpu")
    shapes = [(w, h, t) for w, h in ((32, 32), (64, 16)) for t in (0, math.pi / 6)]
    expected = torch.tensor([(x, 0, *shape) for x in (0, 8) for shape in shapes])
    assert generator.num_base_priors == [4]
    assert rotated_iou(anchors.tensor, expected).diagonal().min() > 0.9999


def test_stock_rescaling_turns_boxes_the_wrong_way():
    boxes = RotatedBoxes([[0, 0, 10, 1, math.pi / 4]])
    boxes.rescale_((2, 1))
    assert boxes.tensor[0, 4] == pytest.approx(math.atan(2))  # The truth is atan(1 / 2).


HEAD = "model.bbox_head"
VARIANTS = {
    "horizontal anchors": ("demo_aerial", {}),
    "eq 6": ("demo_aerial", {f"{HEAD}.loss_bbox": dict(_delete_=True, type="GWDLoss")}),
    "rotated anchors": (
        "demo_aerial",
        {
            f"{HEAD}.anchor_generator": dict(type="RotatedAnchorGenerator", angles=[0, 45]),
            "model.train_cfg.assigner.horizontal": False,
        },
    ),
    "nothing of ours but the loss": (
        "demo_aerial",
        {
            "model.type": "mmdet.RetinaNet",
            f"{HEAD}.type": "RotatedRetinaHead",
            "model.test_cfg.nms.type": "nms_rotated",
            "model.train_cfg.assigner": dict(
                _delete_=True,
                type="mmdet.MaxIoUAssigner",
                pos_iou_thr=0.5,
                neg_iou_thr=0.4,
                iou_calculator=dict(type="RBboxOverlaps2D"),
            ),
        },
    ),
    "r3det in mixed precision": (
        "r3det_r18_custom",
        {"model.backbone.init_cfg": None, "model.backbone.frozen_stages": -1, "amp": True},
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_heads_learn_one_batch_and_find_its_objects(configured, aerial_data, variant):
    name, overrides = VARIANTS[variant]
    settings = {"train_dataloader.batch_size": 1, "optim_wrapper.optimizer.lr": 2e-3, **overrides}
    cfg = configured(name, data_root=str(aerial_data), image_scale=(160, 160), **settings)
    if "r3det" in name:
        cfg.merge_from_dict(
            {"model.backbone.base_channels": 16, "model.neck.in_channels": [32, 64, 128]}
        )
    runner = build_runner(cfg)
    model, wrapper = runner.model, runner.build_optim_wrapper(runner.optim_wrapper)
    model.init_weights()
    batch = next(iter(runner.train_dataloader))
    losses = [model.train_step(batch, wrapper)["loss"].item() for _ in range(60)]
    assert all(map(math.isfinite, losses))
    assert losses[-1] < 0.7 * losses[0]

    sample = batch["data_samples"][0]
    sample.set_metainfo(dict(scale_factor=(0.5, 0.5)))
    with torch.no_grad():
        found = model.test_step(batch)[0].pred_instances.cpu()
    truth = sample.gt_instances.bboxes.tensor.cpu() * torch.tensor([2, 2, 2, 2, 1])
    boxes = getattr(found.bboxes, "tensor", found.bboxes)
    assert (rotated_iou(truth, boxes).amax(dim=1) > 0.5).float().mean() >= 0.5


def test_forgetting_reg_decoded_bbox_is_named(configured, aerial_data):
    cfg = configured(
        "demo_aerial", data_root=str(aerial_data), **{f"{HEAD}.reg_decoded_bbox": False}
    )
    with pytest.raises(ValueError, match="reg_decoded_bbox=True"):
        build_runner(cfg).train()


def test_nms_is_by_class_and_capped(configured):
    cfg = configured("demo_aerial", **{f"{HEAD}.num_classes": 2, "model.test_cfg.max_per_img": 7})
    model = MODELS.build(cfg.model).eval()
    from mmdet.structures import DetDataSample

    sample = DetDataSample(metainfo=dict(img_shape=(96, 96), scale_factor=(1, 1)))
    with torch.no_grad():
        found = model.predict(torch.randn(1, 3, 96, 96), [sample])[0].pred_instances
    rivals = (found.labels[:, None] == found.labels) & ~torch.eye(7, dtype=torch.bool)
    assert len(found) == 7
    assert rotated_iou(found.bboxes, found.bboxes)[rivals].max() <= 0.1


def test_the_loss_adds_its_iou_and_square_terms():
    target = torch.tensor([[0.0, 0, 20, 20, 0]])
    pred = torch.tensor([[0.0, 0, 20, 20, torch.pi / 4]])
    loss = GWDLoss("log", None, loss_weight=2, iou_weight=3, square_weight=5)
    # GWD is 0, and a square has an IoU of 1 / √2 with itself turned by 45°.
    assert loss(pred, target).item() == pytest.approx(2 * (3 * (1 - 0.5**0.5) + 5))
