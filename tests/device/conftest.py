import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))  # For `simulation`, here and in its process.


@pytest.fixture(scope="session")
def simulated():
    """`simulated(function, *args)` calls a top-level function where there is a simulated GPU.

    All tests share that process, since importing the stack takes longer than most of them.
    """
    import torch

    if not hasattr(torch._C, "_ensureCUDADeviceGuardSet"):
        pytest.skip("this torch is too old for the simulated GPU")
    from simulation.process import simulated_process

    with simulated_process() as call:
        yield call
