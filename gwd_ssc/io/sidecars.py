"""The files beside an image that place it on the map, or say where it has no data."""

from pathlib import Path

_LARGEST_NOTES = 16 << 20
_PLACING_TAGS = (b"<GeoTransform", b"<GCPList", b"<GeodataXform", b'"RPC"')


def find_sidecar(image: Path, ending: str) -> Path | None:
    """The file named as the image's stem and then `ending`, in lower or upper case."""
    spellings = dict.fromkeys([ending, ending.lower(), ending.upper()])
    candidates = (image.with_name(image.stem + spelling) for spelling in spellings)
    return next(filter(_is_file, candidates), None)


def find_notes(image: Path) -> Path | None:
    """GDAL's own record of what the image's format cannot hold."""
    return find_sidecar(image, f"{image.suffix}.aux.xml")


def find_mask(image: Path) -> Path | None:
    return find_sidecar(image, f"{image.suffix}.msk")


def list_sidecars(image: Path) -> list[Path]:
    """All that must go with a copy of the image."""
    found = [find_notes(image), find_mask(image), find_sidecar(image, ".prj")]
    return [*_placing_files(image), *filter(None, found)]


def beside_sidecars(image: Path) -> Path:
    """The image's full path or, if it is a link with no sidecars of its own, its target's."""
    if image.is_symlink() and not list_sidecars(image):
        return image.resolve()
    return image.absolute()


def is_placed_by_sidecar(image: Path) -> bool:
    image = beside_sidecars(image)
    if _placing_files(image):
        return True
    notes = find_notes(image)
    if notes is None:
        return False
    with notes.open("rb") as stream:  # Many hold only statistics.
        text = stream.read(_LARGEST_NOTES)
    return any(tag in text for tag in _PLACING_TAGS)


def _placing_files(image: Path) -> list[Path]:
    """World files (.tfw, .tifw or .wld for a .tif), MapInfo's tables, and sensor models."""
    suffix = image.suffix.lower()
    world_files = [f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w"] if suffix else []
    endings = dict.fromkeys([*world_files, ".wld", ".tab", ".rpb", ".rpc", "_rpc.txt"])
    return list(filter(None, (find_sidecar(image, ending) for ending in endings)))


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # The longer name may be too long for the file system.
        return False
