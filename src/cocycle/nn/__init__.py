"""What models share: their signature, MLPs, pooling and readouts."""

from cocycle.nn.baselines import GCN, NodeMLP
from cocycle.nn.classifier import Answers, Classifier
from cocycle.nn.feed_forward import FeedForward
from cocycle.nn.inputs import Inputs
from cocycle.nn.layers import MLP, Dense, Dropout
from cocycle.nn.model import Model
from cocycle.nn.pair_readout import PairReadout
from cocycle.nn.readout import Readout, pool
from cocycle.nn.sparse_input import SparseInput
from cocycle.nn.trunk import ResidualNetwork, Trunk

__all__ = [
    "GCN",
    "MLP",
    "Answers",
    "Classifier",
    "Dense",
    "Dropout",
    "FeedForward",
    "Inputs",
    "Model",
    "NodeMLP",
    "PairReadout",
    "Readout",
    "ResidualNetwork",
    "SparseInput",
    "Trunk",
    "pool",
]
