"""The processes that `accelerate launch` or `torchrun` started, or the only one."""

import os
from datetime import timedelta
from typing import Any

_PATIENCE = timedelta(days=30)  # one process may have far more left to do than another


def _launched(*names: str, default: int) -> int:
    return next((int(os.environ[name]) for name in names if name in os.environ), default)


class Processes:
    """Which process this is, known without loading torch. They share work through files, and meet only to wait."""

    def __init__(self) -> None:
        self.count = _launched("WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", default=1)
        self.index = _launched("RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", default=0) if self.count > 1 else 0
        self._state: Any = None

    @property
    def is_main(self) -> bool:
        return self.index == 0

    def device(self, asked: str | None) -> str | None:
        """The device to load on: each of several processes takes a GPU of its own, unless one was named."""
        import torch

        if asked and asked.startswith("cuda") and int(asked.partition(":")[2] or 0) >= torch.cuda.device_count():
            raise ValueError(f"There is no device {asked}: PyTorch sees {torch.cuda.device_count()} CUDA GPU(s).")
        if self.count == 1 or asked not in (None, "cuda") or not torch.cuda.is_available():
            return asked
        local = _launched("LOCAL_RANK", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", default=0)
        torch.cuda.set_device(local % torch.cuda.device_count())
        return f"cuda:{torch.cuda.current_device()}"

    def meet(self) -> None:
        """Wait for all the others. Build the pipeline first: once they have met, it would ignore its `device`."""
        if self.count > 1:
            import torch.distributed
            from accelerate import PartialState

            self._state = self._state or PartialState(cpu=True, timeout=_PATIENCE)
            torch.distributed.barrier()  # Accelerate's own would want a GPU for each process

    def part(self) -> None:
        """Meet for the last time."""
        self.meet()
        if self._state:
            self._state.destroy_process_group()
