from functools import partial

import pytest

from gwd_ssc.data import DATASETS
from gwd_ssc.data.generated.downloads import download, write_files


@pytest.fixture
def write(tmp_path):
    return partial(write_files, tmp_path / "root")


@pytest.fixture(scope="session")
def downloads():
    """The files of two training images of each dataset."""
    return {dataset: download(dataset) for dataset in DATASETS}
