"""What MMEngine's launchers leave undone for each rank."""

import atexit
import gc
import os

import torch
from mmengine.dist import is_distributed

# torchrun's variable, and Open MPI's name for it.
_FROM_MPI = {
    "RANK": "OMPI_COMM_WORLD_RANK",
    "WORLD_SIZE": "OMPI_COMM_WORLD_SIZE",
    "LOCAL_RANK": "OMPI_COMM_WORLD_LOCAL_RANK",
}


def prepare_rank(launcher: str) -> None:
    """Call before MMEngine sets up the process group."""
    if launcher == "mpi":
        # MMEngine wraps the model for the GPU in LOCAL_RANK, which it does not set under MPI.
        os.environ.update({name: os.environ[theirs] for name, theirs in _FROM_MPI.items()})
        os.environ.setdefault("MASTER_PORT", "29500")
    # MMEngine selects a GPU for each rank, even when there is none.
    if launcher in ("pytorch", "mpi") and not torch.cuda.is_available() and not is_distributed():
        torch.distributed.init_process_group("gloo")
        atexit.register(_end_process_group)


def _end_process_group() -> None:
    """Join Gloo's threads: one that frees a tensor while Python shuts down aborts the process."""
    gc.collect()  # A finished runner holds the group, through its model, in a reference cycle.
    if is_distributed():
        torch.distributed.destroy_process_group()
