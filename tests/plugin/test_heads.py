import copy

import cv2
import numpy as np
import pytest
import shapely
import torch
from mmdet.models.losses import FocalLoss, QualityFocalLoss
from mmdet.structures import DetDataSample
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from mmrotate.models.task_modules import DeltaXYWHTRBBoxCoder
from mmrotate.structures import QuadriBoxes, RotatedBoxes

from gwd_ssc.ops import assign_by_gaussian, focal_loss, rotated_iou, squared_gwd
from gwd_ssc.ops.assignment import BACKGROUND, IGNORED, BatchObjects
from gwd_ssc.ops.gaussian_assign import nearest_anchors
from gwd_ssc.plugin.assigner import BatchPriors, GaussianAssigner, SparseMaxIoUAssigner
from gwd_ssc.plugin.oriented import CrowdSampler, GaussianBoxCoder, RandomView
from gwd_ssc.settings import sections_with

STOCK = {
    "SparseRetinaHead": "mmdet.RetinaHead",
    "SparseR3Head": "R3Head",
    "SparseR3RefineHead": "R3RefineHead",
    "SparseFocalLoss": "mmdet.FocalLoss",
}


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("gamma", [2.0, 1.5])
def test_focal_loss_is_mmdetections(device, soft, gamma):
    torch.manual_seed(0)
    logits = (4 * torch.randn(30_000, 3)).requires_grad_()
    labels = torch.randint(40, (30_000,)).clamp(max=3)
    weights, quality = torch.rand(2, 30_000)
    stock = QualityFocalLoss(beta=gamma) if soft else FocalLoss(gamma=gamma)
    expected = stock(logits, (labels, quality) if soft else labels, weights, None, "sum")
    given = [one.to(device) for one in (logits, labels, weights)]
    found = focal_loss(*given, gamma, *((None, quality.to(device)) if soft else ())).cpu()
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=0)
    gradients = [torch.autograd.grad(3 * loss, logits)[0] for loss in (found, expected)]
    torch.testing.assert_close(*gradients)


STOCK_DETECTOR = {"model.type": "RefineSingleStageDetector"}
STOCK_PARTS = {
    "model.bbox_head.loss_bbox": dict(_delete_=True, type="GDLoss", loss_type="gwd"),
    "model.train_cfg.assigner": dict(
        _delete_=True,
        type="mmdet.MaxIoUAssigner",
        pos_iou_thr=0.5,
        neg_iou_thr=0.4,
        iou_calculator=dict(type="RBboxOverlaps2D"),
    ),
}


@pytest.mark.parametrize("counts", [(5, 0, 3), (0, 0, 0)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("retinanet_r18_custom", {}),
        ("retinanet_r18_custom", STOCK_PARTS),
        ("r3det_r18_custom", {}),
        ("r3det_r18_custom", STOCK_DETECTOR),
    ],
    ids=["retinanet", "with a stock assigner and loss", "r3det", "in the stock detector"],
)
def test_losses_and_gradients_are_the_stock_heads(
    configured, random_boxes, device, name, options, counts
):
    narrow = {"model.backbone.init_cfg": None, "model.backbone.base_channels": 16}
    cfg = configured(name, **narrow, **options)
    cfg.model.neck.in_channels = [32, 64, 128]
    for head in sections_with(cfg.model, "num_classes"):
        head["num_classes"] = 3
    stock_cfg = copy.deepcopy(cfg.model)
    for part in sections_with(stock_cfg, "type"):
        part["type"] = STOCK.get(part["type"], part["type"])
    torch.manual_seed(0)
    ours, stock = (MODELS.build(one).to(device) for one in (cfg.model, stock_cfg))
    stock.load_state_dict(ours.state_dict())

    def objects(count, seed):
        boxes = RotatedBoxes(random_boxes(count, seed, extent=90.0, sides=(10.0, 50.0)))
        return InstanceData(bboxes=boxes, labels=torch.arange(count) % 3).to(device)

    samples = [
        DetDataSample(
            metainfo=dict(img_shape=shape, pad_shape=shape, batch_input_shape=(96, 128)),
            gt_instances=objects(count, seed),
            ignored_instances=objects(seed, 9),
        )
        for seed, (count, shape) in enumerate(
            zip(counts, [(96, 128), (96, 96), (64, 128)], strict=True)
        )
    ]
    images = torch.randn(3, 3, 96, 128, device=device)

    def outcome(model):
        total, parts = model.parse_losses(model.loss(images, samples))
        total.backward()
        return dict(parts), {n: p.grad for n, p in model.named_parameters() if p.requires_grad}

    torch.testing.assert_close(outcome(ours), outcome(stock), rtol=1e-3, atol=1e-4)


def test_a_batch_is_assigned_as_each_of_its_images_is(random_boxes, device):
    """With anchors of each image's own, as in a refinement stage, and some of them invalid."""
    torch.manual_seed(0)
    anchors = (square_grid() + torch.randn(3, 1250, 5)).to(device)
    boxes, logits = anchors + torch.randn_like(anchors), torch.randn(3, 1250, 2).to(device)
    valid = torch.rand(3, 1250).to(device) < 0.8
    images = torch.tensor([0] * 6 + [2] * 9 + [0, 1, 1], device=device)
    objects = BatchObjects(random_boxes(18, 0).to(device), images, 15, 3)
    labels = torch.arange(18, device=device) % 2
    for assigner in GaussianAssigner(), SparseMaxIoUAssigner(0.5, 0.4):
        priors = BatchPriors(anchors, valid, boxes=boxes, logits=logits)
        matched = assigner.assign_batch(priors, objects, labels[:15]).matched
        assert (matched[~valid] == IGNORED).all()
        for image, inside in enumerate(valid):
            own, regions = (
                torch.where(part)[0] for part in (images[:15] == image, images[15:] == image)
            )
            alone = assigner.assign(
                InstanceData(
                    priors=anchors[image, inside],
                    bboxes=boxes[image, inside],
                    scores=logits[image, inside],
                ),
                InstanceData(bboxes=objects.boxes[own], labels=labels[own]),
                InstanceData(bboxes=objects.boxes[15 + regions]),
            )
            meanings = torch.cat([own.new_tensor([IGNORED, BACKGROUND]), own])
            assert torch.equal(matched[image, inside], meanings[alone.gt_inds + 1])


def square_grid():
    centres = torch.cartesian_prod(*[torch.arange(0.0, 200, 8)] * 2)
    shapes = torch.tensor([[24.0, 24, 0], [48, 48, 0]]).repeat_interleave(len(centres), dim=0)
    return torch.cat([centres.repeat(2, 1), shapes], dim=1)


def test_the_nearest_anchors_are_nearest_by_gwd(random_boxes):
    anchors, objects = square_grid(), random_boxes(40, 0)
    distances = squared_gwd(objects[:, None], anchors[None])
    found = distances.gather(
        1, nearest_anchors(anchors[None], BatchObjects.of_one_image(objects), 9)
    )
    torch.testing.assert_close(found, distances.topk(9, largest=False).values)


def test_gaussian_assignment_follows_its_rule(random_boxes, device):
    torch.manual_seed(0)
    anchors, objects, labels = square_grid(), random_boxes(30, 1), torch.arange(30) % 2
    objects[0, 2:4] = torch.tensor([1.0, 0.5])
    boxes, logits = anchors + 2 * torch.randn_like(anchors), torch.randn(len(anchors), 2)
    expected, best, iou = torch.full((len(anchors),), -1), {}, rotated_iou(objects, boxes)
    for number, near in enumerate(
        nearest_anchors(anchors[None], BatchObjects.of_one_image(objects), 12).tolist()
    ):
        fit = iou[number] ** 3 * logits[:, labels[number]].sigmoid().sqrt()
        count = max(1, round(iou[number, near].sum().item()))
        for anchor in sorted(near, key=fit.neg().tolist().__getitem__)[:count]:
            if iou[number, anchor] >= best.get(anchor, 0):
                expected[anchor], best[anchor] = number, iou[number, anchor]
    given = [one.to(device) for one in (anchors, boxes, logits, objects, labels)]
    matched, quality = assign_by_gaussian(*given, 12)
    assert torch.equal(matched.cpu(), expected)
    torch.testing.assert_close(quality.cpu()[list(best)], torch.stack(list(best.values())))


def test_a_speck_gets_a_positive_and_an_ignored_object_no_background():
    anchors = square_grid()
    found = InstanceData(priors=anchors, bboxes=anchors, scores=torch.zeros(len(anchors), 1))
    speck = InstanceData(bboxes=torch.tensor([[20.0, 20, 2, 0.5, 1]]), labels=torch.tensor([0]))
    region = InstanceData(bboxes=torch.tensor([[140.0, 140, 80, 80, 0]]))
    result = GaussianAssigner().assign(found, speck, region).gt_inds
    assert (result == 1).sum() == 1
    offset = (anchors[:, :2] - 140).abs().amax(dim=1)
    assert (result[offset < 20] == -1).all()
    assert (result[(offset > 45) & (result != 1)] == 0).all()


@pytest.mark.parametrize("seed", range(8))
def test_a_view_moves_pixels_and_labels_alike(seed):
    np.random.seed(seed)
    image = np.zeros((300, 400, 3), np.uint8)
    image[145:165, 105:155, 0] = 255
    image = cv2.GaussianBlur(image, (9, 9), 1.5)  # A sharp edge would alias.
    quads = [[100, 140, 160, 140, 160, 170, 100, 170], [-5e3, 0, 5e3, 0, 5e3, 300, -5e3, 300]]
    view = RandomView(128, (200, 400), zoom=1.3, rotate_prob=0.7, flip_prob=0.5, object_prob=1)
    given = dict(img=image, gt_bboxes=QuadriBoxes(quads), gt_bboxes_labels=np.array([4, 7]))
    seen = view(dict(given, gt_ignore_flags=np.array([False, True])))
    assert seen["gt_bboxes_labels"].tolist() == [4, 7]
    assert seen["gt_ignore_flags"].tolist() == [False, True]
    label = shapely.Polygon(seen["gt_bboxes"].tensor[0].view(4, 2))
    # The padding is grey, so only the object is bluer than it is red.
    mass = (seen["img"][..., 0].astype(float) - seen["img"][..., 2]).clip(min=0) / 255
    centre = [(mass * (axis + 0.5)).sum() / mass.sum() for axis in np.indices(mass.shape)[::-1]]
    assert mass.sum() == pytest.approx(label.area * (50 * 20) / (60 * 30), rel=0.01)
    assert centre == pytest.approx(label.centroid.coords[0], abs=0.05)


class Counted(list):
    metainfo = {"classes": ("ship",)}  # noqa: RUF012

    def get_data_info(self, index):
        return {"instances": [{"bbox_label": 0}] * self[index]}


def test_the_crowd_sampler_gives_each_image_its_share_and_each_epoch_its_order():
    counts = Counted([0, 1, 16, 81] * 25)
    sampler = CrowdSampler(counts, power=0.5, seed=3)
    first = list(sampler)
    shares = np.array([1, 1, 4, 9] * 25) * 4 / 15
    assert len(first) == len(sampler) == 100
    assert np.abs(np.bincount(first, minlength=100) - shares).max() < 1
    assert list(sampler) == first
    sampler.set_epoch(1)
    assert list(sampler) != first


def test_the_gaussian_coder_keeps_centres_in_the_image_as_the_stock_one_does():
    anchors = RotatedBoxes([[-9, 70, 8, 8, 0], [99, -3, 8, 8, 0], [20, 30, 8, 8, 0]])
    ours, stock = (
        coder.decode(anchors, torch.zeros(3, 5), max_shape=(50, 80)).centers
        for coder in (GaussianBoxCoder(), DeltaXYWHTRBBoxCoder())
    )
    assert ours.tolist() == stock.tolist() == [[0, 49], [79, 0], [20, 30]]
