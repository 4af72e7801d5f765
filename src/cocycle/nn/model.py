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
        """The embeddings, and the model's own loss, which training adds to the task's. Most have none.

        If K was sampled round some nodes, the loss is taken at those ``seeds`` alone.
        """
        embeddings = self(K, h)
        return embeddings, next(iter(embeddings.values())).new_zeros(())

    def remarks(self, K: Complex) -> list[str]:
        """What a user should know of how the trained model fares on K."""
        return []

    def read(self, K: Complex, h: Features, rank: int, channels: int) -> Tensor:
        """The features of a rank, or an error that says what this model needs."""
        expected = K.count(rank), channels
        if rank not in h or h[rank].shape != expected:
            found = f"shape {tuple(h[rank].shape)}" if rank in h else "none"
            raise InputError(
                f"{type(self).__name__} reads features of shape {expected} on rank {rank}, but got {found}. "
                "Give it such features, or build it for those that you have."
            )
        return h[rank]
