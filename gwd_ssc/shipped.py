"""The configs that come with the package, and those that come with MMRotate."""

import importlib.util
from difflib import get_close_matches
from pathlib import Path

from gwd_ssc.errors import UserError

_ZOO = "mmrotate::"
_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIGS.glob("[!_]*/[!_]*.py"))}


def find_config(name: str | Path) -> Path:
    """A config file, the shipped config of that name, or MMRotate's as 'mmrotate::NAME'."""
    if Path(name).is_file():
        return Path(name)
    if str(name).startswith(_ZOO):
        return _find_zoo_config(str(name).removeprefix(_ZOO))
    shipped, stem = shipped_configs(), str(name).removesuffix(".py")
    if stem in shipped:
        return shipped[stem]
    alike = ", ".join(get_close_matches(Path(stem).name, shipped, cutoff=0))
    raise UserError(f"{name} is neither a file nor a shipped config, such as {alike}")


def _find_zoo_config(name: str) -> Path:
    """`name` may leave out the family's folder and the suffix."""
    package = importlib.util.find_spec("mmrotate")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'mmrotate'", name="mmrotate")
    home = Path(package.origin).parent
    # A wheel carries them in .mim; a checkout has them beside the package.
    folder = home / ".mim/configs" if (home / ".mim/configs").is_dir() else home.parent / "configs"
    wanted = f"{name.removesuffix('.py')}.py"
    if (folder / wanted).is_file():
        return folder / wanted
    zoo = {path.name: path for path in sorted(folder.glob("[!_]*/[!_]*.py"))}
    if wanted in zoo:
        return zoo[wanted]
    alike = get_close_matches(Path(wanted).name, zoo, cutoff=0)
    nearest = ", ".join(_ZOO + file.removesuffix(".py") for file in alike)
    raise UserError(f"MMRotate has no config {name}; the nearest are {nearest}")
