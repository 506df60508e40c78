"""The conventions of labelling tools, against shapes that shapely turns and Pillow draws."""

import base64
import io
import json
import math
from itertools import groupby

import numpy as np
import pycocotools.mask
import pytest
import shapely
from PIL import Image, ImageDraw
from shapely.affinity import rotate, scale

from gwd_ssc.data import load_split, split_names
from gwd_ssc.data.shapes import mask_outline
from gwd_ssc.errors import UserError
from gwd_ssc.synthetic.downloads import download

UPRIGHT = shapely.box(30, 20, 70, 36)
TURNED = rotate(UPRIGHT, 30)  # With y down, that is clockwise on screen.
CORNERS = shapely.get_coordinates(TURNED)[:4].tolist()
OVAL = rotate(scale(shapely.Point(50, 28).buffer(1), 20, 8), 30)
MASK = shapely.contains_xy(TURNED, *np.meshgrid(np.arange(100) + 0.5, np.arange(60) + 0.5))
HALVES = [[30, 20, 45, 20, 45, 36, 30, 36], [55, 20, 70, 20, 70, 36, 55, 36]]


def iou(polygon, expected):
    shape = shapely.Polygon(polygon)
    return (shape & expected).area / (shape | expected).area


def assert_holds(record, expected, least=0.9999):
    (polygon,) = record.polygons
    assert iou(polygon, expected) > least and record.ignore.tolist() == [False]


def runs(pixels):
    lengths = [len(list(group)) for _, group in groupby(pixels)]
    return [0, *lengths] if pixels[0] else lengths


def png(picture):
    stream = io.BytesIO()
    picture.save(stream, "PNG")
    return base64.b64encode(stream.getvalue()).decode()


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


@pytest.fixture
def only(write):
    """The one record of a dataset, read with no format and no split named."""

    def only(files, image="a.png"):
        root = write({image: None} | files if image else files)
        (name,) = split_names("auto", root)
        (record,) = load_split("auto", root, name).records
        return record

    return only


def test_a_mask_s_outline_follows_its_pixels():
    random = np.random.default_rng(0)
    for _ in range(20):
        picture = Image.new("1", (80, 80))
        left, top = random.integers(-10, 30, 2).tolist()
        draw = ImageDraw.Draw(picture)
        draw.pieslice((left, top, left + 50, top + 40), 0, random.integers(200, 340), fill=1)
        mask = np.array(picture)
        outline = shapely.Polygon(np.reshape(mask_outline(mask, 5, 7), (-1, 2)))
        drawn = shapely.contains_xy(outline, *np.meshgrid(np.arange(80) + 5.5, np.arange(80) + 7.5))
        assert np.count_nonzero(drawn != mask) < 0.02 * mask.sum()


def test_a_mask_s_holes_are_filled_and_its_parts_joined():
    mask = np.zeros((60, 100), dtype=bool)
    mask[20:36, 30:70] = True
    mask[25:30, 35:40] = mask[:, 45:55] = False
    assert iou(np.reshape(mask_outline(mask), (-1, 2)), UPRIGHT) > 0.97


def coco(annotation, name="a.png", **others):
    content = {
        "images": [{"id": 1, "file_name": name}],
        "categories": [{"id": 1, "name": "ship"}],
        "annotations": [{"image_id": 1, "category_id": 1, **annotation}],
    }
    return {"result.json": content | others}


PLAIN_RUNS = {"size": [60, 100], "counts": runs(MASK.T.ravel())}
PACKED = pycocotools.mask.encode(np.asfortranarray(MASK, np.uint8))["counts"].decode()


@pytest.mark.parametrize(
    ("annotation", "least"),
    [
        ({"segmentation": CORNERS, "bbox": [30, 20, 40, 16, 0.5]}, 0.9999),
        ({"segmentation": [CORNERS]}, 0.9999),
        ({"segmentation": np.ravel(CORNERS).tolist()}, 0.9999),
        ({"bbox": [50, 28, 40, 16, -30], "bbox_mode": 4}, 0.9999),
        ({"bbox": [30, 20, 40, 16], "segmentation": [[]], "attributes": {"rotation": 30}}, 0.9999),
        ({"segmentation": PLAIN_RUNS, "iscrowd": 1, "attributes": {"occluded": False}}, 0.95),
        ({"segmentation": PLAIN_RUNS | {"counts": PACKED}, "iscrowd": 0}, 0.95),
    ],
)
def test_coco_shapes(only, annotation, least):
    assert_holds(only(coco(annotation)), TURNED, least)


def test_coco_s_own_crowds_stay_ignored(only):
    crowd = {"segmentation": PLAIN_RUNS, "iscrowd": 1, "bbox": [30, 20, 40, 16]}
    assert only(coco(crowd)).ignore.tolist() == [True]


def test_coco_boxes_are_read_as_detectron2_s_only_where_the_file_says_so(only):
    box = {"bbox": [50, 28, 40, 16, -30]}
    signed = {"description": "Automatically generated COCO json file for Detectron2."}
    assert_holds(only(coco(box, info=signed)), TURNED)
    assert_holds(only(coco({"bbox": [30, 20, 70, 36], "bbox_mode": 0})), UPRIGHT)
    with pytest.raises(UserError, match=r"annotations\[0\]: .*five values is ambiguous"):
        only(coco(box))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"counts": [10, 7000]}, "add up to its 6000 pixels"),
        ({"counts": PACKED + "o"}, "should be run lengths"),
        ({"counts": PACKED[:20] + "0"}, "add up to its 6000 pixels"),
        ({"counts": PACKED, "size": [30, 50]}, "Invalid RLE"),
        ({"counts": [6000]}, "the mask is empty"),
        ({"size": [10**6, 10**6]}, "should have 1 to"),
    ],
)
def test_coco_refuses_a_bad_mask(only, change, cause):
    with pytest.raises(UserError, match=rf"annotations\[0\]: .*{cause}"):
        only(coco({"segmentation": PLAIN_RUNS | change}))


@pytest.mark.parametrize(
    "name",
    [
        "..\\..\\tool\\media\\upload\\2\\a.png",
        "C:\\work\\images\\A.PNG",
        "/home/me/a.png",
        "images/0a1b2c3d-a.png",
        "a",
    ],
)
def test_an_image_is_found_by_a_path_from_another_machine(only, name):
    assert only(coco({"bbox": [0, 0, 5, 5]}, name), "images/a.png").id == "a"


def test_a_missing_image_is_not_taken_from_another_split(write):
    content = coco({"bbox": [0, 0, 5, 5]})["result.json"]
    with pytest.raises(UserError, match=r"found no image 'a\.png'"):
        load_split("coco", write({"train.json": content, "val/a.png": None}), "train")


def test_namesakes_get_their_folders_in_their_ids(write):
    (content,) = coco({"bbox": [0, 0, 5, 5]}, "day/a.png").values()
    content["images"] += [{"id": 2, "file_name": "night/a.png"}, {"id": 3, "file_name": "b.png"}]
    root = write({"x.json": content, "day/a.png": None, "night/a.png": None, "day/b.png": None})
    assert [record.id for record in load_split("auto", root, ".").records] == [
        "day_a",
        "night_a",
        "b",
    ]


def test_labelme_joins_the_parts_of_one_class_and_group(only):
    parts = [{"label": "ship", "points": half, "group_id": 0} for half in HALVES]
    assert_holds(only({"a.json": {"shapes": parts}}), UPRIGHT)
    for change in {"label": "buoy"}, {"group_id": 1}, {"group_id": None}:
        assert len(only({"a.json": {"shapes": [parts[0], parts[1] | change]}}).labels) == 2


def test_labelme_s_special_labels_are_no_classes(write):
    shapes = [{"label": name, "points": CORNERS} for name in ("__ignore__", "_background_", "ship")]
    root = write({"a.png": None, "a.json": {"shapes": shapes}})
    for classes in None, ["ship"]:
        split = load_split("auto", root, ".", classes)
        assert (split.classes, split.records[0].ignore.tolist()) == (("ship",), [True, False])


def test_labelme_s_mask_lies_in_its_box(only):
    mask = png(Image.fromarray(MASK[5:55, 20:80].astype(np.uint8)))
    shape = {"label": "ship", "points": [[20, 5], [79, 54]], "shape_type": "mask", "mask": mask}
    assert_holds(only({"a.json": {"shapes": [shape]}}), TURNED, 0.95)


def test_labelme_s_image_may_be_elsewhere_or_within(only, write, cache):
    content = {
        "shapes": [{"label": "ship", "points": CORNERS}],
        "imagePath": "..\\photos\\b.png",
        "imageData": png(Image.new("RGB", (100, 60), "red")),
    }
    record = only({"train/a.json": content}, image=None)
    assert record.id == "a" and record.image.is_relative_to(cache)
    with Image.open(record.image) as picture:
        assert picture.getpixel((0, 0)) == (255, 0, 0)
    assert only({}, "photos/b.png").image == write({}) / "photos/b.png"


def voc(shape, name="<name>ship</name>"):
    return f"<annotation><objects><object>{name}{shape}</object></objects></annotation>"


DIOR_TAGS = [
    f"{axis}_{corner}"
    for corner in ("left_top", "right_top", "right_bottom", "left_bottom")
    for axis in "xy"
]
NUMBERED_TAGS = [f"{axis}{number}" for number in range(1, 5) for axis in "xy"]
BNDBOX = tags(bndbox=tags(xmin=30, ymin=20, xmax=70, ymax=36))
ROLABELIMG = voc(tags(robndbox=tags(cx=50, cy=28, w=40, h=16, angle=math.radians(30))))
DIOR = voc(tags(robndbox=tags(**dict(zip(DIOR_TAGS, np.ravel(CORNERS), strict=True))), angle=0))
DRONE = voc(BNDBOX + tags(polygon=tags(**dict(zip(NUMBERED_TAGS, np.ravel(CORNERS), strict=True)))))
FAIR1M = voc(
    tags(points="".join(tags(point=f"{x},{y}") for x, y in [*CORNERS, CORNERS[0]])),
    tags(coordinate="pixel", possibleresult=tags(name="ship")),
)
FROM_CVAT = voc(BNDBOX + tags(attributes=tags(attribute=tags(name="rotation", value=30))))


@pytest.mark.parametrize("xml", [ROLABELIMG, DIOR, DRONE, FAIR1M, FROM_CVAT])
def test_voc_dialects(only, xml):
    record = only({"a.xml": xml, "a.png.aux.xml": "<PAMDataset/>"})
    assert_holds(record, TURNED)
    assert (record.labels, len(record.polygons[0])) == (["ship"], 4)


def test_dior_s_oriented_boxes_are_read_and_its_upright_ones_are_not(only):
    files = {
        "Annotations/Horizontal Bounding Boxes/a.xml": voc(BNDBOX),
        "Annotations/Oriented Bounding Boxes/a.xml": DIOR,
        "ImageSets/Main/train.txt": "a\n",
        "JPEGImages-test/b.jpg": None,
    }
    assert_holds(only(files, "JPEGImages-trainval/a.jpg"), TURNED)


@pytest.mark.parametrize(
    "folders",
    [
        {"trainimg": "trainlabel", "trainimgr": "trainlabelr"},
        {"part1/images": "part1/labelXml", "part2/images": "part2/labelXml"},
    ],
)
def test_namesakes_pair_with_the_labels_in_the_matching_folder(write, folders):
    files = {}
    for images, labels in folders.items():
        files[f"train/{images}/1.jpg"] = None
        files[f"train/{labels}/1.xml"] = voc(BNDBOX, tags(name=images))
    root = write(files)
    records = load_split("auto", root, "train").records
    assert [record.image for record in records] == [root / f"train/{f}/1.jpg" for f in folders]
    assert [record.labels for record in records] == [[name] for name in folders]


def test_msra_turns_its_box_about_the_centre(only):
    assert_holds(only({"a.gt": f"0 0 30 20 40 16 {math.radians(30)}"}), TURNED)


def test_soda_s_last_category_is_no_class(write, downloads):
    split = load_split("auto", write(downloads["soda-a"]), "train")
    assert (split.classes, split.records[0].labels) == (("ship",), ["ship", "ignore"])


def cvat(shapes):
    image = f'<image name="a.png"><tag label="sunny"/>\n{shapes}</image>'
    return {"annotations.xml": f"<annotations>{image}</annotations>"}


CVAT_RUNS = ", ".join(map(str, runs(MASK[5:55, 20:80].ravel())))


@pytest.mark.parametrize(
    ("shapes", "expected", "least"),
    [
        ('<box label="a" xtl="30" ytl="20" xbr="70" ybr="36" rotation="30"/>', TURNED, 0.9999),
        ('<ellipse label="a" cx="50" cy="28" rx="20" ry="8" rotation="30"/>', OVAL, 0.97),
        (
            f'<mask label="a" rle="{CVAT_RUNS}" left="20" top="5" width="60" height="50"/>',
            TURNED,
            0.95,
        ),
        (
            '<box label="a" group_id="1" xtl="30" ytl="20" xbr="45" ybr="36"/>'
            '<polygon label="a" group_id="1" points="55,20;70,20;70,36;55,36"/>',
            UPRIGHT,
            0.9999,
        ),
    ],
)
def test_cvat_shapes(only, shapes, expected, least):
    assert_holds(only(cvat(shapes)), expected, least)


def test_cvat_refuses_what_has_no_outline(only):
    with pytest.raises(UserError, match=r"annotations\.xml:2: a <polyline> is not an outline"):
        only(cvat('<polyline label="a" points="1,1;5,5"/>'))
    with pytest.raises(UserError, match="export it as 'CVAT for images'"):
        only({"annotations.xml": '<annotations><track id="0"/></annotations>'})


def test_a_cvat_export_may_be_large(only):
    box = '<box label="a" xtl="30" ytl="20" xbr="70" ybr="36"/>'
    assert_holds(only(cvat(box + " " * 5 * 2**20)), UPRIGHT)


SIZE = {"original_width": 100, "original_height": 60}
PERCENT = np.array([1, 100 / 60])
CORNER = shapely.get_coordinates(rotate(shapely.Point(30, 20), 30, (50, 28)))[0] * PERCENT
RECTANGLE = {"x": CORNER[0], "y": CORNER[1], "width": 40, "height": 16 * PERCENT[1], "rotation": 30}


def task(*results, link="/data/upload/1/a.png", **about):
    return {"data": {"ocr": link}, "annotations": [{"result": list(results), **about}]}


def result(kind, value, **about):
    return {"type": kind, "value": value, **SIZE, **about}


def brush(mask):
    """Runs of 8-bit values, with every width of a length at 16 bits."""
    values = np.repeat(mask.ravel() * 255, 4).tolist()
    bits = f"{len(values):032b}{7:05b}" + f"{15:04b}" * 4
    bits += f"000{1:016b}" + "0" * 16  # Two values spelt out.
    bits += "".join(f"100{len(list(run)) - 1:016b}{v:08b}" for v, run in groupby(values[2:]))
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


@pytest.mark.parametrize(
    ("kind", "value", "expected", "least"),
    [
        ("rectanglelabels", RECTANGLE, TURNED, 0.9999),
        ("polygonlabels", {"points": (CORNERS * PERCENT).tolist()}, TURNED, 0.9999),
        (
            "ellipselabels",
            {"x": 50, "y": 28 / 0.6, "radiusX": 20, "radiusY": 8 / 0.6, "rotation": 30},
            OVAL,
            0.97,
        ),
        ("brushlabels", {"format": "rle", "rle": brush(MASK)}, TURNED, 0.95),
    ],
)
def test_label_studio_shapes(only, kind, value, expected, least):
    value = value | {kind: ["ship"]}
    full = task(result(kind, value), result("choices", {"choices": ["sunny"]}))
    brief = {"image": "/data/upload/1/a.png", "label": [value | SIZE], "annotation_id": 1}
    for one in full, brief:
        record = only({"export.json": [one]})
        assert_holds(record, expected, least)
        assert record.labels == ["ship"]


def test_label_studio_s_results_of_one_id_are_one_object(only):
    values = {"rectangle": {}, "labels": {"labels": ["word"]}, "textarea": {"text": ["Exit"]}}
    results = [result(kind, RECTANGLE | value, id="r") for kind, value in values.items()]
    assert only({"export.json": [task(*results)]}).labels == ["word"]


@pytest.mark.parametrize(
    "link",
    ["/data/local-files/?d=set/a%20b.png", "s3://bucket/a b.png", "https://x.test/a%20b.png?key=1"],
)
def test_label_studio_links(only, link):
    files = {"export.json": [task(result("rectangle", RECTANGLE), link=link)]}
    assert only(files, "images/a b.png").id == "a b"


def test_label_studio_gives_one_annotation_a_task_and_leaves_out_the_unlabelled(write):
    def annotation(name, **about):
        return {"result": [result("rectanglelabels", RECTANGLE | {"labels": [name]})], **about}

    old, new = annotation("old", updated_at="2024-01"), annotation("new", updated_at="2024-02")
    skipped = annotation("skipped", updated_at="2024-03", was_cancelled=True)
    annotations = {
        "a": [new, old, skipped],
        "b": [old | {"ground_truth": True}, new],
        "c": [{"result": []}],
        "d": [skipped],
        "e": [],
    }
    tasks = [{"data": {"image": f"{k}.png"}, "annotations": v} for k, v in annotations.items()]
    root = write({"export.json": tasks} | {f"{name}.png": None for name in annotations})
    split = load_split("auto", root, ".")
    assert [record.labels for record in split.records] == [["new"], ["old"], []]
    assert "left out 2 images" in split.notes[0]


def test_ppocr_ignores_what_paddleocr_does_and_finds_a_renamed_folder(only):
    marks = [("###", False), ("*", False), ("a", True), ("#", False)]
    words = [{"points": CORNERS, "transcription": t, "difficult": hard} for t, hard in marks]
    files = {"Label.txt": f"old name/a.png\t{json.dumps(words)}\n", "fileState.txt": "a.png\t1\n"}
    assert only(files).ignore.tolist() == [True, True, True, False]


@pytest.mark.parametrize("dataset", ["coco", "cvat", "label-studio", "labelme", "voc", "dota"])
def test_each_split_has_the_classes_of_all(write, dataset):
    files = download(dataset, ["train", "val"])
    *_, last = (name for name, content in files.items() if "ship" in str(content))
    text = files[last] if isinstance(files[last], str) else json.dumps(files[last])
    root = write(files | {last: "buoy".join(text.rsplit("ship", 1))})
    for split in "train", "val", "trainval":
        assert load_split("auto", root, split).classes == ("buoy", "ship")


def test_an_unreadable_file_is_one_fault(write):
    with pytest.raises(UserError, match=r"^[^\n]*a\.gt:1: not UTF-8 text; save it as UTF-8$"):
        load_split("auto", write({"a.png": None, "a.gt": b"\xff"}), ".")


def test_a_no_break_space_makes_no_new_class(only):
    assert only({"a.xml": voc(BNDBOX, tags(name="small\xa0car"))}).labels == ["small car"]


def test_mmocr_reads_the_detection_task_alone(write, downloads):
    files = downloads["mmocr"]
    recognition = {"data_list": [{"img_path": "word.jpg", "instances": [{"text": "a"}]}]}
    others = {
        "textspotting_train.json": files["textdet_train.json"],
        "textrecog_val.json": recognition,
    }
    root = write(files | others)
    assert split_names("auto", root) == ["train"]
    assert len(load_split("auto", root, "train").records) == 2


YOLO_LINE = "0 0.1 0.1 0.5 0.1 0.5 0.5 0.1 0.5"
SITES = {
    **{f"{site}/images/1.png": None for site in ("north", "south", "west")},
    **{f"{site}/labels/1.txt": YOLO_LINE for site in ("north", "south", "west")},
    "lists/train.txt": "../north/images/1.png\nC:\\old\\south\\images\\1.png\n",
    "val.txt": "./west/images/1.png\n",
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("data.yaml", "train: [north/images, south/images]\nval: west/images"),
        ("data.yaml", "train: [../north/images, ../south/images]\nval: ../west/images"),
        ("data.yaml", "path: /gone\ntrain:\n- north\n- /gone/south/images\nval: west\\images"),
        ("boats.yml", "path: .\ntrain: lists/train.txt\nval: val.txt\ntest:"),
        ("configs/boats.yaml", "path: ..\ntrain: [north/images, south/images]\nval: val.txt"),
    ],
)
def test_yolo_splits_are_what_the_yaml_file_says(write, name, text):
    root = write(SITES | {name: f"{text}\nnames: [ship]\n"})
    for path in root / name, (root / name).parent:
        assert split_names("auto", path) == ["train", "val"]
        for split, sites in ("train", ["north", "south"]), ("val", ["west"]):
            records = load_split("auto", path, split).records
            assert [r.image.resolve() for r in records] == [
                root / s / "images/1.png" for s in sites
            ]
            assert all(record.labels == ["ship"] for record in records)
            assert len({record.id for record in records}) == len(sites)


def test_yolo_does_not_lose_a_folder_or_choose_between_two_files(write):
    root = write(SITES | {"a.yaml": "train: [north/images, east/images]\nnames: [ship]"})
    with pytest.raises(UserError, match=r"a\.yaml: found no 'east/images'"):
        load_split("auto", root, "train")
    write({"b.yaml": "train: west/images\nnames: [ship]"})
    with pytest.raises(UserError, match=r"a\.yaml and b\.yaml name different images"):
        load_split("auto", root, "train")
