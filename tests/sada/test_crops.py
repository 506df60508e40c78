import numpy as np
import pytest
import shapely

from gwd_ssc.errors import UserError
from gwd_ssc.geometry.scales import scaled_size
from gwd_ssc.sada.clipping import clip_texts
from gwd_ssc.sada.crops import negative_crops, positive_crops
from gwd_ssc.sada.epoch import Crop, CropPlan, rank_order
from gwd_ssc.sada.mined import read_mined, write_mined
from gwd_ssc.sada.pyramid import Pyramid


def random_image(seed):
    """Words, lines as long as the image, and boxes that leave it."""
    rng = np.random.default_rng(seed)
    size = tuple(rng.integers(100, 3000, 2).tolist())
    corners = rng.uniform(-0.02, 0.95, (rng.integers(1, 25), 2)) * size
    sides = np.exp(rng.uniform(np.log(0.03), 0, corners.shape)) * size
    return size, np.hstack([corners, corners + sides])


def test_small_text_goes_to_the_finest_scale():
    boxes = np.array([[0, 0, 200, 20], [0, 0, 200, 50], [0, 0, 200, 130], [0, 0, 300, 300]])
    assert Pyramid().in_range(boxes, (1280, 720)).T.tolist() == [
        [True, False, False],
        [True, True, False],
        [False, True, True],
        [False, False, True],
    ]


@pytest.mark.parametrize("zoom", [0.25, 3])
def test_ranges_at_a_scale_treat_an_enlarged_image_as_the_original(zoom):
    boxes = np.array([[0, 0, 200, 20], [0, 0, 200, 50], [0, 0, 200, 130], [0, 0, 1200, 20]])
    size = int(1280 * zoom), int(720 * zoom)
    expected = Pyramid().in_range(boxes, (1280, 720))
    assert (Pyramid(ranges_at=(720, 1280)).in_range(boxes * zoom, size) == expected).all()
    assert (Pyramid().in_range(boxes * zoom, size) != expected).any()


def test_a_line_too_long_for_its_scale_also_counts_where_it_fits():
    boxes = np.array([[0, 0, 450, 20], [0, 0, 1200, 20]])
    assert Pyramid().in_range(boxes, (1280, 720)).T.tolist() == [
        [True, True, False],
        [True, False, True],
    ]


@pytest.mark.parametrize("epoch", range(3))
def test_every_text_is_whole_and_in_range_in_some_crop(epoch):
    pyramid, images = Pyramid(), [random_image(seed) for seed in range(60)]
    plan = CropPlan(pyramid, images)
    for number, (size, boxes) in enumerate(images):
        trained = np.zeros(len(boxes), dtype=bool)
        for _, level, x, y in plan.crops_of(number, epoch):
            factor = pyramid.factors(size)[level]
            assert (np.add((x, y), 512) <= np.maximum(scaled_size(size, factor), 512)).all()
            inside = boxes.clip(0, size * 2) * factor - [x, y, x, y]
            whole = (inside >= -1).all(axis=1) & (inside <= 513).all(axis=1)
            trained |= whole & pyramid.in_range(boxes, size)[level]
        assert trained.all()


def test_the_fullest_window_comes_first_and_none_is_wasted():
    words = np.array([[1000, 600], [1050, 620], [1100, 640], [20, 20]])
    boxes, rng = np.hstack([words, words + np.array([60, 20])]), np.random.default_rng(0)
    crops = positive_crops(Pyramid(), 0, boxes, (1280, 720), rng)
    assert len(crops) == 2
    assert crops[0, 0] > 1000
    assert crops[1].tolist() == [0, 0]


def test_crops_are_redrawn_each_epoch_and_repeatable():
    images = [random_image(seed) for seed in range(10)] + [((640, 480), np.zeros((0, 4)))]
    plan, again = CropPlan(Pyramid(), images), CropPlan(Pyramid(), images)
    first, second = ([plan.crop(epoch, k) for k in range(len(plan))] for epoch in (0, 1))
    assert sum(a != b for a, b in zip(first, second, strict=True)) > len(plan) / 2
    assert second == [again.crop(1, k) for k in range(len(again))]
    assert plan.crops_of(10, 1) == [Crop(10, 2, 0, 0)]


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
def test_ranks_share_an_epoch_with_two_negatives_in_each_ten(ranks):
    orders = [rank_order(480, 120, (0, 1), rank, ranks) for rank in range(ranks)]
    assert sorted(np.concatenate(orders)) == list(range(600))
    for order in orders:
        assert set((order[: len(order) // 10 * 10] >= 480).reshape(-1, 10).sum(axis=1)) == {2}


def test_ranks_get_equal_lengths_when_the_crops_do_not_divide():
    orders = [rank_order(13, 3, (0, 0), rank, 4) for rank in range(4)]
    assert {len(order) for order in orders} == {5}
    assert set(np.concatenate(orders)) == set(range(16))


def test_negatives_need_enough_unseen_proposals_in_range():
    def crowd(x, y, count, side=20):
        return np.tile([x, y, x + side, y + side], (count, 1))

    proposals = np.vstack(
        [crowd(50, 50, 99), crowd(1200, 650, 26), crowd(1200, 20, 25), crowd(50, 550, 99, 120)]
    )
    rng, positive = np.random.default_rng(0), np.array([[0, 0]])
    ((x, y),) = negative_crops(Pyramid(), 0, proposals, positive, (1280, 720), 25, rng)
    factor = 2000 / 1280
    assert x <= 1200 * factor < 1220 * factor <= x + 512
    assert y <= 650 * factor < 670 * factor <= y + 512


def test_clipping_keeps_pieces_marks_slivers_and_drops_the_rest():
    def box(*sides):
        return [shapely.get_coordinates(shapely.box(*sides))[:-1]]

    arch = [
        np.array([[60, 70], [60, 30], [90, 30], [90, 70], [80, 70], [80, 40], [70, 40], [70, 70]])
    ]
    texts = [box(60, 60, 80, 70), box(30, 60, 70, 70), box(0, 60, 55, 70), box(0, 0, 9, 9), arch]
    matrix = np.array([[2, 0, -100], [0, 2, -100]])
    whole, half, sliver, legs = clip_texts(texts, (200, 200), matrix, (200, 200))
    assert (whole.number, half.number, sliver.number, legs.number) == (0, 1, 2, 4)
    assert (whole.sliver, half.sliver, sliver.sliver, legs.sliver) == (False, False, True, False)
    assert shapely.Polygon(half.pieces[0]).equals(shapely.box(0, 20, 40, 40))
    assert [shapely.Polygon(piece).area for piece in legs.pieces] == [800, 800]


def test_mined_crops_open_by_image_name_and_refuse_another_pyramid(tmp_path):
    path = tmp_path / "crops.json"
    write_mined(path, Pyramid(), [Crop(1, 2, 3, 4)], ["a", "b"])
    assert read_mined(path, Pyramid(), ["b", "a"]) == [Crop(0, 2, 3, 4)]
    with pytest.raises(UserError, match="crop_size=512, not 256"):
        read_mined(path, Pyramid(crop_size=256), ["a", "b"])
    with pytest.raises(UserError, match="crop 1: the dataset has no image 'b'"):
        read_mined(path, Pyramid(), ["a"])


def test_format_version_1_of_mined_crops(tmp_path):
    path = tmp_path / "crops.json"
    text = '{"format_version": 1, "scales": [[9, 9]], "crop_size": 8, "crops": [["a", 0, 1, 0]]}'
    path.write_text(text)
    pyramid = Pyramid([(9, 9)], [(0, None)], 8)
    assert read_mined(path, pyramid, ["a"]) == [Crop(0, 0, 1, 0)]
    path.write_text(text.replace(": 1,", ": 2,"))
    with pytest.raises(UserError, match="upgrade"):
        read_mined(path, pyramid, ["a"])
