import warnings

import pytest


@pytest.fixture
def write_raster():
    """Writes (bands, H, W) values with GDAL, in the format that the name ends with."""
    rasterio = pytest.importorskip("rasterio")
    drivers = {".tif": "GTiff", ".png": "PNG", ".jp2": "JP2OpenJPEG", ".ppm": "PNM", ".pgm": "PNM"}

    def write(path, bands, mask=None, **options):
        count, height, width = bands.shape
        driver = drivers[path.suffix.lower()]
        if driver == "JP2OpenJPEG":
            options.update(quality=100, reversible=True)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            shape = dict(width=width, height=height, count=count, dtype=bands.dtype)
            with rasterio.open(path, "w", driver, **shape, **options) as file:
                file.write(bands)
                if mask is not None:
                    file.write_mask(mask)
        return path

    return write
