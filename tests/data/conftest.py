import pytest

from gwd_ssc.data import LABEL_FORMATS
from gwd_ssc.synthetic.downloads import download


@pytest.fixture(scope="session")
def downloads():
    """The files of two training images of each dataset."""
    return {dataset: download(dataset) for dataset in LABEL_FORMATS}
