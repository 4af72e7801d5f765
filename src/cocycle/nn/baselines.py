"""The two models that any other should beat."""

from itertools import pairwise

from torch import Tensor, nn

from cocycle import ops
from cocycle.nn.layers import MLP, Dropout
from cocycle.nn.model import Model
from cocycle.topology import Complex, Features


class NodeMLP(Model):
    """``depth`` layers of ``ReLU(Lin(x))`` on each node. It never looks at the structure."""

    def __init__(
        self, in_channels: int, width: int = 64, depth: int = 2, dropout: float = 0.0, input_dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.in_channels, self.width = in_channels, width
        self.drop_input, self.drop = Dropout(input_dropout), Dropout(dropout)
        self.layers = MLP(in_channels, *[width] * depth, dropout=dropout)

    def input_weights(self) -> list[Tensor]:
        return [self.layers.get_parameter("0.weight")]

    def embed(self, K: Complex, h: Features) -> Features:
        return {0: self.drop(self.layers(self.drop_input(self.read(K, h, 0, self.in_channels))).relu_())}


class GCN(Model):
    """``depth`` layers of ``ReLU(D^-½ (A + I) D^-½ X W + b)`` (Kipf and Welling, 2017)."""

    def __init__(
        self, in_channels: int, width: int = 64, depth: int = 2, dropout: float = 0.0, input_dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.in_channels, self.width = in_channels, width
        self.drop_input, self.drop = Dropout(input_dropout), Dropout(dropout)
        self.linears = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise([in_channels, *[width] * depth]))
        for linear in self.linears.children():
            nn.init.xavier_uniform_(linear.get_parameter("weight"))
            nn.init.zeros_(linear.get_parameter("bias"))

    def input_weights(self) -> list[Tensor]:
        return [self.linears.get_parameter("0.weight")]

    def embed(self, K: Complex, h: Features) -> Features:
        x, arcs = self.drop_input(self.read(K, h, 0, self.in_channels)), K.arcs
        weights = arcs.from_edges(K.weights[1].to(x)) if 1 in K.weights else x.new_ones(arcs.entries)
        scale = (1 + ops.Operator(arcs, weights) @ x.new_ones(len(x))).rsqrt()
        own = scale.index_select(0, arcs.index("rows", x.device))
        A = ops.Operator(arcs, own * weights * arcs.mirror(own), diagonal=scale.square())
        for linear in self.linears.children():
            x = A @ (ops.linear(x, linear.get_parameter("weight"))) + linear.get_parameter("bias")
            x = self.drop(x.relu_())
        return {0: x}
