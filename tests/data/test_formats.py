"""What is particular to each format."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from gwd_ssc.data import Tile, load_split
from gwd_ssc.data.formats import cocotext, ctw1500, dota, hrsc2016, icdar2015, totaltext
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.geometry.polygons import bounds
from gwd_ssc.synthetic.downloads import download

QUAD = "0 0 10 0 10 5 0 5"


@pytest.fixture
def read(write):
    def read(module, name, content):
        faults = Faults()
        records = module.read_labels(write({name: content}) / name, faults)
        faults.raise_if_any()
        return records[0]

    return read


def dota_files(split, **labels):
    images = {f"{split}/images/{name}.png": None for name in labels}
    return images | {f"{split}/labelTxt/{name}.txt": text for name, text in labels.items()}


def turned_jpeg():
    """Stored as 100 x 60, shown as 60 x 100."""
    stream, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 60)).save(stream, "JPEG", exif=exif)
    return stream.getvalue()


def test_dota_classes_may_hold_spaces_and_lack_a_difficulty(read):
    text = f"x1,y1,x2,y2,x3,y3,x4,y4,class\n{QUAD} Boeing 737 1\n{QUAD} small car\n{QUAD} 7 0\n"
    record = read(dota, "a.txt", text)
    assert record.labels == ["Boeing 737", "small car", "7"]
    assert record.ignore.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (QUAD, "found 8 fields"),
        (f"{QUAD} 3 ship 0", "11 fields"),
        (f"{QUAD} ship 0 {QUAD} ship 0", "20 fields"),
        (f"{QUAD} ship 0.93", "difficulty is 0.93"),
        ("0,0,,0,10,5,0,5,ship,0", "'' is not a number"),
        ("0,5 0,5 9,5 0,5 9,5 5,5 0,5 5,5 ship 0", "18 fields"),
    ],
)
def test_dota_refuses_an_ambiguous_line(read, line, cause):
    with pytest.raises(UserError, match=rf"a\.txt:2: .*{cause}"):
        read(dota, "a.txt", f"gsd:1\n{line}\n")


def test_own_classes_are_the_same_for_every_split(write):
    train = dota_files("train", a=f"{QUAD} Ship\n{QUAD} ship\n{QUAD} ship\n{QUAD} buoy\n")
    root = write(train | dota_files("valid", b=f"{QUAD} SHIP\n"))
    for name in "train", "val":
        assert load_split("dota", root, name).classes == ("buoy", "ship")
    assert load_split("dota", root, "val").records[0].labels == ["ship"]
    assert load_split("dota", root, "val", ["raft", "Ship"]).records[0].labels == ["Ship"]


def test_an_unknown_class_is_a_fault(write):
    root = write(dota_files("train", a=f"{QUAD} ship\n{QUAD} shp\n"))
    for dataset, classes in ("dota1.0", None), ("dota", ["ship"]):
        with pytest.raises(UserError, match=r"a\.txt:2: unknown class 'shp'"):
            load_split(dataset, root, "train", classes)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [("b.png", r"b\.png: has no readable labels"), ("a.jpg", r"same name as .*a\.jpg")],
)
def test_an_image_with_missing_or_ambiguous_labels_is_a_fault(write, extra, cause):
    root = write(dota_files("train", a=f"{QUAD} ship\n") | {f"train/images/{extra}": None})
    with pytest.raises(UserError, match=cause):
        load_split("dota", root, "train")


def test_an_archiver_s_leftovers_are_not_labels(write):
    leftovers = {"train/labelTxt/._a.txt": b"\xff", "train/images/__MACOSX/a.png": b""}
    root = write(dota_files("train", a=f"{QUAD} ship\n") | leftovers)
    assert len(load_split("dota", root, "train").records) == 1


def test_tile_names_hold_a_scale_or_a_size(read):
    assert read(dota, "a__b__0.5__824___0.txt", "").tile == Tile("a__b", 824, 0, 0.5)
    assert read(dota, "a__1024__824___7.txt", "").tile == Tile("a", 824, 7, 1.0)


def test_mmrotate_s_cut_objects_are_measured(read):
    lefts = (0.1, 92, 94)  # All, 80% and 60% of each is inside.
    text = "".join(f"{x} 0 {x + 10} 0 {x + 10} 5 {x} 5 ship 2\n" for x in lefts)
    assert read(dota, "a__100__0___0.txt", text).ignore.tolist() == [False, False, True]
    assert read(dota, "a__1__0___0.txt", text).ignore.all()


def test_mmrotate_s_empty_test_labels_are_no_labels(write):
    root = write({"test/images/a__1024__0___0.png": None, "test/annfiles/a__1024__0___0.txt": ""})
    assert not load_split("dota1.0", root, "test").labelled


def test_hrsc_angles_turn_clockwise_on_screen(read):
    values = {"cx": 50, "cy": 50, "w": 50, "h": 0, "ang": np.arctan2(3, 4)}
    ship = "".join(f"<mbox_{key}>{value}</mbox_{key}>" for key, value in values.items())
    record = read(hrsc2016, "1.xml", f"<HRSC_Image><HRSC_Object>{ship}</HRSC_Object></HRSC_Image>")
    np.testing.assert_allclose(record.polygons[0][:2], [[30, 35], [70, 65]])


def test_hrsc_reads_train_and_test_folders(write, downloads):
    files = {k.replace("FullDataSet", "Train"): v for k, v in downloads["hrsc2016"].items()}
    root = write({"Test/AllImages/4.bmp": None} | files)
    assert [record.id for record in load_split("hrsc2016", root, "train").records] == ["1", "2"]
    assert [record.id for record in load_split("hrsc2016", root, "test").records] == ["4"]


def test_ucas_draws_a_fixed_split_where_there_are_no_lists(write):
    stems = [f"{folder}/P{n:04}" for folder in ("CAR", "PLANE") for n in range(1, 11)]
    root = write({f"{s}.png": None for s in stems} | {f"{s}.txt": "" for s in stems})
    train, test = (
        {r.id for r in load_split("ucas-aod", root, s).records} for s in ("train", "test")
    )
    assert (len(train), len(test)) == (15, 5)
    assert train | test == {f"P{first + n:04}" for first in (0, 510) for n in range(1, 11)}


def test_only_exactly_three_hashes_are_dont_care(read):
    texts = ["###", "####", "#1", "###,a", ",", "a\u2028b", '"###"']
    record = read(icdar2015, "gt_img_1.txt", "".join(f"0,0,9,0,9,5,0,5,{t}\n" for t in texts))
    assert record.ignore.tolist() == [True, False, False, False, False, False, True]


def test_mlt_labels_are_not_misread_as_icdar2015(read):
    with pytest.raises(UserError, match="labels of mlt2017"):
        read(icdar2015, "gt_img_1.txt", "0,0,9,0,9,5,0,5,Latin,###\n")


def test_ctw_versions_give_the_same_polygon(read):
    offsets = np.array([[x, 0] for x in range(7)] + [[x, 4] for x in range(6, -1, -1)])
    polygon = offsets + np.array([30, 70])
    first = read(ctw1500, "1001.txt", "30,70,36,74," + ",".join(map(str, offsets.flat)))
    line = ",".join(map(str, polygon.flat))
    second = read(ctw1500, "0001001.txt", f"{line},#####3\n{line},#######\n")
    assert (first.id, first.version, second.id, second.version) == ("1001", 1, "1001", 2)
    np.testing.assert_array_equal(first.polygons + second.polygons, [polygon] * 3)
    assert second.ignore.tolist() == [False, True]


@pytest.mark.parametrize(("name", "key"), [("poly_gt_img1.mat", "polygt"), ("gt_img1.mat", "gt")])
def test_totaltext_reads_matlab_files(read, name, key):
    table, stream = np.empty((2, 6), dtype=object), io.BytesIO()
    table[0] = ["x:", np.int16([1, 9, -5]), "y:", np.uint8([2, 2, 8]), "a", ""]
    table[1] = ["x:", np.int16([4]), "y:", np.int16([6]), "#", "#"]
    savemat(stream, {key: table})
    record = read(totaltext, name, stream.getvalue())
    assert [p.tolist() for p in record.polygons] == [[[1, 2], [9, 2], [-5, 8]], [[4, 6]]]
    assert (record.id, record.ignore.tolist()) == ("img1", [False, True])
    with pytest.raises(UserError, match=rf"{name}: not a readable MATLAB file"):
        read(totaltext, name, stream.getvalue()[:300])


def test_totaltext_text_may_be_ragged_but_is_never_run(read):
    record = read(totaltext, "a.txt", "x: [[1 2]], y: [[3 4]], ornt: [], transcriptions: [u'a'")
    assert (record.polygons[0].tolist(), record.ignore.tolist()) == ([[1, 3], [2, 4]], [False])
    with pytest.raises(UserError, match=r"a\.txt:1: '1\+1' is not a number"):
        read(totaltext, "a.txt", "x: [[1+1]], y: [[3]], ornt: [], transcriptions: []")


def test_cocotext_labels_are_the_validation_set(read):
    record = read(cocotext, "a.json", download("cocotext", ["train", "val"])["cocotext.v2.json"])
    assert (record.id, bounds(record.boxes).tolist()) == ("3", [[10, 20, 50, 40], [60, 5, 90, 15]])


def test_cocotext_does_not_drop_an_image_of_an_unknown_set(read):
    content = {"imgs": {"1": {"set": "vall", "file_name": "a.jpg"}}, "anns": {}, "imgToAnns": {}}
    with pytest.raises(UserError, match="image 1: 'set' should be train or val or test"):
        read(cocotext, "a.json", content)


@pytest.mark.parametrize(
    "names",
    [
        "names: [plane, 'oil, gas', \"it's\"]\nnc: 3\n",
        "path: .\nnames:  # Three.\n- plane  # A comment.\n- oil, gas\n\n- it's\nval: x\n",
        "names:\n  2: 'it''s'\n  0: plane\n# A comment.\n  1: oil, gas\n",
        "names: {0: plane,\n  1: \"oil, gas\", '2': it's}\n",
    ],
)
def test_yolo_names_come_in_any_yaml_style(write, downloads, names):
    split = load_split("yolo-obb", write(downloads["yolo-obb"] | {"data.yaml": names}), "train")
    assert (split.classes, split.records[0].labels) == (("plane", "oil, gas", "it's"), ["oil, gas"])


def test_yolo_without_names_numbers_its_classes(write):
    corners = "0 0 1 0 1 1 0 1"
    labels = {"train/labels/a.txt": f"10 {corners}", "valid/labels/b.txt": f"2 {corners}"}
    root = write({"train/images/a.jpg": None, "valid/images/b.jpg": turned_jpeg(), **labels})
    split = load_split("yolo-obb", root, "val")
    assert split.classes == tuple(map(str, range(11)))
    assert bounds(split.records[0].polygons).tolist() == [[0, 0, 60, 100]]
    assert load_split("yolo-obb", root, "val", ["a", "b", "c"]).records[0].labels == ["c"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [(f"0 {QUAD}", "not pixels"), ("2 0 0 1 0 1 1 0 1", "unknown class 2"), ("0 .5 .5 1 1", "5")],
)
def test_yolo_refuses_other_kinds_of_label(write, downloads, line, cause):
    root = write(downloads["yolo-obb"] | {"labels/train/1.txt": line})
    with pytest.raises(UserError, match=rf"1\.txt:1: .*{cause}"):
        load_split("yolo-obb", root, "train")


@pytest.fixture
def load_coco(write):
    def load(annotation, size=(100, 60), image=None):
        content = {
            "images": [{"id": 1, "file_name": "day\\a.jpg", "width": size[0], "height": size[1]}],
            "categories": [{"id": 0, "name": "unused"}, {"id": 1, "name": "ship"}],
            "annotations": [{"image_id": 1, "category_id": 1, **annotation}],
        }
        root = write({"train/_annotations.coco.json": content, "train/day/a.jpg": image})
        return load_split("coco", root, "train").records[0]

    return load


def test_coco_objects_may_be_in_parts_or_rotated_boxes(load_coco):
    parts = load_coco({"segmentation": [[0, 0, 4, 0, 0, 4], [8, 8, 9, 8, 9, 9]]})
    assert (parts.id, bounds(parts.polygons).tolist()) == ("a", [[0, 0, 9, 9]])
    rotated = load_coco({"bbox": [10, 20, 40, 20], "attributes": {"rotation": 90}})
    np.testing.assert_allclose(bounds(rotated.polygons), [[20, 10, 40, 50]])
    with pytest.raises(UserError, match=r"annotations\[0\]: .*run lengths"):
        load_coco({"segmentation": {"counts": "x", "size": [60, 100]}, "bbox": [0, 0, 1, 1]})


def test_the_stated_size_says_whether_labels_saw_the_exif_rotation(load_coco):
    box = {"bbox": [0, 0, 5, 5]}
    assert load_coco(box, (60, 100), turned_jpeg()).exif
    assert not load_coco(box, (100, 60), turned_jpeg()).exif
    with pytest.raises(UserError, match=r"labels a 200 x 120 picture, but .* is 100 x 60"):
        load_coco(box, (200, 120))


def test_labelme_takes_circles_but_not_lines(write):
    shape = {"label": "tank", "points": [[30, 30], [33, 34]], "shape_type": "circle"}
    root = write({"train/a.png": None, "train/a.json": {"shapes": [shape]}})
    (record,) = load_split("labelme", root, "train").records
    np.testing.assert_allclose(bounds(record.polygons), [[25, 25, 35, 35]])
    write({"train/a.json": {"shapes": [shape, shape | {"shape_type": "line"}]}})
    with pytest.raises(UserError, match=r"a\.json, shapes\[1\]: a 'line' is not an outline"):
        load_split("labelme", root, "train")
