import re

import pytest

from gwd_ssc.cli import main


@pytest.mark.parametrize(
    ("name", "label", "least"), [("aerial", "AP50", 0.8), ("text", "F-measure", 0.7)]
)
def test_the_demo_learns_and_draws(tmp_path, capsys, name, label, least):
    assert main(["demo", name, "--work-dir", str(tmp_path)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 3
    assert float(re.search(rf"{label} ([\d.]+)", lines[1])[1]) >= least
    assert len(list((tmp_path / name / "pictures").iterdir())) == 12
    assert (tmp_path / name / "model.safetensors").exists()
