"""How the nodes of any complex are joined, as a matrix that is applied in time linear in the complex."""

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.ops import Operator
from cocycle.topology.complex import Complex
from cocycle.topology.structure import ORIENTED


class NodeAdjacency:
    """The weighted adjacency where there are edges. Otherwise ``Σ_r B_r W_r |cell|⁻¹ B_rᵀ``, which is never formed."""

    def __init__(self, K: Complex, device: torch.device | str = "cpu") -> None:
        self.edges, self.cells, weights = None, [], {r: some.cpu().float() for r, some in K.weights.items()}
        if K.domain in ORIENTED:
            self.edges = Operator(K.arcs, K.arcs.from_edges(weights[1]) if 1 in weights else None)
        else:
            for rank, cells in enumerate(K.structure.cells, 1):
                share = weights.get(rank, 1) / torch.tensor(cells.sizes).clamp(min=1)
                self.cells.append((Operator(cells), share[:, None].to(device)))
        self.degrees = self @ torch.ones(K.count(0), 1, dtype=torch.float32, device=device)

    def __matmul__(self, x: Float[Tensor, "nodes columns"]) -> Float[Tensor, "nodes columns"]:
        if self.edges is not None:
            return self.edges @ x
        return sum((members.T @ (share * (members @ x)) for members, share in self.cells), torch.zeros_like(x))

    def diagonal(self) -> Float[Tensor, "nodes 1"]:
        return sum((members.T @ share for members, share in self.cells), torch.zeros_like(self.degrees))


def typical_distance(K: Complex) -> float:
    """About the mean number of hops between two nodes that a path joins, by a search from a few, up to 32 hops.

    Those are the nodes of highest degree, so that they lie in the parts that matter.
    """

    def search() -> float:
        adjacency = NodeAdjacency(K)
        sources = adjacency.degrees[:, 0].topk(min(4, K.count(0))).indices
        reached = torch.nn.functional.one_hot(sources, K.count(0)).T.bool()
        counts = [reached.sum()]
        while len(counts) <= 32 and (len(counts) < 2 or counts[-1] > counts[-2]):
            reached = reached | ((adjacency @ reached.float()) != 0)
            counts.append(reached.sum())
        return float((counts[-1] - torch.stack(counts)).sum() / counts[-1])

    return K.structure.remember("typical distance", search)
