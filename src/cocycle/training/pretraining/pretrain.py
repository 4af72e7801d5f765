"""Training on several data sets without labels, by the model's own loss."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.console import Console
from torch import Tensor

from cocycle import files
from cocycle.catalogue.gauge import Gauge
from cocycle.data import Dataset, Source, as_dataset
from cocycle.errors import Diverged, InputError, require, require_seed
from cocycle.gauge.network import GaugeNetwork, Trace
from cocycle.nn import Model
from cocycle.options import typed
from cocycle.topology import Complex
from cocycle.training.fingerprint import fingerprint
from cocycle.training.fitting.batches import Batch, Batches
from cocycle.training.fitting.checkpoint import moments_of, reserved, restore_moments
from cocycle.training.fitting.distributed import own_device, team, together
from cocycle.training.fitting.loop import descend
from cocycle.training.fitting.randomness import seeded
from cocycle.training.fitting.replica import Replica
from cocycle.training.fitting.settings import MAX_FOOTPRINT, Sampling, complexes_within
from cocycle.training.inputs.encoders import Inputs
from cocycle.training.inputs.preparation import enrich
from cocycle.training.inputs.stand_ins import Encodings
from cocycle.training.prediction.predictor import usable
from cocycle.training.pretraining.pretrained import FORMAT, Course, Epoch, Fingerprint, Pretrained, pretrained_from
from cocycle.training.pretraining.unification import Unifier

FOOTPRINT_PER_BATCH = MAX_FOOTPRINT // 4


@dataclass(frozen=True)
class Division:
    """As in `Recipe`. Like the number of processes it is not stored, and may change when a job is resumed."""

    own_samples: bool = False


@together()
def pretrain(
    *data: Source,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    device: str = "cpu",
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> Pretrained:
    """Pretrain ``gauge`` by its Dirichlet loss. Each step takes a batch from every source; labels are never read.

    Parameters
    ----------
    data
        Graphs or collections, each given as to `train`. Their features may differ, or be missing.
    out
        The folder for a checkpoint, written after every epoch. If it holds one of this same job, that goes on to
        the weights of an unbroken run. Any other is refused, unless ``overwrite`` replaces it.
    options
        Those of the model, the encodings, `Course` and `Division`, as with ``--set``.
    """
    require_seed(seed)
    require(len(data) > 0, "The number of data sets", 0, "at least 1")
    (architecture, course, encodings, division), place = settings_of(options), usable(own_device(device))
    sources = list(map(_unlabelled, data))
    names, fingerprints = [source.name for source in sources], list(map(Fingerprint.of, sources))
    state = Pretrained(architecture, course, encodings, seed, names, fingerprints, [], [], [], {}, {})
    team().require_same(fingerprint(state.settings, fingerprints, division))
    file, shown = None if out is None else Path(out) / FORMAT.name, progress and team().leads
    say = Console(stderr=True, quiet=not shown, markup=False, highlight=False, soft_wrap=True).print

    def save() -> None:
        if file is not None:
            files.write({file: state.serialize()}, overwrite=True)

    with reserved(out, [FORMAT.name], overwrite=True):
        state = _resumed(file, state, overwrite)
        if state.log:
            say(f"{file} holds {len(state.log)} of the {course.epochs} epochs.")
        if len(state.log) < course.epochs:
            for state in _epochs(*_prepared(state, sources, place), place, division):  # noqa: B020
                team().first(save)
                say(f"epoch {len(state.log)} of {course.epochs}: {state.log[-1]}")
    return state


def settings_of(options: dict[str, Any]) -> tuple[Gauge, Course, Encodings, Division]:
    of_model, of_course, of_encodings, of_division = typed(options, Gauge, Course, Encodings, Division)
    model, course = Gauge(**of_model), Course(**of_course)
    sampling = Sampling(course.fanouts).settled(model)
    return model, replace(course, fanouts=str(sampling)), Encodings(**of_encodings), Division(**of_division)


def _unlabelled(data: Source) -> Dataset:
    return replace(as_dataset(data, labelled=False), target=None, splits=())


def _resumed(file: Path | None, job: Pretrained, overwrite: bool) -> Pretrained:
    """Even ``overwrite`` goes on with this job if it is unfinished, so that a stopped command can be repeated."""
    if (content := team().read(file)) is None:
        return job
    try:
        saved = pretrained_from(FORMAT.loads(content, file))
        _require_same_job(file, saved, job)
    except InputError:
        if overwrite:
            return job
        raise
    return job if overwrite and len(saved.log) == job.course.epochs else saved


def _require_same_job(file: Path | None, saved: Pretrained, job: Pretrained) -> None:
    changes = [
        f"{key}={was}, not {job.settings[key]}" for key, was in saved.settings.items() if was != job.settings[key]
    ]
    if saved.fingerprints != job.fingerprints:
        changes.append(f"other data or another order ({', '.join(saved.sources)}, as they were then)")
    if changes:
        raise InputError(
            f"{file} was pretrained with {'; '.join(changes)}. Repeat that command to go on with it, choose another "
            "--out, or pass --overwrite to start afresh."
        )


def unified(state: Pretrained, data: Source) -> Complex:
    """The data as the network reads it. One of its sources keeps its unifier, and other data gets a new one."""
    data = _unlabelled(data)
    own = Fingerprint.of(data)
    return _with_unifier(state, data, [*state.fingerprints, own].index(own))[0].complex


def _with_unifier(state: Pretrained, source: Dataset, number: int) -> tuple[Dataset, Unifier]:
    _, data = enrich(source, state.architecture, None, state.encodings)
    K, course = Inputs.fit(data, np.arange(data.count(0)), state.architecture)(data), state.course
    x, rng, stored = K.features[0], np.random.default_rng([state.seed, number]), number < len(state.unifiers)
    unifier = state.unifiers[number] if stored else Unifier.fit(x, course.input_width, course.unify, rng)
    return replace(data, complex=K.with_features({0: unifier(x)})), unifier


def _prepared(state: Pretrained, sources: Sequence[Dataset], device: torch.device) -> tuple[Pretrained, list[Batches]]:
    """Fit the unifiers, unless they are stored, and make a loader for each source."""
    model, course, fanouts = state.architecture, state.course, Sampling(state.course.fanouts).counts
    loaders, unifiers, notes = [], [], []
    for number, source in enumerate(sources):
        data, unifier = _with_unifier(state, source, number)
        if data.count(1) == 0:
            raise InputError(f"{data.name} has no edges, and the loss compares neighbours. Leave it out.")
        K, nodes = Complex(data.complex.structure, data.complex.features), np.arange(data.count(0))
        unifiers.append(unifier)
        whole = len(K) > 1 and complexes_within(FOOTPRINT_PER_BATCH, model, K) > 0
        loaders.append(Batches(K, 0, nodes, device, fanouts=None if whole else fanouts))
        notes += [f"{data.name}: {note}" for note in data.notes]
    if fanouts and len(fanouts) <= model.depth and any(loader.fanouts for loader in loaders):
        notes.append(
            f"The loss reads embeddings one hop out, so {model.depth} layers need {model.depth + 1} fanouts. With "
            f"{course.fanouts}, those embeddings come from nodes whose neighbours are missing."
        )
    return replace(state, unifiers=unifiers, notes=notes), loaders


def _epochs(
    state: Pretrained, loaders: list[Batches], device: torch.device, division: Division
) -> Iterator[Pretrained]:
    """Each epoch has a seed of its own, so that the weights and Adam's state are all that it takes to go on."""
    recipe, notes = state.course.recipe, state.notes
    sized = [(loader, _batch_size(state, loader)) for loader in loaders]

    def seed(epoch: int) -> int:
        return int(np.random.SeedSequence([state.seed, epoch]).generate_state(1)[0])

    with seeded(seed(0), device):
        unweighted = replace(state.architecture, dirichlet=1.0)  # type: ignore[call-arg]
        model = state.fill(unweighted.build({0: state.course.input_width}, {})).to(device, torch.float32)
        probes = [next(loader.shuffled(size)) for loader, size in sized]
    optimizer, steps = recipe.optimizer(model, model), max(loader.steps(size) for loader, size in sized)
    restore_moments(optimizer, state.moments)

    def loss(batch: Batch) -> Tensor:
        return batch.portion.nodes * model.with_loss(batch.complex, seeds=batch.seeds)[1]

    replica = Replica(model, loss, device, (state.architecture.hops or 0) + 1, division.own_samples)
    for epoch in range(len(state.log) + 1, recipe.epochs + 1):
        with seeded(seed(epoch), device), replica.epoch(epoch):
            streams = [_losses(replica, loader, size) for loader, size in sized]
            total = torch.zeros(len(loaders), device=device)
            for _ in range(steps):
                total += torch.stack(descend(optimizer, recipe.rate(epoch), map(next, streams)))
        measured, remarks = zip(*(_probed(model, probe) for probe in probes), strict=True)
        done = Epoch((replica.mean(total) / steps).tolist(), *map(list, zip(*measured, strict=True)))
        if not all(map(math.isfinite, chain(*done))):
            raise Diverged(f"Pretraining diverged in epoch {epoch}. {state.architecture.advice_on_divergence()}")
        weights, moments = _copied(model.state_dict()), _copied(moments_of(optimizer))
        state = replace(state, log=[*state.log, done], weights=weights, moments=moments)
        said = [f"{name}: {remark}" for name, some in zip(state.sources, remarks, strict=True) for remark in some]
        yield replace(state, notes=notes + said)


def _batch_size(state: Pretrained, loader: Batches) -> int:
    """Fewer graphs than were asked for, if they would not fit."""
    most = complexes_within(FOOTPRINT_PER_BATCH, state.architecture, loader.K)
    whole = loader.fanouts is None and most < len(loader.K)
    return min(state.course.batch_size, max(most, 1)) if whole else state.course.batch_size


def _losses(replica: Replica, loader: Batches, size: int) -> Iterator[Tensor]:
    """Without end: a source that is shorter than the longest goes round again."""
    return map(replica.loss, chain.from_iterable(map(replica.batches, repeat(loader), repeat(size))))


@torch.no_grad()
def _probed(model: Model, batch: Batch) -> tuple[tuple[float, ...], list[str]]:
    assert isinstance(model, GaugeNetwork)
    trace = model.eval().trace(batch.complex)
    return spreads(trace, batch.rows), trace.remarks()


@torch.no_grad()
def spreads(trace: Trace, rows: Tensor | slice = slice(None)) -> tuple[float, ...]:
    """Standard deviation across nodes over root mean square, of the embeddings z and of the coordinates ``ν(Qᵀ z)``."""
    z, coordinates = trace.states[-1][rows], trace.directions()[rows]
    ratios = (x.var(0, correction=0).sum() / x.square().mean(0).sum().clamp(min=1e-30) for x in (z, coordinates))
    return tuple(float(ratio.sqrt()) for ratio in ratios)


def _copied(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: value.to("cpu", copy=True) for name, value in tensors.items()}
