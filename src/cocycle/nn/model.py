"""The signature of every model."""

from torch import Tensor, nn

from cocycle.errors import InputError
from cocycle.topology import Complex, Features


class Model(nn.Module):
    """``model(K, h)`` maps features on the cells of K to embeddings of ``width`` numbers.

    Without h, it reads the features that K carries. A model keeps nothing of K between calls.
    """

    width: int
    ranks: tuple[int, ...] = (0,)
    """The ranks whose embeddings it computes. Those of the nodes are always returned too."""
    oriented = False
    """Whether the embeddings above rank 0 are flows, which change sign with their cells."""

    def forward(self, K: Complex, h: Features | None = None) -> Features:
        return self.embed(K, K.features if h is None else h)

    def embed(self, K: Complex, h: Features) -> Features:
        raise NotImplementedError

    def with_loss(self, K: Complex, h: Features | None = None, seeds: Tensor | None = None) -> tuple[Features, Tensor]:
        """The embeddings, and the model's auxiliary loss, which training adds to the task's. Most have none.

        If K is a sampled subgraph, ``seeds`` are its target nodes, and the loss is computed on them alone.
        """
        embeddings = self(K, h)
        return embeddings, next(iter(embeddings.values())).new_zeros(())

    def input_weights(self) -> list[Tensor]:
        """The weights of the input layers, which training's ``input_decay`` penalises."""
        return []

    def remarks(self, K: Complex) -> list[str]:
        """Notes for the user on how the trained model behaves on K."""
        return []

    def read(self, K: Complex, h: Features | None, rank: int, channels: int) -> Tensor:
        """The features of a rank, from h or else from K; or an error that says what this model needs."""
        h, advice = K.features if h is None else h, "Give it such features, or build it for those that you have."
        require_features(h, rank, (K.count(rank), channels), type(self).__name__, advice)
        return h[rank]


def require_features(h: Features, rank: int, shape: tuple[int, int], reader: str, advice: str) -> None:
    if rank not in h or h[rank].shape != shape:
        found = f"shape {tuple(h[rank].shape)}" if rank in h else "none"
        raise InputError(f"{reader} reads features of shape {shape} on rank {rank}, but got {found}. {advice}")
