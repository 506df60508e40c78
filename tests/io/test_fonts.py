import numpy as np
import pytest

from gwd_ssc.errors import UserError
from gwd_ssc.io import fonts
from gwd_ssc.io.drawing import draw_polygons


def write_font(path, characters):
    """A font that draws ASCII and `characters` as solid blocks, and the rest as a thin bar."""
    builder = pytest.importorskip("fontTools.fontBuilder").FontBuilder(1000, isTTF=True)
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    glyphs = {}
    for name, width in (".notdef", 100), ("block", 1000):
        pen = TTGlyphPen(None)
        pen.moveTo((0, 0))
        for point in (0, 800), (width, 800), (width, 0):
            pen.lineTo(point)
        pen.closePath()
        glyphs[name] = pen.glyph()
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys([*range(33, 127), *map(ord, characters)], "block"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable(dict(familyName="Blocks", styleName="Regular"))
    builder.save(path)
    return str(path)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Stands in for the system's folders of fonts."""
    monkeypatch.setattr(fonts, "_font_folders", lambda: [tmp_path])
    monkeypatch.delenv(fonts.FONT_VARIABLE, raising=False)
    for name in "_installed_fonts", "_best_font":
        monkeypatch.setattr(fonts, name, getattr(fonts, name).__wrapped__)  # Without its cache.
    return tmp_path


def test_each_caption_gets_an_installed_font_that_has_it(folder):
    (folder / "a.ttf").write_text("damaged")
    european, wide = write_font(folder / "b.ttf", "éЖ"), write_font(folder / "c.TTF", "é船")
    for caption, expected in ("café 0.9", european), ("Ж", european), ("船 é", wide):
        text, font = fonts.fit_caption(caption, 16)
        assert (text, font.path) == (caption, expected)
    assert fonts.fit_caption("ship 0.9", 16)[1].path not in (european, wide)
    square = np.array([[5, 40], [55, 40], [55, 55], [5, 55]])
    drawn = draw_polygons(np.zeros((60, 60, 3), np.uint8), [square], (255, 0, 0), ["船"])
    assert (drawn[:38, :, 0] == 255).sum() >= 16 * 12


def test_what_no_font_has_is_a_code_and_not_a_box(folder):
    assert fonts.fit_caption("船\n1", 16)[0] == "<U+8239> 1"


def test_the_user_s_font_comes_first(folder, tmp_path_factory, monkeypatch):
    write_font(folder / "installed.ttf", "船")
    given = write_font(tmp_path_factory.mktemp("own") / "own.ttf", "船")
    monkeypatch.setenv(fonts.FONT_VARIABLE, given)
    assert fonts.fit_caption("船", 16)[1].path == given
    monkeypatch.setenv(fonts.FONT_VARIABLE, "absent.ttf")
    with pytest.raises(UserError, match=r"absent\.ttf is not"):
        fonts.fit_caption("船", 16)
