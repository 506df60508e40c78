from functools import partial

import pytest

from gwd_ssc.data import LABEL_FORMATS
from gwd_ssc.synthetic.downloads import download, write_files


@pytest.fixture
def write(tmp_path):
    return partial(write_files, tmp_path / "root")


@pytest.fixture(scope="session")
def downloads():
    """The files of two training images of each dataset."""
    return {dataset: download(dataset) for dataset in LABEL_FORMATS}
