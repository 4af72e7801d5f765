"""Sparse patterns and the few differentiable primitives, with their kernels."""

import os

from cocycle.ops.cpu.memory import release_memory
from cocycle.ops.definitions import ACTIVATIONS
from cocycle.ops.devices import constant, upload
from cocycle.ops.dispatch import plain_torch, triton_kernels
from cocycle.ops.frames import blend, coordinates, flatten, head_residuals, orthonormalize, project
from cocycle.ops.operator import Operator
from cocycle.ops.pattern import Arcs, Pattern
from cocycle.ops.primitives import (
    Blocks,
    cayley,
    dropout,
    elu_step,
    laplacian_blocks,
    layer_norm,
    linear,
    maximum,
    mix,
    pair_dot,
    pair_sum,
    product,
    relu_sum,
    softmax,
    tanh,
    whiten,
)
from cocycle.ops.rotations import exponential

__all__ = [
    "ACTIVATIONS",
    "Arcs",
    "Blocks",
    "Operator",
    "Pattern",
    "blend",
    "cayley",
    "constant",
    "coordinates",
    "dropout",
    "elu_step",
    "exponential",
    "flatten",
    "head_residuals",
    "laplacian_blocks",
    "layer_norm",
    "linear",
    "maximum",
    "mix",
    "orthonormalize",
    "pair_dot",
    "pair_sum",
    "plain_torch",
    "product",
    "project",
    "release_memory",
    "relu_sum",
    "softmax",
    "tanh",
    "triton_kernels",
    "upload",
    "whiten",
]

# On a large graph, page faults on PyTorch's fresh tensors take a quarter of a training step.
# This is its own switch for huge pages, which NumPy uses unasked; set it to 0 to opt out.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
