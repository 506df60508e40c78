"""Opening images with GDAL, without letting their text lead it to other files or to the network.

GDAL opens a `.ovr` or `.msk` beside an image, or the overview file that its metadata names, with
any driver, and a VRT under such a name can point anywhere. It does so when first asked for
overviews or masks. So an image is opened twice: with its sidecars for what it says about itself,
and alone for its pixels.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gwd_ssc.errors import UserError
from gwd_ssc.io.headers import Header
from gwd_ssc.io.sidecars import beside_sidecars

# Holds a row of tiles of a striped file. GDAL's default grows with the machine's memory.
_CACHE_BYTES = 512 << 20


@contextmanager
def reading(header: Header, sidecars: bool = False) -> Iterator[None]:
    """GDAL's settings for any work on an image, with its errors as `UserError`."""
    try:
        import rasterio
        from rasterio._err import CPLE_BaseError
    except ImportError:
        raise UserError(f'{header}: this image needs rasterio: pip install ".[geo]"') from None
    # Both ways are spelled out, since other threads inherit what the main thread sets.
    settings = {
        "GDAL_CACHEMAX": _CACHE_BYTES,
        "GDAL_DISABLE_READDIR_ON_OPEN": "FALSE" if sidecars else "EMPTY_DIR",
        "GDAL_PAM_ENABLED": sidecars,
    }
    try:
        with rasterio.Env(**settings):
            yield
    except (rasterio.errors.RasterioError, CPLE_BaseError, OSError, ValueError) as error:
        raise UserError(f"{header}: cannot read the image: {error.__cause__ or error}") from None


@contextmanager
def open_metadata(header: Header) -> Iterator[Any]:
    """The dataset with its sidecars. Never ask it for pixels, masks or overviews."""
    with reading(header, sidecars=True), _open(header) as dataset:
        yield dataset


def open_pixels(header: Header) -> Any:
    """The dataset alone. Use it within `reading`."""
    with reading(header):
        dataset = _open(header)
        if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
            raise UserError(f"{header}: its metadata names another file to read (OVERVIEW_FILE)")
    return dataset


def _open(header: Header) -> Any:
    import rasterio

    if header.driver is None:
        raise UserError(f"{header}: cannot read the image: not in a format that is read by GDAL")
    name = str(beside_sidecars(header.path))
    if header.page:
        name = f"GTIFF_DIR:off:{header.page.offset}:{name}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        return rasterio.open(name, driver=header.driver)
