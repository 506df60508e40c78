import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIND = "import importlib.util as u; print(u.find_spec('mmrotate').submodule_search_locations[0])"


class Checkout:
    """One stack's own tools and configs, as its wheels carry them, with ours copied in."""

    def __init__(self, python, folder, installed):
        self.python, self.folder = python, folder
        self.env = dict(os.environ, PYTHONPATH=str(installed), CUDA_VISIBLE_DEVICES="")
        site = Path(self.run("-c", FIND).strip()).parent
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(site / "mmrotate/.mim", folder, ignore=skipped, dirs_exist_ok=True)
        for part in ("mask_rcnn", "_base_"):
            source = site / "mmdet/.mim/configs" / part
            shutil.copytree(source, folder / "mmdet/configs" / part, ignore=skipped)
        shutil.copytree(ROOT / "configs", folder / "configs/gwd_ssc", ignore=skipped)

    def run(self, *arguments):
        command = [self.python, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
        return done.stdout


def checkout(stack, tmp_path_factory, installed):
    python = ROOT / ".stacks" / stack / "bin/python"
    if not python.exists():
        pytest.skip(f"needs the {stack} stack: make test-all")
    return Checkout(python, tmp_path_factory.mktemp(stack), installed)


@pytest.fixture(scope="session")
def fork(tmp_path_factory, installed):
    """On a compiled mmcv, without which its tools stop before they read any config."""
    return checkout("peer", tmp_path_factory, installed)


@pytest.fixture(scope="session")
def upstream(tmp_path_factory, installed):
    return checkout("upstream", tmp_path_factory, installed)
