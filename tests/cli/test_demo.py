import re

import pytest


@pytest.mark.parametrize(
    ("name", "label", "least"), [("aerial", "AP50", 0.8), ("text", "F-measure", 0.7)]
)
def test_the_demo_learns_and_draws(demo, name, label, least):
    folder = demo(name)
    lines = (folder / "printed.txt").read_text().splitlines()
    assert len(lines) == 3
    assert float(re.search(rf"{label} ([\d.]+)", lines[1])[1]) >= least
    assert len(list((folder / "pictures").iterdir())) == 12
    assert (folder / "model.safetensors").exists()
