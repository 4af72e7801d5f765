"""Threaded numba kernels for the primitives, each with its own backward pass.

Each thread writes only its own receiving rows, or its own part of a sum, so there are no
atomics and results repeat bit for bit on the same number of threads.
"""
