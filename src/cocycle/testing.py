"""Checks that a layer or model has the symmetries that it should.

Any ``layer(K, h) -> features`` will do. The checks run in float64: a module is copied and converted,
and a plain function must accept that dtype.

>>> import cocycle
>>> from cocycle.catalogue.simplicial import scone
>>> layer, K = scone().build(channels=4), cocycle.simplicial_complex([(0, 1, 2), (2, 3)])
>>> h = random_features(K, 4)
>>> assert_equivariant(layer, K, h, under=Reorient(), oriented=True)
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.testing import assert_close

from cocycle.errors import require
from cocycle.nn import Model
from cocycle.topology import Complex, Features, batch, symmetry

__all__ = ["Relabel", "Reorient", "assert_batch_independent", "assert_equivariant", "random_features"]

Layer = Callable[[Complex, Features], Features]


@dataclass(frozen=True)
class Relabel:
    """New numbers for all cells. An edge or simplex may then run the other way."""

    seed: int = 0

    def __call__(self, K: Complex) -> symmetry.Change:
        return symmetry.relabel(K, np.random.default_rng(self.seed))


@dataclass(frozen=True)
class Reorient:
    """The first cell of each rank above 0, and a random half of the others, turned round."""

    seed: int = 0

    def __call__(self, K: Complex) -> symmetry.Change:
        rng, ranks = np.random.default_rng(self.seed), range(1, K.rank + 1)
        return symmetry.reorient(
            K, {r: np.where(np.arange(K.count(r)), rng.choice([-1, 1], K.count(r)), -1) for r in ranks}
        )


def random_features(K: Complex, channels: int, seed: int = 0) -> Features:
    """Standard normal features on every rank of K."""
    generator = torch.Generator().manual_seed(seed)
    return {rank: torch.randn(count, channels, generator=generator) for rank, count in enumerate(K.counts)}


def assert_equivariant(
    layer: Layer, K: Complex, h: Features | None = None, *, under: Relabel | Reorient, oriented: bool = False
) -> None:
    """The outputs follow their cells when the complex is kept another way.

    With ``oriented``, inputs and outputs are flows, and change sign with their cells; without, neither does.
    A whole `Model` reads its flows from K, so only its outputs change sign.
    """
    run, K = _precise(layer), _with_inputs(K, h)
    change = under(K)
    expected = change.carry(run(K, K.features), oriented)
    inputs = change.carry(K.features, oriented and not isinstance(layer, Model))
    assert_close(run(change.complex, inputs), expected, msg=lambda m: f"Under {under}: {m}")


def assert_batch_independent(layer: Layer, *complexes: Complex) -> None:
    """Each complex gets in a batch what it gets alone, and no gradient reaches it from the others."""
    require(len(complexes) > 1, "The number of complexes", len(complexes), "at least 2")
    run, parts = _precise(layer), [_with_inputs(K, None) for K in complexes]
    parts = [K.with_features({r: x.detach().requires_grad_() for r, x in K.features.items()}) for K in parts]
    whole = batch(parts)
    together = run(whole, whole.features)
    for number, K in enumerate(parts):
        own = {r: x[slice(*whole.structure.starts(r)[number : number + 2])] for r, x in together.items()}
        assert_close(own, run(K, K.features), msg=f"Complex {number} gets other values in a batch than alone.")
        others = [x for other in parts if other is not K for x in other.features.values()]
        total = torch.stack([x.square().sum() for x in own.values()]).sum()
        leaks = torch.autograd.grad(total, others, retain_graph=True, allow_unused=True)
        if any(leak is not None and leak.any() for leak in leaks):
            raise AssertionError(f"The output of complex {number} has a gradient in the features of another.")


def _with_inputs(K: Complex, h: Features | None) -> Complex:
    return (K if h is None else replace(K, features=h)).to(dtype=torch.float64)


def _precise(layer: Layer) -> Callable[[Complex, Features], dict[int, torch.Tensor]]:
    """A copy in float64 and in evaluation mode, of which only the outputs on ranks are kept."""
    exact = copy.deepcopy(layer).double().eval() if isinstance(layer, torch.nn.Module) else layer
    return lambda K, h: {rank: values for rank, values in exact(K, h).items() if isinstance(rank, int)}
