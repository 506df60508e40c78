"""One tiny scene, laid out as the download of each dataset.

The first of two 100 x 60 images has a box from (10, 20) to (50, 40), and an ignored one from
(60, 5) to (90, 15) where the format can say so. The second is empty.
"""

import json

import pytest
from PIL import Image

BOX = [10, 20, 50, 20, 50, 40, 10, 40]
IGNORED = [60, 5, 90, 5, 90, 15, 60, 15]


def join(values, separator=" "):
    return separator.join(map(str, values))


def points(values):
    return [values[index : index + 2] for index in range(0, len(values), 2)]


def two(image, label, text, empty="", names=("1", "2")):
    """Paths with `{}` for the name. None stands for an image."""
    first, second = names
    labels = {label.format(first): text, label.format(second): empty}
    return {image.format(first): None, image.format(second): None, **labels}


def dota(folder):
    text = f"imagesource:GoogleEarth\ngsd:0.1\n{join(BOX)} ship 0\n{join(IGNORED)} ship 1\n"
    return two("train/images/P{}.png", f"train/{folder}/P{{}}.txt", text, "gsd:null\n")


def hrsc_ship(*values):
    tags = ("mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang", "difficult")
    body = "".join(f"<{tag}>{value}</{tag}>\n" for tag, value in zip(tags, values, strict=True))
    return f"<HRSC_Object>\n{body}</HRSC_Object>\n"


def totaltext_word(box, orientation, text):
    xs, ys = box[::2], box[1::2]
    return (
        f"x: [[{join(xs[:3])}\n {xs[3]}]], y: [[{join(ys)}]], "
        f"ornt: [u'{orientation}'], transcriptions: [u'{text}']\n"
    )


def cocotext_word(box, legibility):
    return {"mask": box, "bbox": [*box[:2], box[4] - box[0], box[5] - box[1]], **legibility}


def labelme_file(*shapes):
    return {"shapes": shapes, "imageWidth": 100, "imageHeight": 60}


DOWNLOADS = {
    "dota": dota("labelTxt"),
    "dota1.0": dota("labelTxt-v1.0/labelTxt"),
    "dota1.5": {
        **dota("labelTxt-v1.5/DOTA-v1.5_train"),
        "train/labelTxt-v1.5/DOTA-v1.5_train_hbb/P1.txt": "",
        "train/labelTxt-v1.0/labelTxt/P1.txt": "",
    },
    "dota2.0": dota("labelTxt-v2.0/DOTA-v2.0_train"),
    "hrsc2016": {
        **two(
            "FullDataSet/AllImages/{}.bmp",
            "FullDataSet/Annotations/{}.xml",
            "<HRSC_Image>\n<HRSC_Objects>\n"
            + hrsc_ship(30, 30, 40, 20, 0, 0)
            + hrsc_ship(75, 10, 10, 30, 1.5707963268, 1)
            + "</HRSC_Objects>\n</HRSC_Image>\n",
            "<HRSC_Image><HRSC_Objects/></HRSC_Image>",
        ),
        "FullDataSet/AllImages/3.bmp": None,
        "ImageSets/train.txt": "1\n2\n",
    },
    "ucas-aod": {
        **two(
            "{}/P0001.png",
            "{}/P0001.txt",
            join([*BOX, 0, 10, 20, 40, 20], "\t") + "\t\n",
            names=("CAR", "PLANE"),
        ),
        "ImageSets/train.txt": "P0001\nP0511\n",
    },
    "icdar2013": two(
        "Challenge2_Training_Task12_Images/{}.jpg",
        "Challenge2_Training_Task1_GT/gt_{}.txt",
        '10 20 50 40 "1,000"\n60 5 90 15 "###"\n',
    ),
    "icdar2015": two(
        "ch4_training_images/img_{}.jpg",
        "ch4_training_localization_transcription_gt/gt_img_{}.txt",
        f'{join(BOX, ",")},##"a,b\n{join(IGNORED, ",")},###\n',
    ),
    "mlt2017": two(
        "ch8_training_images_{0}/img_{0}.gif",
        "ch8_training_localization_transcription_gt_v2/gt_img_{}.txt",
        f"{join(BOX, ',')},Korean,서울\n{join(IGNORED, ',')},None,###\n",
    ),
    "ctw1500": two(
        "train_images/000{}.jpg",
        "ctw1500_train_labels/000{}.xml",
        f"<Annotations>\n<image>\n<box><label>A</label><segs>{join(BOX, ',')}</segs></box>\n"
        f"<box><label>###</label><segs>{join(IGNORED, ',')}</segs></box>\n</image></Annotations>\n",
        "<Annotations><image/></Annotations>",
    ),
    "totaltext": two(
        "Images/Train/img{}.JPG",
        "txt_format/Train/poly_gt_img{}.txt",
        totaltext_word(BOX, "h", "#") + totaltext_word(IGNORED, "#", "#"),
    ),
    "art": {
        "train_images/gt_1.jpg": None,
        "train_images/gt_2.jpg": None,
        "train_labels.json": {
            "gt_1": [
                {"points": points(BOX), "illegibility": False},
                {"points": points(IGNORED), "illegibility": True},
            ],
            "gt_2": [],
        },
    },
    "cocotext": {
        **{f"train2014/COCO_{number}.jpg": None for number in (1, 2, 3)},
        "cocotext.v2.json": {
            "imgs": {
                str(number): {"file_name": f"COCO_{number}.jpg", "set": name}
                for number, name in enumerate(("train", "train", "val"), 1)
            },
            "imgToAnns": {"1": [7, 8], "2": [], "3": [7]},
            "anns": {
                "7": cocotext_word(BOX, {"legibility": "legible"}),
                "8": cocotext_word(IGNORED, {"legibility": "illegible"}),
            },
        },
    },
    "yolo-obb": {
        "images/train/1.png": None,
        "images/train/2.png": None,
        "labels/train/1.txt": f"1 0.1 {1 / 3} 0.5 {1 / 3} 0.5 {2 / 3} 0.1 {2 / 3}\n",
        "data.yaml": "names:\n  0: plane\n  1: ship\n",
    },
    "coco": {
        "train/1.jpg": None,
        "train/2.jpg": None,
        "annotations/instances_train.json": {
            "images": [
                {"id": number, "file_name": f"{number}.jpg", "width": 100, "height": 60}
                for number in (1, 2)
            ],
            "categories": [{"id": 5, "name": "ship"}],
            "annotations": [
                {"image_id": 1, "category_id": 5, "segmentation": [BOX]},
                {
                    "image_id": 1,
                    "category_id": 5,
                    "segmentation": {"counts": "x", "size": [60, 100]},
                    "bbox": [60, 5, 30, 10],
                    "iscrowd": 1,
                },
            ],
        },
    },
    "labelme": {
        "train/1.jpg": None,
        "train/2.jpg": None,
        "train/1.json": labelme_file(
            {"label": "ship", "points": points(BOX), "shape_type": "polygon"},
            {
                "label": "ship",
                "points": [[90, 15], [60, 5]],
                "shape_type": "rectangle",
                "flags": {"difficult": True},
            },
        ),
    },
}


@pytest.fixture
def write(tmp_path):
    """Write {path: text, JSON value, bytes, or None for an image} under one root, and return it."""
    root = tmp_path / "root"

    def write(files):
        for name, content in files.items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                Image.new("RGB", (100, 60), "teal").save(path)
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                text = content if isinstance(content, str) else json.dumps(content, indent=1)
                path.write_bytes(text.encode())
        return root

    return write


@pytest.fixture
def downloads():
    return DOWNLOADS
