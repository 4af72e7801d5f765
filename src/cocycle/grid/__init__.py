"""A benchmark of data sets × models × liftings × options, from one file."""

from cocycle.grid.driver import benchmark
from cocycle.grid.results import Benchmark

__all__ = ["Benchmark", "benchmark"]
