"""How the processes of one job divide a batch."""

from typing import NamedTuple


class Share(NamedTuple):
    """One of ``size`` processes, whose loss reads a graph as far as ``hops`` from its items.

    With ``own_samples`` it draws round its items alone, and else takes what they reach of the whole batch's sample.
    """

    rank: int = 0
    size: int = 1
    hops: int = 0
    own_samples: bool = False

    def portion(self, items: tuple[int, int], nodes: tuple[int, int]) -> "Portion":
        """From the counts in this process's part and in the batch."""
        return Portion(items[1], True, *(self.size * part / max(whole, 1) for part, whole in (items, nodes)))


class Portion(NamedTuple):
    """How a process's part stands to a batch of ``whole`` items.

    If that was ``divided``, a mean over the part's ``items``, or over its ``nodes`` with neighbours, times that weight,
    averages over the processes to the batch's mean. Else the part is all of the batch.
    """

    whole: int
    divided: bool = False
    items: float = 1.0
    nodes: float = 1.0


EVERYTHING = Share()
