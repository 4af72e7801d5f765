"""Putting numbers on a device without waiting for it."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

LARGEST_PINNED = 2**26  # bytes; PyTorch never gives pinned memory back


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
