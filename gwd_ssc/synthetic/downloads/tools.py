"""The files that each labelling tool saves."""

import io
import json
from typing import Any

from PIL import Image

from gwd_ssc.synthetic.downloads.sample import (
    HEIGHT,
    WIDTH,
    Box,
    Files,
    Picture,
    by_split,
    join,
    lines,
)


def yolo_obb(images: list[Picture]) -> Files:
    for image in images:
        yield f"images/{image.split}/{image.number}.png", None
        for box in image.boxes[:1]:
            corners = join(f"{x / WIDTH} {y / HEIGHT}" for x, y in box.points)
            yield f"labels/{image.split}/{image.number}.txt", f"1 {corners}\n"
    yield "data.yaml", "names:\n  0: plane\n  1: ship\n"


def coco(images: list[Picture]) -> Files:
    def outline(box: Box) -> dict[str, Any]:
        if not box.ignore:
            return {"segmentation": [box.corners]}
        mask = {"counts": "x", "size": [HEIGHT, WIDTH]}
        return {"segmentation": mask, "bbox": box.sized, "iscrowd": 1}

    size = {"width": WIDTH, "height": HEIGHT}
    for split, own in by_split(images):
        yield from ((f"{split}/{number}.jpg", None) for _, number in own)
        content = {
            "images": [{"id": n, "file_name": f"{n}.jpg", **size} for _, n in own],
            "categories": [{"id": 5, "name": "ship"}],
            "annotations": [
                {"image_id": i.number, "category_id": 5, **outline(b)} for i in own for b in i.boxes
            ],
        }
        yield f"annotations/instances_{split}.json", content


def labelme(images: list[Picture]) -> Files:
    def shape(box: Box) -> dict[str, Any]:
        if not box.ignore:
            return {"label": "ship", "points": box.points, "shape_type": "polygon"}
        ends, flags = box.points[2::-2], {"difficult": True}
        return {"label": "ship", "points": ends, "shape_type": "rectangle", "flags": flags}

    for image in images:
        yield f"{image.split}/{image.number}.jpg", None
        if shapes := list(map(shape, image.boxes)):
            content = {"shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT}
            yield f"{image.split}/{image.number}.json", content


def voc(images: list[Picture]) -> Files:
    def element(box: Box) -> str:
        tags = zip(("xmin", "ymin", "xmax", "ymax"), box[:4], strict=True)
        sides = lines(f"<{tag}>{value}</{tag}>" for tag, value in tags)
        about = f"<name>ship</name><difficult>{box.ignore:d}</difficult>"
        return f"<object>{about}<bndbox>\n{sides}</bndbox></object>"

    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    for image in images:
        objects = lines(map(element, image.boxes))
        yield f"JPEGImages/{image.number}.jpg", None
        yield f"SegmentationClass/{image.number}.png", None  # A mask, which must not be read.
        yield f"Annotations/{image.number}.xml", f"<annotation>{size}\n{objects}</annotation>\n"
    for split, own in by_split(images):
        yield f"ImageSets/Main/{split}.txt", lines(image.number for image in own)


def cvat(images: list[Picture]) -> Files:
    def shape(box: Box) -> str:
        points = join((join(point, ",") for point in box.points), ";")
        flag = f'<attribute name="difficult">{str(box.ignore).lower()}</attribute>'
        return f'<polygon label="ship" points="{points}">{flag}</polygon>'

    elements = []
    for image in images:
        subset = {"val": "Validation"}.get(image.split, image.split.title())
        about = f'name="{image.number}.jpg" subset="{subset}" width="{WIDTH}" height="{HEIGHT}"'
        elements.append(f"<image {about}>\n{lines(map(shape, image.boxes))}</image>")
        yield f"images/{subset}/{image.number}.jpg", None
    yield "annotations.xml", f"<annotations>\n{lines(elements)}</annotations>\n"


def label_studio(images: list[Picture]) -> Files:
    def result(box: Box) -> dict[str, Any]:
        left, top, width, height = box.sized
        value = {
            **{"x": 100 * left / WIDTH, "width": 100 * width / WIDTH},
            **{"y": 100 * top / HEIGHT, "height": 100 * height / HEIGHT},
            **{"rotation": 0, "rectanglelabels": ["ship"]},
        }
        size = {"original_width": WIDTH, "original_height": HEIGHT}
        return {"type": "rectanglelabels", **size, "value": value}

    for split, own in by_split(images):
        tasks = []
        for image in own:
            annotation = {"result": [result(box) for box in image.boxes[:1]]}
            link = f"/data/upload/1/0a1b2c3d-{image.number}.jpg"
            tasks.append({"annotations": [annotation], "data": {"image": link}})
            yield f"images/{image.number}.jpg", None
        yield f"{split}.json", tasks


def ppocr(images: list[Picture]) -> Files:
    for split, own in by_split(images):
        rows = []
        for image in own:
            words = [{"transcription": b.text("Café"), "points": b.points} for b in image.boxes]
            rows.append(f"{split}/{image.number}.jpg\t{json.dumps(words, ensure_ascii=False)}")
            yield f"{split}/{image.number}.jpg", None
        yield f"{split}/Label.txt", lines(rows)


def mmocr(images: list[Picture]) -> Files:
    for split, own in by_split(images):
        entries = []
        for image in own:
            name = f"textdet_imgs/{split}/{image.number}.jpg"
            words = [{"polygon": box.corners, "ignore": box.ignore} for box in image.boxes]
            entries.append({"img_path": name, "width": WIDTH, "height": HEIGHT, "instances": words})
            yield name, None
        yield f"textdet_{split}.json", {"data_list": entries}


def geojson(images: list[Picture]) -> Files:
    def feature(box: Box) -> dict[str, Any]:
        ring = [[x, HEIGHT - y] for x, y in [*box.points, box.points[0]]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        properties = {"class": "ship", "ignore": box.ignore}
        return {"type": "Feature", "properties": properties, "geometry": geometry}

    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    for image in images:
        features = list(map(feature, image.boxes))
        content = {"type": "FeatureCollection", "crs": crs, "features": features}
        yield f"{image.split}/{image.number}.tif", _geotiff()
        yield f"{image.split}/{image.number}.geojson", content


def _geotiff() -> bytes:
    """A metre a pixel in EPSG:3857, with its bottom left corner at the origin."""
    pixel_scale, tie_point, geo_keys = 33550, 33922, 34735
    tags = {
        pixel_scale: (1.0, 1.0, 0.0),
        tie_point: (0.0, 0.0, 0.0, 0.0, float(HEIGHT), 0.0),
        # A header, then: the system is projected, and has this code.
        geo_keys: (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 3857),
    }
    stream = io.BytesIO()
    Image.new("RGB", (WIDTH, HEIGHT), "teal").save(stream, "TIFF", tiffinfo=tags)
    return stream.getvalue()
