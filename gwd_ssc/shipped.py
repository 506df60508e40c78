"""The configs that come with the package."""

from difflib import get_close_matches
from pathlib import Path

from gwd_ssc.errors import UserError

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIGS.glob("[!_]*/[!_]*.py"))}


def find_config(name: str | Path) -> Path:
    """A config file, or the shipped config of that name."""
    if Path(name).is_file():
        return Path(name)
    shipped, stem = shipped_configs(), str(name).removesuffix(".py")
    if stem in shipped:
        return shipped[stem]
    alike = ", ".join(get_close_matches(Path(stem).name, shipped, cutoff=0))
    raise UserError(f"{name} is neither a file nor a shipped config, such as {alike}")
