"""Triton kernels for the primitives, each with its own backward pass.

Sums run over receiving rows, and over the transposed pattern on the way back, so there are no atomics.
Only the modules in here import Triton, and `cocycle.ops.dispatch` loads them when they are first needed.
"""

KERNELS = frozenset(
    {"product", "pair_sum", "pair_dot", "softmax", "maximum", "relu_sum"}  # on patterns
    | {"whiten", "laplacian", "elu_step"}  # of sheaves
    | {"orthonormalize", "blend", "head_residuals"}  # of frames
)
