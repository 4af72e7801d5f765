"""What differs off the CPU: copies that do not wait, the lack of float64, and the limits of batched solvers."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

LARGEST_PINNED = 2**26  # bytes; PyTorch never gives pinned memory back
LARGEST_BATCH = 16_384  # matrices; on CUDA, `eigh` is reported to fail past about twice as many
WITHOUT_FLOAT64 = ("mps",)


def upload(values: Tensor | NDArray[Any], device: torch.device | str, dtype: torch.dtype | None = None) -> Tensor:
    """The values on a device. Unlike `Tensor.to`, it does not wait for a GPU to finish its earlier work."""
    if isinstance(values, np.ndarray):
        values = torch.from_numpy(values) if values.flags.writeable else torch.tensor(values)
    kind = torch.device(device).type
    if not values.is_cpu or kind in ("cpu", "mps"):  # MPS may read the source after it has been freed
        return values.to(device, dtype)
    values = values.to(dtype=dtype)
    if kind == "cuda" and values.nbytes <= LARGEST_PINNED:
        values = values.contiguous().pin_memory()
    return values.to(device, non_blocking=True)


@lru_cache(maxsize=256)
def constant(numbers: tuple[float, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    """A few numbers that stay on the device. The tensor is shared, so it must not be changed."""
    with torch.inference_mode(False):  # it outlives the call, and may meet autograd
        return upload(torch.tensor(numbers, dtype=dtype), device)


def has_float64(device: torch.device) -> bool:
    return device.type not in WITHOUT_FLOAT64


def in_chunks(solver: Callable[..., Any], *batches: Tensor) -> Any:
    """Call a batched solver of `torch.linalg`. Off the CPU, each call gets at most `LARGEST_BATCH` matrices."""
    if batches[0].is_cpu or len(batches[0]) <= LARGEST_BATCH:
        return solver(*batches)
    results = list(map(solver, *(batch.split(LARGEST_BATCH) for batch in batches)))
    if isinstance(results[0], Tensor):
        return torch.cat(results)
    return tuple(torch.cat(parts) for parts in zip(*results, strict=True))
