import io
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext, redirect_stdout
from functools import partial
from pathlib import Path

import pytest
from filelock import FileLock

from gwd_ssc.synthetic.downloads import write_files

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared_data():
    """The real datasets, which are not part of the project."""
    path = ROOT.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip("needs the real datasets in ../shared/data")
    return path


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture
def autocast():
    import torch

    def context(device, dtype):
        if (device, dtype) == ("cpu", torch.float16) and torch.__version__ < "2.2":
            pytest.skip("this torch has no float16 autocast on the CPU")
        return nullcontext() if dtype == torch.float32 else torch.autocast(device, dtype)

    return context


@pytest.fixture
def random_boxes():
    """Makes (N, 5) float32 rotated boxes from a seed."""
    import torch

    def make(count, seed, extent=200.0, sides=(2.0, 80.0)):
        unit = torch.rand(count, 5, generator=torch.Generator().manual_seed(seed))
        spread = sides[1] - sides[0]
        scale = torch.tensor([extent, extent, spread, spread, 4 * torch.pi])
        return unit * scale + torch.tensor([0, 0, sides[0], sides[0], -2 * torch.pi])

    return make


@pytest.fixture(scope="session")
def aerial_data(tmp_path_factory):
    from gwd_ssc.synthetic import write_aerial

    root = tmp_path_factory.mktemp("aerial_data")
    write_aerial(root / "train", 8, seed=0)
    write_aerial(root / "test", 3, seed=1)
    return root


@pytest.fixture(scope="session")
def text_data(tmp_path_factory):
    from gwd_ssc.synthetic import write_text

    root = tmp_path_factory.mktemp("text_data")
    write_text(root / "train", 6, seed=0)
    write_text(root / "test", 2, seed=1)
    return root


@pytest.fixture
def configured(tmp_path):
    """Reads a shipped config, with overrides under dotted keys and its scope made current."""

    def read(name, **overrides):
        from mmengine import init_default_scope

        from gwd_ssc.engine.config import load_config
        from gwd_ssc.shipped import find_config

        cfg = load_config(find_config(name), {"work_dir": str(tmp_path / "run"), **overrides})
        init_default_scope(cfg.default_scope)
        return cfg

    return read


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    for name in ("gwd_ssc", "configs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "requirements.txt", "README.md"):
        shutil.copy(ROOT / name, folder)
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "."]
    subprocess.run(build, cwd=folder, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def installed(wheel):
    """A folder with the wheel installed, to put first on PYTHONPATH."""
    site = wheel.parent / "site"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, wheel]
    subprocess.run(install, check=True)
    return site


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Gives the folder of a demo, with what it printed. All test processes share one run."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def run(name):
        from gwd_ssc.cli import main

        with FileLock(root / f"{name}.lock"):
            if not (root / name / "printed.txt").exists():
                with redirect_stdout(io.StringIO()) as printed:
                    assert main(["demo", name, "--work-dir", str(root)]) == 0
                (root / name / "printed.txt").write_text(printed.getvalue())
        return root / name

    return run


@pytest.fixture
def write(tmp_path):
    return partial(write_files, tmp_path / "root")


@pytest.fixture(autouse=True)
def no_scope_left_over():
    """MMEngine's default scope is global, and decides which class a bare name stands for."""
    if "mmengine" in sys.modules:
        sys.modules["mmengine"].DefaultScope._instance_dict.clear()


@pytest.fixture
def environment(installed):
    """Runs Python in an environment that `make test` builds, with the wheel on its path."""

    def run(name, *arguments, **options):
        python = ROOT / ".stacks" / name / "bin/python"
        if not python.exists():
            pytest.skip(f"needs the {name} environment: make test")
        env = dict(os.environ, PYTHONPATH=str(installed))
        # -P keeps a checkout in the current folder off the path.
        command = [python, "-P", *map(str, arguments)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def exported(demo):
    """Gives a demo's model as ONNX. All test processes share one export."""

    def export(name):
        from gwd_ssc.cli import main

        path = demo(name) / "model.onnx"
        with FileLock(demo(name) / "export.lock"):
            if not path.exists():
                assert main(["export", str(path.with_suffix(".safetensors"))]) == 0
        return path

    return export
