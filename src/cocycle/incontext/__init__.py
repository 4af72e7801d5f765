"""A pretrained model that labels a new graph in one forward pass."""

from cocycle.incontext.acquisition import worth_labelling
from cocycle.incontext.columns import Columns
from cocycle.incontext.model import InContextModel
from cocycle.incontext.neighbours import Neighbours
from cocycle.incontext.scores import Context
from cocycle.incontext.views import Views

__all__ = ["Columns", "Context", "InContextModel", "Neighbours", "Views", "worth_labelling"]
