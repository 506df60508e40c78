import pytest

from gwd_ssc.data import LABEL_FORMATS
from gwd_ssc.synthetic.downloads import download


@pytest.fixture(scope="session")
def downloads():
    """The files of two training images of each dataset."""
    return {dataset: download(dataset) for dataset in LABEL_FORMATS}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Where images that are embedded in label files go."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"
