import pytest
from mmengine import DictAction

from gwd_ssc.cli import main
from gwd_ssc.cli.options import parse_options
from gwd_ssc.shipped import shipped_configs


@pytest.mark.parametrize(
    "text",
    [
        *("1", "-0.5", "1e-3", "True", "false", "None", "word", "50:95", "'quoted'", "", "[]"),
        *("1,2", "a, b,", "[1024]", "(1,2)", "[(720,1280), (360,640)]", "[(0,None)]", "[1,[2]],3"),
    ],
)
def test_values_are_read_as_mmengine_reads_them(text):
    assert repr(parse_options([f"key={text}"])["key"]) == repr(DictAction._parse_iterable(text))


def test_a_mistyped_setting_in_a_file_is_refused_with_its_line(tmp_path, capsys):
    config = tmp_path / "mine.py"
    base = f"_base_ = {str(shipped_configs()['demo_aerial'])!r}\n"
    config.write_text(f"{base}side = 96\nimage_scales = (side, side)\n")
    assert main(["train", str(config), "--work-dir", str(tmp_path)]) == 1
    message = "mine.py:3: image_scales is not a setting here; the nearest is image_scale"
    assert message in capsys.readouterr().err
