"""One tiny scene, laid out as the download of each dataset.

Images are 100 x 60 and numbered from 1 across the splits. An odd one has a box from (10, 20) to
(50, 40), and an ignored one from (60, 5) to (90, 15) where the format can say so. An even one is
empty. A test split has no labels where the real one has none.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

WIDTH, HEIGHT = 100, 60

Files = Iterator[tuple[str, Any]]


class _Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    ignore: bool

    @property
    def points(self) -> list[list[int]]:
        left, top, right, bottom, _ = self
        return [[left, top], [right, top], [right, bottom], [left, bottom]]

    @property
    def corners(self) -> list[int]:
        return [value for point in self.points for value in point]

    @property
    def sized(self) -> list[int]:
        return [self.left, self.top, self.right - self.left, self.bottom - self.top]

    def text(self, legible: str) -> str:
        return "###" if self.ignore else legible


class _Image(NamedTuple):
    split: str
    number: int

    @property
    def boxes(self) -> list[_Box]:
        return [_Box(10, 20, 50, 40, False), _Box(60, 5, 90, 15, True)] * (self.number % 2)


def download(dataset: str, splits: Sequence[str] = ("train",), count: int = 2) -> dict[str, Any]:
    """The files of `count` images in each of `splits` that the dataset has, for `write_files`."""
    names = [split for split in splits for _ in range(count)]
    return dict(_FORMATS[dataset]([_Image(split, n) for n, split in enumerate(names, 1)]))


def write_files(root: Path, files: Mapping[str, Any]) -> Path:
    """Write {path: text, JSON value, bytes, or None for an image} under `root`, and return it."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (WIDTH, HEIGHT), "teal").save(path)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            path.write_bytes(text.encode())
    return root


def _join(values: Iterable[object], separator: str = " ") -> str:
    return separator.join(map(str, values))


def _lines(lines: Iterable[object]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _by_split(images: list[_Image]) -> Iterator[tuple[str, list[_Image]]]:
    for split in dict.fromkeys(image.split for image in images):
        yield split, [image for image in images if image.split == split]


def _dota(images: list[_Image], folder: str = "labelTxt") -> Files:
    for image in images:
        split, number = image
        yield f"{split}/images/P{number}.png", None
        if split != "test" or folder == "labelTxt":
            objects = (f"{_join(box.corners)} ship {box.ignore:d}" for box in image.boxes)
            text = _lines(["imagesource:GoogleEarth", "gsd:0.1", *objects])
            yield f"{split}/{folder.format(split)}/P{number}.txt", text


def _dota15(images: list[_Image]) -> Files:
    yield from _dota(images, "labelTxt-v1.5/DOTA-v1.5_{}")
    # The download's other labels, which must not be read.
    yield "train/labelTxt-v1.5/DOTA-v1.5_train_hbb/P1.txt", ""
    yield "train/labelTxt-v1.0/labelTxt/P1.txt", ""


def _hrsc2016(images: list[_Image]) -> Files:
    def ship(box: _Box) -> str:
        left, top, width, height = box.sized
        sides = (height, width, 1.5707963268) if box.ignore else (width, height, 0)
        values = (left + width // 2, top + height // 2, *sides, int(box.ignore))
        tags = ("mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang", "difficult")
        body = _lines(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags, values, strict=True))
        return f"<HRSC_Object>\n{body}</HRSC_Object>"

    for image in images:
        objects = f"<HRSC_Objects>\n{_lines(map(ship, image.boxes))}</HRSC_Objects>"
        yield f"FullDataSet/AllImages/{image.number}.bmp", None
        yield f"FullDataSet/Annotations/{image.number}.xml", f"<HRSC_Image>{objects}</HRSC_Image>"
    yield f"FullDataSet/AllImages/{len(images) + 1}.bmp", None  # In no list.
    for split, own in _by_split(images):
        yield f"ImageSets/{split}.txt", _lines(image.number for image in own)


def _ucas_aod(images: list[_Image]) -> Files:
    for split, own in _by_split(images):
        ids = []
        for image in own:
            number, is_car = (image.number + 1) // 2, image.number % 2
            stem = f"{'CAR' if is_car else 'PLANE'}/P{number:04}"
            rows = ([*box.corners, 0, *box.sized, ""] for box in image.boxes[:1])
            yield f"{stem}.png", None
            yield f"{stem}.txt", _lines(_join(row, "\t") for row in rows)
            ids.append(f"P{number if is_car else number + 510:04}")
        yield f"ImageSets/{split}.txt", _lines(ids)


def _icdar2013(images: list[_Image]) -> Files:
    for image in images:
        if image.split == "train":
            part, name, separator = "Training", str(image.number), " "
        elif image.split == "test":
            part, name, separator = "Test", f"img_{image.number}", ", "
        else:
            continue
        rows = ([*box[:4], f'"{box.text("1,000")}"'] for box in image.boxes)
        yield f"Challenge2_{part}_Task12_Images/{name}.jpg", None
        yield f"Challenge2_{part}_Task1_GT/gt_{name}.txt", _lines(_join(r, separator) for r in rows)


def _icdar2015(images: list[_Image]) -> Files:
    folders = {
        "train": ("ch4_training_images", "ch4_training_localization_transcription_gt"),
        "test": ("ch4_test_images", "Challenge4_Test_Task1_GT"),
    }
    for image in (image for image in images if image.split in folders):
        pictures, labels = folders[image.split]
        words = (_join([*box.corners, box.text('##"a,b')], ",") for box in image.boxes)
        yield f"{pictures}/img_{image.number}.jpg", None
        yield f"{labels}/gt_img_{image.number}.txt", _lines(words)


def _mlt2017(images: list[_Image]) -> Files:
    for image in images:
        split, number = image
        if split == "test":
            yield f"ch8_test_images/ts_img_{number:05}.jpg", None
            continue
        name, part = ("training", f"_{2 - number % 2}") if split == "train" else ("validation", "")
        words = (_join([*box.corners, "Korean", box.text("서울")], ",") for box in image.boxes)
        yield f"ch8_{name}_images{part}/img_{number}.gif", None
        yield f"ch8_{name}_localization_transcription_gt_v2/gt_img_{number}.txt", _lines(words)


def _ctw1500(images: list[_Image]) -> Files:
    for image in images:
        words = [(_join(box.corners, ","), box.text("A")) for box in image.boxes]
        if image.split == "train":
            boxes = _lines(f"<box><label>{t}</label><segs>{p}</segs></box>" for p, t in words)
            xml = f"<Annotations>\n<image>\n{boxes}</image></Annotations>\n"
            yield f"train_images/{image.number:04}.jpg", None
            yield f"ctw1500_train_labels/{image.number:04}.xml", xml
        elif image.split == "test":
            yield f"test_images/{image.number:04}.jpg", None
            yield f"gt_ctw1500/{image.number:07}.txt", _lines(f"{p},####{t}" for p, t in words)


def _totaltext(images: list[_Image]) -> Files:
    def word(box: _Box) -> str:
        xs, ys = box.corners[::2], box.corners[1::2]
        return (
            f"x: [[{_join(xs[:3])}\n {xs[3]}]], y: [[{_join(ys)}]], "
            f"ornt: [u'{'#' if box.ignore else 'h'}'], transcriptions: [u'#']"
        )

    for image in (image for image in images if image.split != "val"):
        folder, name = image.split.title(), f"img{image.number}"
        yield f"Images/{folder}/{name}.JPG", None
        yield f"txt_format/{folder}/poly_gt_{name}.txt", _lines(map(word, image.boxes))


def _art(images: list[_Image]) -> Files:
    labels = {}
    for image in images:
        name = f"gt_{image.number}"
        if image.split == "train":
            labels[name] = [{"points": b.points, "illegibility": b.ignore} for b in image.boxes]
            yield f"train_images/{name}.jpg", None
        elif image.split == "test":
            yield f"test_part{2 - image.number % 2}_images/{name}.jpg", None
    yield "train_labels.json", labels


def _cocotext(images: list[_Image]) -> Files:
    content: dict[str, dict[str, Any]] = {"imgs": {}, "imgToAnns": {}, "anns": {}}
    for image in (image for image in images if image.split != "test"):
        key, name = str(image.number), f"COCO_{image.number}.jpg"
        ids = [2 * image.number + box.ignore for box in image.boxes]
        content["imgs"][key] = {"file_name": name, "set": image.split}
        content["imgToAnns"][key] = ids
        for number, box in zip(ids, image.boxes, strict=True):
            legibility = "illegible" if box.ignore else "legible"
            word = {"mask": box.corners, "bbox": box.sized, "legibility": legibility}
            content["anns"][str(number)] = word
        yield f"train2014/{name}", None
    yield "cocotext.v2.json", content


def _yolo_obb(images: list[_Image]) -> Files:
    for image in images:
        yield f"images/{image.split}/{image.number}.png", None
        for box in image.boxes[:1]:
            corners = _join(f"{x / WIDTH} {y / HEIGHT}" for x, y in box.points)
            yield f"labels/{image.split}/{image.number}.txt", f"1 {corners}\n"
    yield "data.yaml", "names:\n  0: plane\n  1: ship\n"


def _coco(images: list[_Image]) -> Files:
    def outline(box: _Box) -> dict[str, Any]:
        if not box.ignore:
            return {"segmentation": [box.corners]}
        mask = {"counts": "x", "size": [HEIGHT, WIDTH]}
        return {"segmentation": mask, "bbox": box.sized, "iscrowd": 1}

    size = {"width": WIDTH, "height": HEIGHT}
    for split, own in _by_split(images):
        yield from ((f"{split}/{number}.jpg", None) for _, number in own)
        content = {
            "images": [{"id": n, "file_name": f"{n}.jpg", **size} for _, n in own],
            "categories": [{"id": 5, "name": "ship"}],
            "annotations": [
                {"image_id": i.number, "category_id": 5, **outline(b)} for i in own for b in i.boxes
            ],
        }
        yield f"annotations/instances_{split}.json", content


def _labelme(images: list[_Image]) -> Files:
    def shape(box: _Box) -> dict[str, Any]:
        if not box.ignore:
            return {"label": "ship", "points": box.points, "shape_type": "polygon"}
        ends, flags = box.points[2::-2], {"difficult": True}
        return {"label": "ship", "points": ends, "shape_type": "rectangle", "flags": flags}

    for image in images:
        yield f"{image.split}/{image.number}.jpg", None
        if shapes := list(map(shape, image.boxes)):
            content = {"shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT}
            yield f"{image.split}/{image.number}.json", content


_FORMATS: dict[str, Callable[[list[_Image]], Files]] = {
    "dota1.0": partial(_dota, folder="labelTxt-v1.0/labelTxt"),
    "dota1.5": _dota15,
    "dota2.0": partial(_dota, folder="labelTxt-v2.0/DOTA-v2.0_{}"),
    "hrsc2016": _hrsc2016,
    "ucas-aod": _ucas_aod,
    "icdar2013": _icdar2013,
    "icdar2015": _icdar2015,
    "mlt2017": _mlt2017,
    "ctw1500": _ctw1500,
    "totaltext": _totaltext,
    "art": _art,
    "cocotext": _cocotext,
    "dota": _dota,
    "yolo-obb": _yolo_obb,
    "coco": _coco,
    "labelme": _labelme,
}
