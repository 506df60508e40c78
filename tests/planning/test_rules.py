"""The planner's rules, on made-up measurements."""

import numpy as np
import pytest

from gwd_ssc.geometry.scales import check_scales, scale_factor
from gwd_ssc.geometry.windows import tile_windows
from gwd_ssc.planning import DataFacts, Machine, Request, default_size, make_plan
from gwd_ssc.sada.pyramid import Pyramid

STRIDES = "model.bbox_head.anchor_generator.strides"


def facts_of(image, objects, counts=None, images=50):
    """Each class has 100 objects of one (long, short) size, in images of one size."""
    labels = np.repeat(np.arange(len(objects)), 100)
    sides = np.array(objects, float)[labels]
    return DataFacts(
        image_count=images,
        class_counts=np.array(counts or [100] * len(objects)),
        image_sizes=np.tile(image, (min(images, 50), 1)),
        images=np.zeros(len(labels), int),
        labels=labels,
        long_sides=sides[:, 0],
        short_sides=sides[:, 1],
        upright_sizes=sides,
    )


def settings_for(facts, task="oriented", minutes=None, machine=Machine(), **given):  # noqa: B008
    return make_plan(facts, Request(task, "small", minutes, given), machine, validated=10).settings


@pytest.mark.parametrize("resolution", [1, 3, 8])
def test_sharper_copies_of_the_same_photos_get_the_same_scale(resolution):
    facts = facts_of((800 * resolution, 600 * resolution), [(60 * resolution, 15 * resolution)])
    settings = settings_for(facts)
    assert settings["image_scale"] == (640, 640)  # 15 px of 800 become 12.
    assert "tiling.sizes" not in settings


def test_small_objects_in_large_scenes_are_tiled_and_not_shrunk():
    settings = settings_for(facts_of((6000, 4000), [(30, 12)]))
    assert settings["tiling.sizes"] == [1024] and settings["image_scale"] == (1024, 1024)
    assert settings["tiling.overlap"] >= 30


def test_tiny_objects_are_enlarged_twice_and_get_a_finer_level():
    settings = settings_for(facts_of((2000, 2000), [(6, 3)]))
    assert settings["image_scale"][0] == 2 * settings["tiling.sizes"][0]
    assert settings[STRIDES] == [4, 8, 16, 32]


def test_a_class_too_long_for_a_view_gets_a_second_scale_that_fits_it():
    settings = settings_for(facts_of((1000, 1000), [(30, 12), (700, 300)]))
    _, coarse = settings["model.test_scales"]
    assert 700 * scale_factor((1000, 1000), coarse) < settings["view_size"]
    assert settings[STRIDES][-1] == 128


def test_rare_classes_weigh_the_root_of_their_rarity():
    facts = facts_of((800, 800), [(40, 15)] * 4, counts=[900, 100, 1, 0])
    assert settings_for(facts)["class_weights"] == [1, 3, 8, 8]


def test_the_users_settings_stay_and_the_rest_fit_them():
    facts = facts_of((6000, 4000), [(30, 12)])
    whole = settings_for(facts, image_scale=(1500, 1500))
    assert not {"image_scale", "tiling.sizes"} & whole.keys() and whole[STRIDES][0] == 4
    assert settings_for(facts, **{"tiling.sizes": [512]})["image_scale"] == (512, 512)
    assert settings_for(facts, **{"train_cfg.max_epochs": 3})["epoch_size"] is None


def test_few_images_still_get_over_a_thousand_steps():
    plan = make_plan(
        facts_of((500, 400), [(40, 12)], images=40), Request("oriented", "small"), Machine()
    )
    assert plan.steps > 1000


def test_steps_follow_the_budget_and_the_machines_speed():
    def steps(minutes, speed):
        facts, request = facts_of((500, 400), [(40, 12)]), Request("oriented", "small", minutes)
        return make_plan(facts, request, Machine(speed=speed)).steps

    assert steps(40, 1) == pytest.approx(2 * steps(20, 1), rel=0.05)
    assert steps(20, 3) == pytest.approx(3 * steps(20, 1), rel=0.05)


def test_a_larger_network_needs_more_time_or_a_gpu():
    sizes = [default_size("oriented", Machine(speed=2), minutes) for minutes in (5, 300, 3000)]
    assert sizes == ["small", "medium", "large"]
    assert default_size("text", Machine(has_gpu=True), None) == "large"


def test_small_words_are_enlarged_and_long_lines_shrunk():
    words = settings_for(facts_of((1280, 720), [(40, 10)]), "text")
    lines = settings_for(facts_of((1280, 720), [(900, 60)]), "text")
    assert words["sada_scales"][0][1] > 1280
    assert 900 * scale_factor((1280, 720), lines["sada_scales"][0]) <= lines["crop_size"]


def test_ranges_follow_the_users_scales_and_scales_the_users_ranges():
    facts = facts_of((1280, 720), [(60, 20)])
    scales = [(1000, 1800), (500, 900), (250, 450)]
    assert len(settings_for(facts, "text", sada_scales=scales)["sada_ranges"]) == 3
    assert len(settings_for(facts, "text", sada_ranges=[(0, 50), (30, None)])["sada_scales"]) == 2


@pytest.mark.parametrize("task", ["oriented", "text"])
def test_any_dataset_gets_settings_that_can_run(task):
    random = np.random.default_rng(0)
    for _ in range(150):
        image = np.exp(random.uniform(np.log(8), np.log(20000), 2)).astype(int)
        sides = -np.sort(
            -np.exp(random.uniform(0, np.log(image.max()), (random.integers(1, 4), 2)))
        )
        facts = facts_of(image, sides.tolist(), images=int(10 ** random.uniform(0, 5)))
        machine = Machine(random.random() < 0.5, random.choice([1, 8]), 10 ** random.uniform(-1, 3))
        settings = settings_for(facts, task, random.choice([None, 0.1, 5, 5000]), machine)
        assert settings["train_cfg.max_epochs"] >= 1 and settings["train_cfg.val_interval"] >= 1
        assert (
            settings["epoch_size"] % (settings["train_dataloader.batch_size"] * machine.ranks) == 0
        )
        check_scales(settings["model.test_scales"] or [])
        if task == "text":
            Pyramid(settings["sada_scales"], settings["sada_ranges"], settings["crop_size"])
        elif "tiling.sizes" in settings:
            tile_windows((100, 100), settings["tiling.sizes"], settings["tiling.overlap"])
            assert settings["tiling.sizes"][0] <= 16384
