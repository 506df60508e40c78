"""What planned settings make the loaders draw."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from mmengine.registry import DATASETS
from mmrotate.structures import QuadriBoxes

from gwd_ssc.engine.data_settings import resolve_config
from gwd_ssc.plugin.oriented import CrowdSampler, RandomView
from gwd_ssc.plugin.text import SADASampler


class Images(list):
    metainfo = {"classes": ("common", "rare")}  # noqa: RUF012

    def get_data_info(self, index):
        return {"instances": [{"bbox_label": label} for label in self[index]]}


def test_rare_classes_and_empty_images_get_their_shares():
    images = Images([[0], [1], *[[]] * 98])
    drawn = Counter(CrowdSampler(images, power=1, samples=1000, class_weights=[1, 3], seed=0))
    assert (drawn.total(), drawn[0], drawn[1]) == pytest.approx((1000, 200, 600), abs=1)


def views_of(boxes, labels, **settings):
    np.random.seed(0)
    corners = [[x, y, x + w, y, x + w, y + h, x, y + h] for x, y, w, h in boxes]
    view = RandomView(64, (600, 600), rotate_prob=0.5, object_prob=1, **settings)
    given = {
        "img": np.zeros((600, 600, 3), np.uint8),
        "gt_bboxes": QuadriBoxes(np.array(corners, np.float32)),
        "gt_bboxes_labels": np.array(labels),
        "gt_ignore_flags": np.zeros(len(labels), bool),
    }
    return [SimpleNamespace(**view(dict(given))) for _ in range(1500)]


def test_views_are_placed_by_the_classes_weights():
    views = views_of([(50, 50, 20, 10), (400, 400, 20, 10)], [0, 1], class_weights=[1, 4])
    assert np.mean([view.gt_bboxes_labels[0] for view in views]) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("shrinks", [False, True])
def test_an_object_larger_than_the_view_counts_only_if_the_view_shrinks_it(shrinks):
    views = views_of([(100, 100, 300, 120)], [0], shrink_to_fit=shrinks)
    assert {bool(view.gt_ignore_flags.all()) for view in views} == {not shrinks}


def crops_of(configured, text_data, **settings):
    options = {f"train_dataloader.dataset.{key}": value for key, value in settings.items()}
    options["train_dataloader.dataset.negatives_per_positive"] = 0
    cfg = configured("demo_text", data_root=str(text_data), **options)
    resolve_config(cfg)
    return DATASETS.build(cfg.train_dataloader.dataset)


@pytest.mark.parametrize("samples", [5, 70])
def test_short_or_long_epochs_run_through_the_same_crops_as_whole_ones(
    configured, text_data, samples
):
    crops = crops_of(configured, text_data, random_per_positive=0.25)

    def first_indices(sampler):
        indices = []
        for epoch in range(30):
            sampler.set_epoch(epoch)
            indices += sampler
        return indices[:150]

    assert len(SADASampler(crops, 0, samples)) == samples
    assert first_indices(SADASampler(crops, 0, samples)) == first_indices(SADASampler(crops, 0))


def test_random_crops_fall_evenly_whatever_the_text(configured, text_data):
    crops = crops_of(configured, text_data, seek_text=False)
    drawn = np.array([crops.crop(index) for index in range(3000)])
    finest = drawn[drawn[:, 1] == 0]
    assert np.bincount(drawn[:, 0]) / 3000 == pytest.approx([1 / 6] * 6, abs=0.03)
    assert (finest[:, 2:].min(), finest[:, 2:].max()) == (0, 192 - 128)
    assert finest[:, 2:].mean(axis=0) == pytest.approx([32, 32], abs=2)
    assert crops[7]["inputs"].shape == (3, 128, 128)
