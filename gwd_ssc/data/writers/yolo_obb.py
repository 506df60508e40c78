"""Ultralytics' YOLO-OBB: a class number and eight fractions of the image's sides."""

from collections.abc import Sequence

from gwd_ssc.data.writers.writer import LabelledImage, Writer

_FURTHEST = (-1, 2)  # A reader takes anything further for pixels.
_TRAINING_SPLITS = ("train", "trainval", ".")
_ULTRALYTICS_RANGE = (-0.01, 1.01)


class YOLOOBB(Writer):
    label_file = "labels/{}.txt"
    root_file = "data.yaml"

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self._numbers = self.number_classes([])

    def label_text(self, image: LabelledImage) -> str:
        shapes = [shape for shape in image.shapes if not shape.ignore]
        self.note("ignored objects left out, as YOLO has none", len(image.shapes) - len(shapes))
        fractions = (self.quadrilaterals(shapes) / image.size).clip(*_FURTHEST).reshape(-1, 8)
        if (fractions != fractions.clip(*_ULTRALYTICS_RANGE)).any():
            self.note("images with a corner outside, which Ultralytics skips (see convert --clip)")
        line = "%d" + " %.8f" * 8 + "\n"
        columns = zip(shapes, fractions.tolist(), strict=True)
        return "".join(line % (self._numbers[shape.label], *row) for shape, row in columns)

    def root_text(self, splits: Sequence[str]) -> str:
        import yaml

        folders = {split: f"{split}/images".removeprefix("./") for split in splits}
        content: dict[str, object] = {}
        if training := next((split for split in _TRAINING_SPLITS if split in folders), None):
            # Ultralytics needs both keys. Where they are equal, our reader sees no validation.
            content["train"] = content["val"] = folders.pop(training)
        content |= {**folders, "names": dict(enumerate(self.classes))}
        return yaml.safe_dump(content, allow_unicode=True, sort_keys=False)


WRITER = YOLOOBB
