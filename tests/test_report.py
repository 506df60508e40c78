import re
from html.parser import HTMLParser

import numpy as np
from PIL import Image

from gwd_ssc.data import Record
from gwd_ssc.report import write_report
from gwd_ssc.scoring import Detections, evaluate

NAME = '</title><script>alert("x")</script> & <b'
SQUARE = np.array([[0, 0], [10, 0], [10, 10], [0, 10]], float)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def of(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.tags if name == tag]


def test_mistakes_are_marked_and_names_stay_text(tmp_path):
    Image.new("RGB", (4000, 3000)).save(tmp_path / "a.jpg")
    labels = [SQUARE + 2500, SQUARE + 2600, SQUARE + 2700, SQUARE + 2800]
    record = Record(NAME, tmp_path / "a.jpg", labels, [NAME] * 4, np.array([0, 0, 0, 1], bool))
    found = Detections(
        np.array([labels[0], SQUARE + 2550, labels[1]]), np.array([0.9, 0.8, 0.7]), [NAME] * 3
    )
    evaluation = evaluate("dota", [record], {NAME: found})
    write_report(tmp_path / "report.html", NAME, [{"step": 1, NAME: 2.0}], evaluation)
    page = Page(tmp_path / "report.html")
    assert sorted(page.of("polygon", "class")) == ["false", "ignored", "missed", "true", "true"]
    assert "script" not in dict(page.tags) and page.texts.count(NAME) >= 5
    assert all(link.startswith("data:image/jpeg") for link in page.of("image", "href"))
    # Precision is 1 up to a recall of 1/3, and 2/3 up to 2/3.
    assert f"{100 * (4 + 3 * 2 / 3) / 11:.2f}" in page.texts


def test_a_test_run_reports_its_model_s_training(demo):
    (path,) = demo("text").glob("2*/report.html")
    page = Page(path)
    assert {"Score on 60 images", "Precision and recall", "loss_mask"} <= set(page.texts)
    total = np.array(re.split("[ ,]", page.of("polyline", "points")[1]), float)[1::2]
    assert total[-20:].mean() > total[:20].mean() + 50  # Down the page.
