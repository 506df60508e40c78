"""The manual's walk-through as it stands, from the wheel and outside the checkout."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely

from gwd_ssc.synthetic import mosaic

warp = pytest.importorskip("rasterio.warp")

PAGE = Path(__file__).parents[2] / "docs/predicting.md"


def features(path):
    found = json.loads(path.read_text())["features"]
    sure = [one for one in found if one["properties"]["score"] > 0.4]
    rings = np.array([one["geometry"]["coordinates"][0] for one in sure])
    return [one["properties"]["class"] for one in sure], rings


def test_from_a_folder_to_a_map(tmp_path, installed, environment):
    path = os.pathsep.join([str(installed / "bin"), os.environ["PATH"]])
    env = dict(os.environ, PATH=path, PYTHONPATH=str(installed))
    (_, commands), (_, program) = re.findall(r"```(bash|python)\n(.*?)```", PAGE.read_text(), re.S)
    for command in ["bash", "-ec", commands], [sys.executable, "-c", program]:
        subprocess.run(command, cwd=tmp_path, env=env, check=True)
    assert len(list((tmp_path / "found").glob("[!.]*"))) == 2 * 60
    assert json.loads((tmp_path / "scene.json").read_text())["detections"]
    assert "Training loss" in (tmp_path / "run/report.html").read_text()

    names, rings = features(tmp_path / "map/coast.geojson")
    predict = "-m gwd_ssc predict run/model.onnx demo/aerial/coast.tif --format geojson --out light"
    environment("predict", *predict.split(), cwd=tmp_path)
    exported = features(tmp_path / "light/coast.geojson")
    assert exported[0] == names
    assert shapely.hausdorff_distance(*map(shapely.polygons, (exported[1], rings))).max() < 1e-6
    assert all(shapely.LinearRing(ring).is_ccw for ring in rings)

    x, y = warp.transform("EPSG:4326", mosaic.CRS, *rings.reshape(-1, 2).T)
    pixels = np.column_stack([np.subtract(x, mosaic.WEST), np.subtract(mosaic.NORTH, y)])
    found = shapely.polygons(pixels.reshape(rings.shape) / mosaic.METRES)
    objects = mosaic.write_mosaic(tmp_path / "again.tif", side=6000, scenes=6, seed=2)
    truth = shapely.polygons([quad for _, quad in objects])[:, None]
    iou = shapely.area(truth & found) / shapely.area(truth | found)
    assert (iou > 0.5).any(axis=1).mean() > 0.8
    assert (iou > 0.2).sum(axis=1).max() == 1
