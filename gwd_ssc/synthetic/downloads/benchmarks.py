"""The files of each benchmark's download."""

from typing import Any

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


def dota(images: list[Picture], folder: str = "labelTxt") -> Files:
    for image in images:
        split, number = image
        yield f"{split}/images/P{number}.png", None
        if split != "test" or folder == "labelTxt":
            objects = (f"{join(box.corners)} ship {box.ignore:d}" for box in image.boxes)
            text = lines(["imagesource:GoogleEarth", "gsd:0.1", *objects])
            yield f"{split}/{folder.format(split)}/P{number}.txt", text


def dota15(images: list[Picture]) -> Files:
    yield from dota(images, "labelTxt-v1.5/DOTA-v1.5_{}")
    # The download's other labels, which must not be read.
    yield "train/labelTxt-v1.5/DOTA-v1.5_train_hbb/P1.txt", ""
    yield "train/labelTxt-v1.0/labelTxt/P1.txt", ""


def hrsc2016(images: list[Picture]) -> Files:
    def ship(box: Box) -> str:
        left, top, width, height = box.sized
        sides = (height, width, 1.5707963268) if box.ignore else (width, height, 0)
        values = (left + width // 2, top + height // 2, *sides, int(box.ignore))
        tags = ("mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang", "difficult")
        body = lines(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags, values, strict=True))
        return f"<HRSC_Object>\n{body}</HRSC_Object>"

    for image in images:
        objects = f"<HRSC_Objects>\n{lines(map(ship, image.boxes))}</HRSC_Objects>"
        yield f"FullDataSet/AllImages/{image.number}.bmp", None
        yield f"FullDataSet/Annotations/{image.number}.xml", f"<HRSC_Image>{objects}</HRSC_Image>"
    yield f"FullDataSet/AllImages/{len(images) + 1}.bmp", None  # In no list.
    for split, own in by_split(images):
        yield f"ImageSets/{split}.txt", lines(image.number for image in own)


def ucas_aod(images: list[Picture]) -> Files:
    for split, own in by_split(images):
        ids = []
        for image in own:
            number, is_car = (image.number + 1) // 2, image.number % 2
            stem = f"{'CAR' if is_car else 'PLANE'}/P{number:04}"
            rows = ([*box.corners, 0, *box.sized, ""] for box in image.boxes[:1])
            yield f"{stem}.png", None
            yield f"{stem}.txt", lines(join(row, "\t") for row in rows)
            ids.append(f"P{number if is_car else number + 510:04}")
        yield f"ImageSets/{split}.txt", lines(ids)


def icdar2013(images: list[Picture]) -> Files:
    for image in images:
        if image.split == "train":
            part, name, separator = "Training", str(image.number), " "
        elif image.split == "test":
            part, name, separator = "Test", f"img_{image.number}", ", "
        else:
            continue
        rows = ([*box[:4], f'"{box.text("1,000")}"'] for box in image.boxes)
        yield f"Challenge2_{part}_Task12_Images/{name}.jpg", None
        yield f"Challenge2_{part}_Task1_GT/gt_{name}.txt", lines(join(r, separator) for r in rows)


def icdar2015(images: list[Picture]) -> Files:
    folders = {
        "train": ("ch4_training_images", "ch4_training_localization_transcription_gt"),
        "test": ("ch4_test_images", "Challenge4_Test_Task1_GT"),
    }
    for image in (image for image in images if image.split in folders):
        pictures, labels = folders[image.split]
        words = (join([*box.corners, box.text('##"a,b')], ",") for box in image.boxes)
        yield f"{pictures}/img_{image.number}.jpg", None
        yield f"{labels}/gt_img_{image.number}.txt", lines(words)


def mlt2017(images: list[Picture]) -> Files:
    for image in images:
        split, number = image
        if split == "test":
            yield f"ch8_test_images/ts_img_{number:05}.jpg", None
            continue
        name, part = ("training", f"_{2 - number % 2}") if split == "train" else ("validation", "")
        words = (join([*box.corners, "Korean", box.text("서울")], ",") for box in image.boxes)
        yield f"ch8_{name}_images{part}/img_{number}.gif", None
        yield f"ch8_{name}_localization_transcription_gt_v2/gt_img_{number}.txt", lines(words)


def ctw1500(images: list[Picture]) -> Files:
    for image in images:
        words = [(join(box.corners, ","), box.text("A")) for box in image.boxes]
        if image.split == "train":
            boxes = lines(f"<box><label>{t}</label><segs>{p}</segs></box>" for p, t in words)
            xml = f"<Annotations>\n<image>\n{boxes}</image></Annotations>\n"
            yield f"train_images/{image.number:04}.jpg", None
            yield f"ctw1500_train_labels/{image.number:04}.xml", xml
        elif image.split == "test":
            yield f"test_images/{image.number:04}.jpg", None
            yield f"gt_ctw1500/{image.number:07}.txt", lines(f"{p},####{t}" for p, t in words)


def totaltext(images: list[Picture]) -> Files:
    def word(box: Box) -> str:
        xs, ys = box.corners[::2], box.corners[1::2]
        return (
            f"x: [[{join(xs[:3])}\n {xs[3]}]], y: [[{join(ys)}]], "
            f"ornt: [u'{'#' if box.ignore else 'h'}'], transcriptions: [u'#']"
        )

    for image in (image for image in images if image.split != "val"):
        folder, name = image.split.title(), f"img{image.number}"
        yield f"Images/{folder}/{name}.JPG", None
        yield f"txt_format/{folder}/poly_gt_{name}.txt", lines(map(word, image.boxes))


def art(images: list[Picture]) -> Files:
    labels = {}
    for image in images:
        name = f"gt_{image.number}"
        if image.split == "train":
            labels[name] = [{"points": b.points, "illegibility": b.ignore} for b in image.boxes]
            yield f"train_images/{name}.jpg", None
        elif image.split == "test":
            yield f"test_part{2 - image.number % 2}_images/{name}.jpg", None
    yield "train_labels.json", labels


def cocotext(images: list[Picture]) -> Files:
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


def dota10(images: list[Picture]) -> Files:
    return dota(images, "labelTxt-v1.0/labelTxt")


def dota20(images: list[Picture]) -> Files:
    return dota(images, "labelTxt-v2.0/DOTA-v2.0_{}")


def msra_td500(images: list[Picture]) -> Files:
    for image in images:
        rows = ([index, int(box.ignore), *box.sized, 0.0] for index, box in enumerate(image.boxes))
        yield f"{image.split}/IMG_{image.number:04}.JPG", None
        yield f"{image.split}/IMG_{image.number:04}.gt", lines(map(join, rows))


def soda_a(images: list[Picture]) -> Files:
    categories = [{"id": 4, "name": "ship"}, {"id": 9, "name": "ignore"}]
    for image in images:
        name = f"{image.number:05}"
        objects = [{"category_id": 9 if b.ignore else 4, "poly": b.corners} for b in image.boxes]
        about = {"file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT}
        content = {"images": about, "annotations": objects, "categories": categories}
        yield f"Images/{name}.jpg", None
        yield f"Annotations/{image.split}/{name}.json", content
