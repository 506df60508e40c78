"""Fonts for captions in any script. Pillow's own has little more than ASCII."""

import os
import sys
from functools import cache, lru_cache
from pathlib import Path

from PIL import ImageFont

from gwd_ssc.errors import UserError

FONT_VARIABLE = "GWD_SSC_FONT"

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_SUFFIXES = (".ttf", ".otf", ".ttc")
# Plain faces with many scripts, on Linux, Windows and macOS.
_PREFERRED = (
    *("dejavusans", "notosans-regular", "notosanscjk-regular", "wqy-microhei", "arial"),
    *("msyh", "malgun", "arial unicode", "pingfang"),
)
_PROBE_SIZE = 16
_NO_CHARACTER = "\U0010ffff"


def fit_caption(caption: str, size: int) -> tuple[str, Font]:
    """The caption and a font that has its characters. Any that no font has is written as a code."""
    characters = frozenset(character for character in caption if not character.isspace())
    path, missing = _best_font(characters, os.environ.get(FONT_VARIABLE) or None)
    codes = {ord(character): f"<U+{ord(character):04X}>" for character in missing}
    return " ".join(caption.translate(codes).split()), _load(path, size)


@lru_cache(4096)
def _best_font(characters: frozenset[str], given: str | None) -> tuple[str | None, frozenset[str]]:
    """The path of the first font that lacks the fewest characters, and those that it lacks."""
    if given and not _opens(given):
        raise UserError(f"{FONT_VARIABLE}: {given} is not a TrueType or OpenType font file")
    best, missing = given, _missing(given, characters)
    for path in _installed_fonts() if missing else []:
        lacking = _missing(path, characters) if _opens(path) else characters
        if len(lacking) < len(missing):
            best, missing = path, lacking
        if not missing:
            break
    return best, missing


def _missing(path: str | None, characters: frozenset[str]) -> frozenset[str]:
    return frozenset(character for character in characters if not _has(path, character))


@cache
def _has(path: str | None, character: str) -> bool:
    """A font draws the same box for every character that it lacks."""
    font = _load(path, _PROBE_SIZE)
    return bytes(font.getmask(character)) != bytes(font.getmask(_NO_CHARACTER))


@cache
def _opens(path: str) -> bool:
    try:
        _has(path, "a")
    except OSError:  # Also a font of bitmaps, which has one size.
        return False
    return True


@lru_cache(16)
def _load(path: str | None, size: int) -> Font:
    return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)


@cache
def _installed_fonts() -> list[str]:
    def rank(path: Path) -> tuple[int, int, str]:
        stem = path.stem.lower()
        preference = _PREFERRED.index(stem) if stem in _PREFERRED else len(_PREFERRED)
        return preference, len(stem), stem  # Bold and italic faces have longer names.

    files = (path for folder in _font_folders() for path in folder.expanduser().rglob("*"))
    fonts = (path for path in files if path.suffix.lower() in _SUFFIXES)
    return [str(path) for path in sorted(fonts, key=rank)]


def _font_folders() -> list[Path]:
    if sys.platform == "win32":
        return [Path("C:/Windows/Fonts"), Path("~/AppData/Local/Microsoft/Windows/Fonts")]
    if sys.platform == "darwin":
        return [Path("/System/Library/Fonts"), Path("/Library/Fonts"), Path("~/Library/Fonts")]
    folders = "/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"
    return [*map(Path, folders), Path(sys.prefix, "fonts")]
