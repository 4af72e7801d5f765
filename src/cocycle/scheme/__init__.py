"""Architectures in four steps: message, aggregation within, aggregation between, update.

>>> def cwn(rank=1):
...     return Scheme(
...         Stage(
...             Route(faces(rank), message=MLP(x, y), within=Sum()),
...             Route(upper(rank), message=MLP(x, y, z), within=Sum()),
...             between=Sum(),
...             update=MLP(x, m),
...         )
...     )
>>> cwn().build(channels=8).reads
{0: 8, 1: 8, 2: 8}
"""

from cocycle.scheme.aggregation import Aggregation, Concat, GraphNetwork, Max, Mean, PowerMean, Sum
from cocycle.scheme.arcs import arcs
from cocycle.scheme.attention import Softmax, gat
from cocycle.scheme.cells import x, y, z
from cocycle.scheme.expressions import Dot, Expression, Function, elu, identity, join, lrelu, relu, sigmoid, tanh, unit
from cocycle.scheme.learned import (
    MLP,
    Affine,
    BatchNorm,
    Bias,
    Custom,
    LayerNorm,
    Linear,
    Mixture,
    Perceptron,
    Query,
    Scalar,
    Weight,
)
from cocycle.scheme.matrices import Computed, Fixed, I, Matrix, Named
from cocycle.scheme.neighbourhoods import (
    Ad,
    Au,
    B,
    C,
    L,
    Ld,
    Lu,
    adjacent,
    cofaces,
    dropped,
    faces,
    lower,
    select,
    union,
    unsigned_Ld,
    upper,
    whole,
)
from cocycle.scheme.network import SchemeNetwork
from cocycle.scheme.scheme import Layer, Orientation, Scheme
from cocycle.scheme.steps import Route, Stage, m
from cocycle.scheme.weighting import degree, diag, pat, rn, sign, sn

__all__ = [
    "MLP",
    "Ad",
    "Affine",
    "Aggregation",
    "Au",
    "B",
    "BatchNorm",
    "Bias",
    "C",
    "Computed",
    "Concat",
    "Custom",
    "Dot",
    "Expression",
    "Fixed",
    "Function",
    "GraphNetwork",
    "I",
    "L",
    "Layer",
    "LayerNorm",
    "Ld",
    "Linear",
    "Lu",
    "Matrix",
    "Max",
    "Mean",
    "Mixture",
    "Named",
    "Orientation",
    "Perceptron",
    "PowerMean",
    "Query",
    "Route",
    "Scalar",
    "Scheme",
    "SchemeNetwork",
    "Softmax",
    "Stage",
    "Sum",
    "Weight",
    "adjacent",
    "arcs",
    "cofaces",
    "degree",
    "diag",
    "dropped",
    "elu",
    "faces",
    "gat",
    "identity",
    "join",
    "lower",
    "lrelu",
    "m",
    "pat",
    "relu",
    "rn",
    "select",
    "sigmoid",
    "sign",
    "sn",
    "tanh",
    "union",
    "unit",
    "unsigned_Ld",
    "upper",
    "whole",
    "x",
    "y",
    "z",
]  # fmt: skip
