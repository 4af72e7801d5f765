"""Readers, data sets and splits."""

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Split
from cocycle.data.formats.hif_writer import write_hif
from cocycle.data.items import Item, collate
from cocycle.data.objects.pyg import read_pyg
from cocycle.data.schema import Schema
from cocycle.data.sources import Source, as_dataset, load
from cocycle.data.summary.inspection import inspect
from cocycle.data.target import Target

__all__ = [
    "Attributes",
    "Dataset",
    "Item",
    "Schema",
    "Source",
    "Split",
    "Target",
    "as_dataset",
    "collate",
    "inspect",
    "load",
    "read_pyg",
    "write_hif",
]
