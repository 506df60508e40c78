import copy

import numpy as np
import pytest
import shapely
import torch
from mmdet.models import SingleRoIExtractor
from mmdet.structures.bbox import HorizontalBoxes
from mmdet.structures.mask import PolygonMasks
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS
from mmengine.structures import InstanceData
from torch.nn.functional import binary_cross_entropy

from gwd_ssc.deploy.testing import build_test_runner
from gwd_ssc.engine.building import build_runner
from gwd_ssc.engine.data_settings import resolve_config
from gwd_ssc.errors import UserError
from gwd_ssc.ops import dice_loss, ssc_loss
from gwd_ssc.plugin import mmcv_ext, text


def rectangles(*boxes):
    polygons = [[np.array([a, b, c, b, c, d, a, d], dtype=float)] for a, b, c, d in boxes]
    return InstanceData(
        bboxes=torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4),
        labels=torch.zeros(len(boxes), dtype=torch.long),
        masks=PolygonMasks(polygons, 400, 600),
    )


@pytest.mark.parametrize(
    ("shape", "term"),
    [
        ("ssc", lambda p, g: ssc_loss(p, g, 5)),
        ("ssim", lambda p, g: ssc_loss(p, g, 5, background=False)),
        ("dice", dice_loss),
    ],
)
def test_mask_loss_is_eq_8_on_each_label_s_channel(device, shape, term):
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(2, 3, 28, 28, generator=generator).to(device, torch.bfloat16)
    targets = (torch.rand(2, 28, 28, generator=generator) > 0.5).float().to(device)
    probs = torch.stack([logits[0, 2], logits[1, 0]]).float().sigmoid()
    with torch.autocast(device, torch.bfloat16):
        loss = text.SSCMaskLoss(shape, 0.5, 5)(logits, targets, torch.tensor([2, 0], device=device))
    torch.testing.assert_close(
        loss, binary_cross_entropy(probs, targets) + term(probs, targets) / 2
    )


def assign_and_sample(quota):
    priors = [[0, 0, 300, 40], [10, 0, 120, 40], [150, 0, 260, 42], [0, 200, 110, 240]]
    priors = InstanceData(priors=torch.tensor([*priors, [400, 300, 500, 340]], dtype=torch.float32))
    cared, ignored = rectangles((0, 0, 300, 40)), rectangles((0, 200, 300, 240))
    assigner = text.TextPartAssigner(
        pos_iou_thr=0.5, neg_iou_thr=0.4, ignore_iof_thr=1, min_pos_iou=0.5
    )
    sampler = text.TextPartSampler(num=2 * quota, pos_fraction=0.5)
    return sampler.sample(assigner.assign(priors, cared, ignored), priors, cared), cared


def test_parts_top_up_the_positives_with_their_own_targets():
    result, cared = assign_and_sample(quota=8)
    assert result.pos_inds.tolist() == [0, 1, 2]
    assert result.pos_gt_bboxes.tolist() == [[0, 0, 300, 40], [10, 0, 120, 40], [150, 0, 260, 40]]
    assert result.neg_inds.tolist() == [4]
    assert cared.bboxes.tolist() == [[0, 0, 300, 40]]


@pytest.mark.parametrize("quota", [1, 2])
def test_parts_never_displace_whole_texts_or_become_negatives(quota):
    result, _ = assign_and_sample(quota)
    assert (len(result.pos_inds), result.pos_inds[0]) == (quota, 0)
    assert result.neg_inds.tolist() == [4]


@pytest.mark.parametrize("masks", ["polygons", "bitmaps", "none"])
def test_the_crop_transform_keeps_pixels_and_labels_together(masks):
    boxes = [(100, 100, 140, 110), (130, 130, 190, 190), (160, 90, 260, 100), (500, 300, 540, 310)]
    labelled, image = rectangles(*boxes), np.zeros((400, 600, 3), np.uint8)
    image[100:110, 100:140] = 255
    results = dict(
        img=image, gt_bboxes=HorizontalBoxes(labelled.bboxes), gt_bboxes_labels=np.arange(4)
    )
    if masks != "none":
        results["gt_masks"] = labelled.masks if masks == "polygons" else labelled.masks.to_bitmap()
    crop = text.SADACrop(
        scales=[(800, 1200), (128, 128)], ranges=[(0, 30), (30, None)], crop_size=180
    )

    out = crop(dict(results, sada_crop=(0, 170, 160)))
    assert out["gt_bboxes"].tensor.tolist() == [
        [30, 40, 110, 60],
        [90, 100, 180, 180],
        [150, 20, 180, 40],
    ]
    assert out["gt_bboxes_labels"].tolist() == [0, 1, 2]
    assert out["gt_ignore_flags"].tolist() == [False, True, True]  # Out of range; a sliver.
    expected = np.zeros((180, 180), dtype=bool)
    expected[40:60, 30:110] = True
    np.testing.assert_array_equal(out["img"][..., 0] > 127, expected)
    if masks != "none":
        np.testing.assert_array_equal(out["gt_masks"].to_ndarray()[0], expected)

    np.random.seed(0)
    draws = [crop(dict(results)) for _ in range(40)]
    counted = {label for out in draws for label in out["gt_bboxes_labels"][~out["gt_ignore_flags"]]}
    assert counted == {0, 1, 2, 3}


def test_a_jittered_crop_s_polygons_lie_on_their_pixels():
    labelled, image = rectangles((100, 100, 190, 120)), np.zeros((400, 600, 3), np.uint8)
    image[100:120, 100:190] = 255
    results = dict(img=image, gt_bboxes=labelled.bboxes.numpy(), gt_masks=labelled.masks)
    results.update(gt_bboxes_labels=np.arange(1), sada_crop=(0, 190, 120))
    crop = text.SADACrop(zoom=1.5, turn=20, scales=[(800, 1200)], ranges=[(0, None)], crop_size=200)
    np.random.seed(0)
    outlines = []
    for _ in range(30):
        out = crop(dict(results))
        outline = shapely.Polygon(out["gt_masks"].masks[0][0].reshape(-1, 2))
        rows, columns = np.nonzero(out["img"][..., 0] > 127)
        assert outline.area == pytest.approx(len(rows), rel=0.03)
        centre = columns.mean() + 0.5, rows.mean() + 0.5
        assert outline.centroid.coords[0] == pytest.approx(centre, abs=0.3)
        assert shapely.contains_xy(outline.buffer(0.5), columns + 0.5, rows + 0.5).all()
        assert out["gt_bboxes"][0] == pytest.approx(outline.bounds, abs=1e-3)
        outlines.append(outline)
    assert np.ptp(shapely.area(outlines)) > 4000
    assert min(outline.area / outline.envelope.area for outline in outlines) < 0.5


def test_every_real_word_counts_in_some_crop(configured, shared_data):
    cfg = configured("mask_rcnn_r50_fpn_icdar2015", data_root=str(shared_data / "icdar2015"))
    resolve_config(cfg)
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    for image in range(0, 700, 20):
        crops = dataset.plan.crops_of(image, epoch=1)
        counted = sum(len(dataset.load(crop)["data_samples"].gt_instances) for crop in crops)
        assert counted >= len(dataset.plan.images[image][1])
    with pytest.raises(UserError, match="NegativeMiningHook"):
        dataset[len(dataset) - 1]


def test_roi_align_extractor_equals_the_stock_one(device):
    generator = torch.Generator().manual_seed(0)
    levels = [torch.randn(2, 4, n, n, generator=generator).to(device) for n in (64, 32, 16)]
    rois = torch.tensor([[0, 3, 9, 40, 20.5], [1, 0, 0, 256, 256], [1, 20, 30, 220, 130]]).to(
        device
    )
    layer = dict(output_size=7, sampling_ratio=2)
    stock = SingleRoIExtractor(dict(layer, type="RoIAlign"), 4, [4, 8, 16])
    ours = text.RoIAlignExtractor(layer, 4, [4, 8, 16])
    torch.testing.assert_close(ours(levels, rois), stock(levels, rois), atol=1e-4, rtol=0)


def test_the_three_suppressions_of_table_6():
    lower = torch.ones(28, 28).tril(-2)
    candidates = InstanceData(
        bboxes=torch.tensor([[0.0, 0, 100, 100], [0, 0, 100, 100], [0, 70, 30, 100], [0, 0, 9, 9]]),
        mask_probs=torch.stack([lower, lower.T, torch.ones(28, 28), torch.zeros(28, 28)]),
        scores=torch.tensor([0.9, 0.8, 0.7, 0.95]),
        labels=torch.arange(4),  # A text, its close neighbour, a part of it, and an empty mask.
    )
    assert text.BoxNMS(0.5)(candidates).labels.tolist() == [0, 2]
    assert text.MaskNMS(0.5, over="union")(candidates).labels.tolist() == [0, 1, 2]
    kept = text.MaskNMS(0.5)(candidates)
    assert (kept.labels.tolist(), len(kept.polygons)) == ([0, 1], 2)
    assert text.MaskNMS(0.5)(candidates[:0]).polygons == []


def test_scales_are_gathered_in_original_pixels_and_suppressed_once(configured, text_data):
    cfg = configured(
        "demo_text", data_root=str(text_data), **{"model.test_cfg.rcnn.score_thr": 0.0}
    )
    resolve_config(cfg)
    image = pseudo_collate([DATASETS.build(cfg.test_dataloader.dataset)[0]])
    torch.manual_seed(0)
    model = MODELS.build(cfg.model).eval()
    model.roi_head.mask_head.conv_logits.bias.data.fill_(5)

    @torch.no_grad()
    def predict(detector, scales, data=image):
        detector.test_scales = scales
        return detector.test_step(copy.deepcopy(data))[0].pred_instances

    single = predict(model, [(192, 192)])
    assert len(single) > 3
    assert torch.equal(predict(model, [(192, 192)] * 2).bboxes, single.bboxes)
    assert 96 < predict(model, [(96, 96)]).bboxes.max() <= 192

    cfg.model.pop("test_scales")
    stock = MODELS.build(dict(cfg.model, type="MaskRCNN")).eval()
    stock.load_state_dict(model.state_dict())
    image["data_samples"][0].set_metainfo(dict(scale_factor=(1.0, 1.0)))
    torch.testing.assert_close(predict(stock, None).bboxes, single.bboxes, atol=1e-2, rtol=0)


@pytest.mark.parametrize(
    ("name", "amp"),
    [
        ("mask_rcnn_r50_fpn_ctw1500", False),
        ("mask_rcnn_r101_deform_ctw1500", False),
        ("mask_rcnn_r101_deform_ctw1500", True),
    ],
)
def test_both_networks_train_and_test(configured, text_data, name, amp):
    if amp and mmcv_ext.is_compiled() and not torch.cuda.is_available():
        pytest.skip("mmcv's compiled deformable convolution has no bfloat16")
    settings = {
        "sada_scales": [(96, 96)],
        "sada_ranges": [(0, None)],
        "crop_size": 96,
        "model.backbone.init_cfg": None,
        "model.train_cfg.rcnn.sampler.num": 8,
        "model.test_scales": [(64, 64), (96, 96)],
        "model.test_cfg.rpn.max_per_img": 4,
        "model.test_cfg.rcnn.score_thr": 0.0,
        "mining": dict(epochs=1, max_images=1),
        "train_cfg.max_epochs": 1,
        "train_dataloader.batch_size": 1,
        "train_dataloader.dataset.dataset.indices": 3,
        "default_hooks.checkpoint": None,
    }
    cfg = configured(
        name, dataset_type="LabelMe", data_root=str(text_data), workers=0, amp=amp, **settings
    )
    model = build_runner(cfg).train()
    offsets = [p for n, p in model.named_parameters() if "offset_fc.weight" in n]
    assert len(offsets) == (2 if "deform" in name else 0)
    assert all(weight.any() for weight in offsets)
    assert sum("conv_offset.weight" in n for n, _ in model.named_parameters()) == 1.5 * len(offsets)
    scores = build_test_runner(cfg, f"{cfg.work_dir}/model.safetensors").test()
    assert 0 <= scores["official/hmean"] <= 1
