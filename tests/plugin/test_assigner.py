import pytest
import torch
from mmdet.models.task_modules import MaxIoUAssigner
from mmengine import init_default_scope
from mmengine.structures import InstanceData
from mmrotate.models.task_modules import FakeRotatedAnchorGenerator
from mmrotate.structures import QuadriBoxes

from gwd_ssc.data.formats.dota import read_labels
from gwd_ssc.errors import Faults
from gwd_ssc.ops import assign, rotated_iou
from gwd_ssc.ops.anchor_blocks import grid_blocks
from gwd_ssc.ops.assignment import BatchObjects
from gwd_ssc.ops.boxes import rotated_to_upright
from gwd_ssc.plugin.assigner import BatchPriors, SparseMaxIoUAssigner


@pytest.fixture(autouse=True)
def scope():
    init_default_scope("mmdet")  # The stock assigner builds its IoU by a bare name.


def anchors(side):
    strides = [8, 16, 32, 64, 128]
    generator = FakeRotatedAnchorGenerator(
        octave_base_scale=4, scales_per_octave=3, ratios=[1, 0.5, 2], strides=strides
    )
    levels = generator.grid_priors([(side // stride,) * 2 for stride in strides], device="cpu")
    return torch.cat([level.tensor for level in levels])


def instances(boxes):
    boxes = torch.as_tensor(boxes, dtype=torch.float32)
    return InstanceData(bboxes=boxes, labels=torch.arange(len(boxes), device=boxes.device) % 3)


def assert_assigns_as_stock(priors, boxes, horizontal, **options):
    stock = MaxIoUAssigner(0.5, 0.4, **options)
    ours = SparseMaxIoUAssigner(0.5, 0.4, horizontal=horizontal, **options)
    found = ours.assign(InstanceData(priors=priors), instances(boxes))
    if horizontal:
        priors, boxes = rotated_to_upright(priors), rotated_to_upright(boxes)
    else:
        # mmcv's own IoU is not exact, so which of equally good anchors it prefers is noise.
        stock.iou_calculator = rotated_iou
    expected = stock.assign(InstanceData(priors=priors), instances(boxes))
    assert (expected.gt_inds > 0).any()
    assert torch.equal(found.gt_inds, expected.gt_inds)
    assert torch.equal(found.labels, expected.labels)
    matter = expected.max_overlaps >= 0.4  # Below the negative threshold ours is a lower bound.
    torch.testing.assert_close(found.max_overlaps[matter], expected.max_overlaps[matter])


@pytest.mark.parametrize("horizontal", [False, True])
@pytest.mark.parametrize("options", [{}, dict(min_pos_iou=0.3), dict(match_low_quality=False)])
def test_assigns_as_stock(random_boxes, device, monkeypatch, horizontal, options):
    # An object's pairs then span chunks.
    monkeypatch.setattr(assign, "rows_at_once", lambda *args, **kwargs: 29)
    boxes = random_boxes(40, 0, 256, (3, 150))
    boxes = torch.cat([boxes, boxes[:3]])
    assert_assigns_as_stock(anchors(256).to(device), boxes.to(device), horizontal, **options)


@pytest.mark.parametrize("horizontal", [False, True])
def test_assigns_as_stock_on_real_dota_labels(shared_data, horizontal):
    compared = 0
    for record in read_labels(shared_data / "dota/val/labelTxt.zip", Faults())[::30]:
        quads = [p.ravel().tolist() for p in record.polygons if p.min() >= 0 and p.max() < 768]
        if quads:
            boxes = QuadriBoxes(quads[:150], dtype=torch.float32).convert_to("rbox").tensor
            assert_assigns_as_stock(anchors(768), boxes, horizontal)
            compared += len(boxes)
    assert compared > 200


# In each case the stock result is the fault, and shows when our assigner is no longer needed.
PRIORS = InstanceData(priors=torch.tensor([[0.0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]]))
NONE = torch.zeros(0, 4)


@pytest.mark.parametrize(
    ("objects", "ignored", "stock_options", "stock", "ours"),
    [
        ([[0, 0, 10, 10]], [[19, 0, 31, 10]], {}, [1, 0, 0], [1, -1, 0]),
        (NONE, [[19, 0, 31, 10]], dict(ignore_iof_thr=0.5), [0, 0, 0], [0, -1, 0]),
        ([[0, 0, 10, 10]], [[0, 0, 31, 10]], dict(ignore_iof_thr=0.5), [-1, -1, 1], [1, -1, 0]),
        ([[90, 90, 99, 99]], NONE, {}, [1, 1, 1], [0, 0, 0]),
        ([[0, 0, 10, 10]], [[22, 2, 24, 4]], dict(ignore_iof_thr=0.5), [1, 0, 0], [1, -1, 0]),
    ],
    ids=["ignored is background", "only ignored", "positive erased", "untouched", "small ignored"],
)
def test_faults_of_the_stock_assigner(objects, ignored, stock_options, stock, ours):
    given = PRIORS, instances(objects), instances(ignored)
    assert MaxIoUAssigner(0.5, 0.4, **stock_options).assign(*given).gt_inds.tolist() == stock
    assert SparseMaxIoUAssigner(0.5, 0.4).assign(*given).gt_inds.tolist() == ours


def test_a_rotated_ignored_region_covers_only_what_lies_in_it():
    priors = InstanceData(priors=torch.tensor([[70.0, 70, 8, 8, 0], [70, 30, 8, 8, 0]]))
    diagonal = instances([[50, 50, 140, 20, torch.pi / 4]])
    result = SparseMaxIoUAssigner(0.5, 0.4).assign(priors, instances(torch.zeros(0, 5)), diagonal)
    assert result.gt_inds.tolist() == [-1, 0]


@pytest.mark.parametrize("horizontal", [False, True])
@pytest.mark.parametrize("skips_pairs", [True, False], ids=["as on the CPU", "as on a GPU"])
def test_blocks_of_a_grid_change_nothing(random_boxes, monkeypatch, horizontal, skips_pairs):
    side = 208  # Its levels end within a block.
    priors = BatchPriors(anchors(side)[None])
    blocks = grid_blocks([(side // stride,) * 2 for stride in (8, 16, 32, 64, 128)], 9, "cpu")
    assert blocks.unique().tolist() == list(range(priors.anchors.shape[1]))
    boxes = random_boxes(30, 3, side, (1, 120))
    objects = BatchObjects.of_one_image(boxes[:26], boxes[26:])
    assigner = SparseMaxIoUAssigner(0.5, 0.4, horizontal=horizontal)
    expected = assigner.assign_batch(priors, objects, None)
    monkeypatch.setattr(assign, "waiting_is_free", lambda tensor: skips_pairs)
    found = assigner.assign_batch(priors._replace(blocks=blocks), objects, None)
    assert torch.equal(found.matched, expected.matched)
    assert found.most_positives >= (found.matched >= 0).sum() > 26


def test_an_anchor_with_a_nan_takes_nothing_from_its_neighbours():
    priors = torch.tensor([[torch.nan] * 5, [20, 20, 10, 10, 0], [60, 20, 10, 10, 0]])
    result = SparseMaxIoUAssigner(0.5, 0.4).assign(
        InstanceData(priors=priors), instances([[20, 20, 10, 10, 0]])
    )
    assert result.gt_inds.tolist() == [0, 1, 0]
