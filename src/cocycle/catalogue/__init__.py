"""The named architectures, and the plain options that build each of them."""

from cocycle.catalogue.entry import Architecture
from cocycle.catalogue.registry import architecture, build, models

__all__ = ["Architecture", "architecture", "build", "models"]
