"""The detections of several tiles or models, merged into those of one image."""
