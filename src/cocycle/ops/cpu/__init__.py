"""Threaded numba kernels for the primitives, each with its own backward pass.

Every loop runs over receiving rows and writes only what belongs to them, so there are no
atomics and results repeat bit for bit on any number of threads.
"""
