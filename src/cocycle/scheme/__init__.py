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
from cocycle.scheme.attention import Softmax, gat
from cocycle.scheme.cells import x, y, z
from cocycle.scheme.expressions import Dot, Expression, Function, elu, identity, join, lrelu, relu, sigmoid, tanh, unit
from cocycle.scheme.learned import MLP, Affine, BatchNorm, Bias, Custom, LayerNorm, Linear, Mixture, Perceptron, Query, Scalar, Weight
from cocycle.scheme.matrices import Computed, Fixed, I, Matrix, Named, degree, diag, pat, rn, sign, sn
from cocycle.scheme.neighbourhoods import Ad, Au, B, C, L, Ld, Lu, adjacent, cofaces, dropped, faces, lower, select, union, unsigned_Ld, upper, whole
from cocycle.scheme.network import SchemeNetwork
from cocycle.scheme.scheme import Layer, Orientation, Scheme
from cocycle.scheme.steps import Route, Stage, m

__all__ = [
    "Scheme", "Stage", "Route", "Layer", "SchemeNetwork", "Orientation",
    "x", "y", "z", "m", "Expression", "Function", "Dot", "join", "relu", "lrelu", "elu", "tanh", "sigmoid", "identity", "unit",
    "Linear", "Affine", "MLP", "Weight", "Perceptron", "Bias", "Query", "Scalar", "Mixture", "LayerNorm", "BatchNorm", "Custom",
    "Aggregation", "Sum", "Mean", "Max", "PowerMean", "Concat", "GraphNetwork",
    "faces", "cofaces", "upper", "lower", "adjacent", "whole", "union", "select", "dropped",
    "B", "C", "I", "L", "Ld", "Lu", "Ad", "Au", "unsigned_Ld",
    "Matrix", "Fixed", "Computed", "Named", "degree", "diag", "rn", "sn", "pat", "sign", "Softmax", "gat",
]  # fmt: skip  # noqa: RUF022
