"""How kernels are started, and how a program finds its share of the work."""

from typing import Any

import torch
import triton
import triton.language as tl

NUMBERS, THREADS = 1024, 128  # in one program's tile, and to work on it

# Sizes that belong to the model are constants. The count of items changes with each batch, and must not recompile.
kernel = triton.jit(do_not_specialize=["count"])


def launch(function: Any, count: int, *tensors: Any, ITEMS: int, chunks: int = 1, **constants: Any) -> None:
    """Run ``chunks`` programs for every ``ITEMS`` of ``count`` items, on the device of the last tensor."""
    if programs := -(-count // ITEMS) * chunks:
        with torch.cuda.device_of(tensors[-1]):
            function[(programs,)](count, *tensors, ITEMS=ITEMS, enable_fp_fusion=True, **constants)


def padded(size: int) -> int:
    """The side of a tile that holds so many numbers: a power of 2."""
    return 1 << max(size - 1, 0).bit_length()


def tile_for(width: int) -> dict[str, int]:
    """How many rows to take at a time, and how much of each: a warp's worth, or more if that leaves no lane idle."""
    lanes = 128 if width and width % 128 == 0 else min(padded(width), 32)
    return {"ITEMS": min(NUMBERS // lanes, THREADS), "LANES": lanes}


@triton.jit
def items(ITEMS: tl.constexpr) -> tl.tensor:
    """This program's items, in 64 bits, so that every offset made from them is too."""
    return tl.program_id(0).to(tl.int64) * ITEMS + tl.arange(0, ITEMS)
