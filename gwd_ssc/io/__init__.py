"""Files, images, rasters and drawing."""
