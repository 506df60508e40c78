"""The batched step against MMDetection's own, which goes image by image."""

import copy

import numpy as np
import pytest
import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import HorizontalBoxes
from mmdet.structures.mask import PolygonMasks
from mmengine.registry import MODELS
from mmengine.structures import InstanceData

from gwd_ssc.engine.config import resolve_references
from gwd_ssc.engine.planned_settings import settle_thresholds
from gwd_ssc.plugin.text.batch import gather_texts
from gwd_ssc.plugin.text.rpn_step import RPNStep

# Quotas that no image reaches, so that sampling has no choice.
TAKE_ALL = {
    "model.train_cfg.rpn.sampler.num": 100_000,
    "model.train_cfg.rcnn.sampler.num": 200,
    "model.train_cfg.rpn_proposal": dict(nms_pre=100, max_per_img=24),
}
NARROW_DEFORMABLE = {
    "backbone.base_channels": 8,
    "neck.in_channels": 256,
    "rpn_head.in_channels": 128,
    "roi_head.bbox_head.fc_out_channels": 32,
    "roi_head.mask_head.conv_out_channels": 16,
}
SIZES = [(128, 160), (90, 75), (128, 128)]


def bent_words(rng, count, shape):
    """Every other one is in two pieces."""
    texts = []
    for number in range(count):
        length, thickness = rng.uniform(20, shape[1] - 5), rng.uniform(10, 40)
        xs = np.linspace(0, length, rng.choice([2, 4, 7])) + rng.uniform(0, shape[1] - length)
        ys = rng.uniform(3, shape[0] - thickness - 3) + 3 * np.sin(xs / 20)
        top = np.column_stack([xs, ys])
        ring = np.vstack([top, (top + np.array([0, thickness]))[::-1]])
        texts.append([ring.ravel(), (ring[:3] + 1.5).ravel()][: 1 + number % 2])
    masks = PolygonMasks(texts, *shape)
    boxes = HorizontalBoxes(masks.get_bboxes("hbox").tensor.reshape(-1, 4).float())
    return InstanceData(bboxes=boxes, labels=torch.arange(count) % 2, masks=masks)


def make_batch(counted=(4, 2, 0), ignored=(1, 0, 2), seed=0):
    rng = np.random.default_rng(seed)
    images = [torch.from_numpy(rng.integers(0, 256, (3, *size), np.uint8)) for size in SIZES]
    samples = [
        DetDataSample(
            metainfo=dict(img_shape=size),
            gt_instances=bent_words(rng, one, size),
            ignored_instances=bent_words(rng, other, size),
        )
        for size, one, other in zip(SIZES, counted, ignored, strict=True)
    ]
    return dict(inputs=images, data_samples=samples)


@pytest.fixture
def build(configured):
    def model_of(name, kind=None, **options):
        given = {f"model.{key}": value for key, value in options.items()}
        classes = {f"model.roi_head.{head}.num_classes": 2 for head in ("bbox_head", "mask_head")}
        cfg = configured(name, **TAKE_ALL, **classes, **{"model.backbone.init_cfg": None})
        cfg.merge_from_dict(given)
        resolve_references(cfg)
        settle_thresholds(cfg)
        cfg.model.test_scales = None
        if kind:
            cfg.model.type = kind
            del cfg.model["test_scales"]
        if kind in ("RPN", "TextRPN"):
            del cfg.model["roi_head"]
        torch.manual_seed(0)
        return MODELS.build(cfg.model)

    return model_of


def step(model, batch):
    """The losses, and each weight's gradient."""
    data = model.data_preprocessor(copy.deepcopy(batch), training=True)
    total, losses = model.parse_losses(model(**data, mode="loss"))
    total.backward()
    gradients = {name: weight.grad for name, weight in model.named_parameters()}
    return {name: value.item() for name, value in losses.items()}, gradients


def assert_same_step(ours, stock, batch, device):
    stock.load_state_dict(ours.state_dict())
    losses, gradients = step(ours.to(device), batch)
    expected, expected_gradients = step(stock.to(device), batch)
    # A GPU's convolutions are in TF32.
    tolerance = 1e-4 if device == "cpu" else 1e-2
    assert losses == pytest.approx(expected, rel=tolerance)
    flat, expected_flat = (
        torch.cat([one.flatten() for one in given.values() if one is not None])
        for given in (gradients, expected_gradients)
    )
    assert (flat - expected_flat).norm() < 10 * tolerance * expected_flat.norm()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mask_rcnn_r18_recommended_custom", {}),
        ("mask_rcnn_r18_icdar2015_baseline", {}),
        ("mask_rcnn_r50_deform_ctw1500", NARROW_DEFORMABLE),
        ("demo_text", {"train_cfg.rpn.assigner.type": "SparseMaxIoUAssigner"}),
        (
            "demo_text",
            {"train_cfg.rpn.sampler": dict(type="RandomSampler", add_gt_as_proposals=False)},
        ),
        (
            "demo_text",
            {"train_cfg.rpn.assigner.part_iou": 0.5, "train_cfg.rpn.sampler.part_width": 0.1},
        ),
        ("demo_text", {"train_cfg.rpn.allowed_border": 4, "train_cfg.rpn.pos_weight": 3}),
        ("demo_text", {"train_cfg.rcnn.pos_weight": 2, "train_cfg.rcnn.mask_size": (28, 28)}),
        (
            "demo_text",
            {
                "train_cfg.rpn_proposal.min_bbox_size": 30,
                "roi_head.bbox_head.reg_class_agnostic": True,
            },
        ),
        (
            "demo_text",
            {
                "train_cfg.rcnn.sampler.add_gt_as_proposals": False,
                "train_cfg.rcnn.assigner.match_low_quality": True,
            },
        ),
    ],
)
def test_losses_and_gradients_equal_the_stock_detector_s(build, device, name, options):
    ours = build(name, **options)
    assert ours.takes_whole_batches
    assert_same_step(ours, build(name, "MaskRCNN", **options), make_batch(), device)


def test_the_mining_rpn_equals_the_stock_one(build, device):
    ours = build("demo_text", "TextRPN")
    assert ours.takes_whole_batches
    assert_same_step(ours, build("demo_text", "RPN"), make_batch(seed=1), device)


@pytest.mark.parametrize("change", ["sampler", "bitmaps"])
def test_what_the_batched_step_does_not_know_trains_as_stock(build, device, change):
    options = {
        "train_cfg.rpn.assigner.type": "SparseMaxIoUAssigner",
        "train_cfg.rpn.sampler": dict(type="RandomSampler", add_gt_as_proposals=False),
    }
    batch = make_batch()
    if change == "sampler":
        options["train_cfg.rcnn.sampler.type"] = "IoUBalancedNegSampler"
    else:
        for sample in batch["data_samples"]:
            sample.gt_instances.masks = sample.gt_instances.masks.to_bitmap()
    ours, stock = build("demo_text", **options), build("demo_text", "MaskRCNN", **options)
    assert ours.takes_whole_batches == (change == "bitmaps")
    assert_same_step(ours, stock, batch, device)


@pytest.mark.parametrize("case", ["no text", "only ignored text", "no proposal"])
@pytest.mark.parametrize(
    ("name", "own"),
    [("mask_rcnn_r18_recommended_custom", {}), ("mask_rcnn_r50_deform_ctw1500", NARROW_DEFORMABLE)],
)
def test_every_weight_has_a_gradient_whatever_a_rank_is_given(build, device, name, own, case):
    """Otherwise the other ranks would wait for it."""
    size = 1000 if case == "no proposal" else 0
    options = {"train_cfg.rpn_proposal.min_bbox_size": size, "backbone.frozen_stages": -1}
    model = build(name, **own, **options).to(device)
    batch = make_batch((0, 0, 0), (2, 2, 2) if case == "only ignored text" else (0, 0, 0))
    losses, gradients = step(model, batch)
    assert all(one is not None and one.isfinite().all() for one in gradients.values())
    assert all(buffer.isfinite().all() for buffer in model.buffers())
    assert losses["loss_mask"] == losses["loss_bbox"] == losses["loss_rpn_bbox"] == 0
    assert (losses["loss_cls"] > 0) == (case != "no proposal")


def test_parts_make_up_a_shortage_of_positives_and_no_more(build):
    model = build("demo_text")
    data = model.data_preprocessor(make_batch(), training=True)
    texts = gather_texts(data["data_samples"], data["inputs"].device)
    rpn = RPNStep(model.rpn_head, model.extract_feat(data["inputs"]), texts)
    matches = rpn.match()
    whole, on_part = matches.matched >= 0, (matches.parts.of_anchors >= 0) & matches.valid
    assert (on_part & ~whole).any(), "the batch should have parts"

    # The gradient shows which anchors were drawn, and as what.
    for quota in (int(whole[0].sum()) + 1, 1):
        model.rpn_head.sampler.num = 2 * quota
        rpn.logits = rpn.logits.detach().requires_grad_()
        rpn.losses(matches)["loss_rpn_cls"].backward()
        positive, negative = rpn.logits.grad < 0, rpn.logits.grad > 0
        assert torch.equal(positive.sum(1), (whole | on_part).sum(1).clamp(max=quota))
        assert torch.equal((positive & whole).sum(1), whole.sum(1).clamp(max=quota))
        assert (positive | negative).sum(1).tolist() == [2 * quota] * 3
        assert not (negative & (whole | matches.parts.on_text | ~matches.valid)).any()
