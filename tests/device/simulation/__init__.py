"""A simulated GPU: tensors that say `cuda:0` and hold their data on the CPU.

After `install()`, CUDA autocast, `GradScaler` and every `is_cuda` branch really run, mixing devices
raises, and `counting()` tells what a GPU would have been asked to do. It cannot see kernels, cuDNN,
NCCL, streams or memory, and it rests on private parts of torch.
"""

from simulation.counts import Counts, counting
from simulation.driver import install

__all__ = ["Counts", "counting", "install"]
