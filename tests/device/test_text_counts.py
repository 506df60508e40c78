"""What a training step of each kind of text network asks of a GPU."""

import pytest
from simulation.steps import count_step

from gwd_ssc.synthetic import write_text

SMALL = {
    "dataset_type": "LabelMe",
    "train_subset": (0, 1),
    "val_split": None,
    "custom_hooks": [],
    "model.train_cfg.rcnn.sampler.num": 8,
    # So much is suppressed that the NMS needs its second round, which is the worst case.
    "model.train_cfg.rpn_proposal": dict(max_per_img=16, nms=dict(iou_threshold=0.01)),
}
CROPS = {
    "sada_scales": [(64, 64)],
    "sada_ranges": [(0, None)],
    "crop_size": 64,
    "train_dataloader.dataset.negatives_per_positive": 0,
}
WHOLE_IMAGES = {"train_pipeline.2.scales": [(64, 64), (96, 96)]}
NARROW_DEFORMABLE = {
    "model.backbone.base_channels": 8,
    "model.neck.in_channels": 256,
    "model.rpn_head.in_channels": 128,
    "model.roi_head.bbox_head.fc_out_channels": 32,
    "model.roi_head.mask_head.conv_out_channels": 16,
}


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    root = tmp_path_factory.mktemp("words")
    write_text(root / "train", 24, seed=0)
    return {**SMALL, "data_root": str(root)}


def count_mining_step(batch_size, options):
    import tempfile
    from types import SimpleNamespace

    from simulation.steps import count_steps, read_config

    from gwd_ssc.engine.building import build_runner
    from gwd_ssc.engine.data_settings import resolve_config
    from gwd_ssc.engine.mining import NegativeMiningHook

    with tempfile.TemporaryDirectory() as folder:
        given = {**options, **CROPS, "work_dir": folder, "train_dataloader.batch_size": batch_size}
        cfg = read_config("demo_text", given)
        resolve_config(cfg)
        outer = SimpleNamespace(cfg=cfg, work_dir=folder, experiment_name=f"counts{batch_size}")
        return count_steps(build_runner(NegativeMiningHook()._rpn_config(outer)), 2)[-1]


def assert_within_budget(small, large):
    for counts in small, large:
        assert counts.waits.total() <= 8, counts.waits
        assert not counts.blocking_uploads
        assert 0 < counts.pinned_uploads.total() <= 8
    assert large.launches.total() <= 1.15 * small.launches.total()


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("mask_rcnn_r18_recommended_custom", CROPS),
        ("mask_rcnn_r18_icdar2015_baseline", WHOLE_IMAGES),
        ("mask_rcnn_r50_deform_ctw1500", CROPS | NARROW_DEFORMABLE),
    ],
)
def test_a_step_seldom_waits_whatever_the_batch(simulated, options, name, own):
    given = {**options, **own}
    small, large = (simulated(count_step, name, size, given) for size in (2, 8))
    assert_within_budget(small, large)
    assert sum(count for site, count in large.waits.items() if site.endswith(" nms")) == 2


def test_a_step_of_the_mining_rpn_seldom_waits(simulated, options):
    assert_within_budget(*(simulated(count_mining_step, size, options) for size in (2, 8)))
