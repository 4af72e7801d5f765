"""Training on several data sets without labels."""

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
from cocycle.data import Dataset, Source
from cocycle.errors import InputError, require, require_seed
from cocycle.gauge.diffusion import diffusion_loss
from cocycle.gauge.network import GaugeNetwork, Trace
from cocycle.options import typed
from cocycle.topology import Complex
from cocycle.training.batches import Batch, Batches
from cocycle.training.callbacks import Callback, Monitor, with_tensorboard
from cocycle.training.config import MAX_FOOTPRINT, Sampling, complexes_within
from cocycle.training.distributed import team, together, usable
from cocycle.training.features.encodings import Encodings
from cocycle.training.loop import Step, Trainer
from cocycle.training.pretraining.pretrained import (
    FORMAT,
    PUBLISHED,
    Fingerprint,
    PretrainConfig,
    Pretrained,
    PretrainingEpoch,
    pretrained_from,
    unlabelled,
)
from cocycle.training.randomness import reseed, seeded
from cocycle.training.store import output_folder
from cocycle.training.tensor_file import on_host

FOOTPRINT_PER_BATCH = MAX_FOOTPRINT // 4
USUAL_WIDTH, USUAL_FRAME_RANK = 64, 4
FEWEST_STEPS = 500


@dataclass(frozen=True)
class Distribution:
    """As in `TrainConfig`. Like the number of processes it is not stored, and may change when a job is resumed."""

    own_samples: bool = False


@together()
def pretrain(
    *data: Source,
    out: str | PathLike[str] | None = None,
    callbacks: Sequence[Callback] = (),
    tensorboard: str | PathLike[str] | None = None,
    seed: int = 0,
    device: str = "cpu",
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> Pretrained:
    """Pretrain ``gauge`` to predict its inputs' diffusion. Each step takes a batch from every source, and no label.

    Parameters
    ----------
    data
        Graphs or collections, each given as to `train`. Their features may differ, or be missing.
    out
        The folder for a checkpoint, written after every epoch. If it holds one of this same job, that goes on to
        the weights of an unbroken run. Any other is refused, unless ``overwrite`` replaces it.
    callbacks, tensorboard
        As in `train`.
    options
        Those of the model, the encodings and the training, as with ``--set``. ``procedure="published"`` gives the
        paper's Dirichlet loss, with the defaults that go with it.
    """
    require_seed(seed)
    require(len(data) > 0, "The number of data sets", 0, "at least 1")
    of_model, of_config, of_encodings, distribution = typed(options, Gauge, PretrainConfig, Encodings, Distribution)
    (model, config), place = _with_defaults(of_model, of_config), usable(device)
    config = replace(config, fanouts=str(Sampling(config.fanouts).with_defaults(model)))
    sources, observers = list(map(unlabelled, data)), with_tensorboard(callbacks, tensorboard)
    names, fingerprints = [source.name for source in sources], list(map(Fingerprint.of, sources))
    state = Pretrained(model, config, Encodings(**of_encodings), seed, names, fingerprints, [], [], [], {}, {})
    state = replace(state, schemas=[source.schema for source in sources])
    file, shown = None if out is None else Path(out) / FORMAT.name, progress and team().leads
    say = Console(stderr=True, quiet=not shown, markup=False, highlight=False, soft_wrap=True).print

    def save(*_: object) -> None:
        if file is not None:
            team().first(lambda: files.write({file: trainer.state.serialize()}, overwrite=True))
        say(f"epoch {len(trainer.state.log)} of {config.epochs}: {trainer.state.log[-1]}")

    with output_folder(out, [FORMAT.name], True, state.settings, fingerprints, distribution):
        state = _resumed(file, state, overwrite)
        if state.log:
            say(f"{file} holds {len(state.log)} of the {config.epochs} epochs.")
        if len(state.log) == config.epochs:
            return state
        state, loaders = _prepared(state, sources, place)
        with seeded(_seed(state, 0), place):
            trainer = Pretrainer(state, loaders, place, Distribution(**distribution))
            trainer.fit(Monitor("pretraining", [save, *observers]), first_epoch=len(state.log) + 1)
    return trainer.state


def _with_defaults(model: dict[str, Any], config: dict[str, Any]) -> tuple[Gauge, PretrainConfig]:
    if config.get("procedure") == "published":
        return Gauge(**model), PretrainConfig(**PUBLISHED | config)
    width = model.get("width", USUAL_WIDTH)
    usual = {"width": width, "frame_rank": min(USUAL_FRAME_RANK, width // 2), "dropout": 0.0}
    return Gauge(**usual | model), PretrainConfig(**config)


class Pretrainer(Trainer):
    """Each epoch has a seed of its own, so the weights and Adam's moments in ``state`` suffice to go on."""

    network: GaugeNetwork
    signs: Tensor

    def __init__(self, state: Pretrained, loaders: list[Batches], device: torch.device, division: Distribution) -> None:
        self.state, self.notes = state, state.notes
        self.sources = [(loader, _batch_size(state, loader)) for loader in loaders]
        unweighted = replace(state.architecture, dirichlet=1.0)  # type: ignore[call-arg]
        model = state.fill(unweighted.build({0: state.course.input_width}, {})).to(device, torch.float32)
        self.probes = [next(loader.shuffled(size)) for loader, size in self.sources]
        config = replace(state.course.training, own_samples=division.own_samples)
        super().__init__(model, model, state.architecture, config, device)
        self.optimizer.load(state.moments)

    def loss(self, batch: Batch) -> Tensor:
        K, seeds = batch.complex, batch.target_nodes
        if self.state.course.published:
            return batch.portion.nodes * self.network.with_loss(K, seeds=seeds)[1]
        x, steps = K.features[0] * self.signs, 2 * self.architecture.depth  # which is within the receptive field
        return batch.portion.nodes * diffusion_loss(K.arcs, x, self.network(K, {0: x})[0], steps, seeds)

    def steps(self, epoch: int) -> Iterator[Step]:
        """A source that is shorter than the longest starts again.

        A principal axis has no sign of its own, so each step draws new ones, and the network cannot rely on a source's.
        """
        reseed(_seed(self.state, epoch), self.device)
        self.replica.start_epoch(epoch)
        streams = [chain.from_iterable(map(self.replica.batches, repeat(s), repeat(size))) for s, size in self.sources]
        shape = max(loader.steps(size) for loader, size in self.sources), self.state.course.input_width
        signs = np.random.default_rng(_seed(self.state, epoch)).choice(np.array([-1, 1], np.float32), shape)
        for row in torch.from_numpy(signs).to(self.device):
            self.signs = row
            yield (self.replica.loss(next(stream)) for stream in streams), 1

    @torch.no_grad()
    def validate(self, epoch: int, losses: list[float]) -> None:
        """There are no labels to validate on, so this only looks for collapse, and brings the ``state`` up to date."""
        measured, notes = [], list(self.notes)
        for name, probe in zip(self.state.sources, self.probes, strict=True):
            trace = self.network.eval().trace(probe.complex)
            measured.append(spreads(trace, probe.rows))
            notes += [f"{name}: {remark}" for remark in trace.remarks()]
        done = PretrainingEpoch(losses, *map(list, zip(*measured, strict=True)))
        if not all(map(math.isfinite, chain(*done))):
            raise self.diverged(epoch, "the embeddings are not finite")
        weights, moments = on_host(self.network.state_dict()), on_host(self.optimizer.state)
        self.state = replace(self.state, log=[*self.state.log, done], weights=weights, moments=moments, notes=notes)


def _seed(state: Pretrained, epoch: int) -> int:
    return int(np.random.SeedSequence([state.seed, epoch]).generate_state(1)[0])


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
            "`out=`, or pass `overwrite=True` to start afresh."
        )


def _prepared(state: Pretrained, sources: Sequence[Dataset], device: torch.device) -> tuple[Pretrained, list[Batches]]:
    """Fit the projections, unless they are stored, and make a loader for each source."""
    model, course, fanouts = state.architecture, state.course, Sampling(state.course.fanouts).counts
    loaders, unifiers, notes = [], [], []
    for number, source in enumerate(sources):
        data, unifier = state.prepare(source, number)
        if data.count(1) == 0:
            raise InputError(f"{data.name} has no edges, and the loss compares neighbours. Leave it out.")
        K, nodes = Complex(data.complex.structure, data.complex.features), np.arange(data.count(0))
        unifiers.append(unifier)
        whole = len(K) > 1 and complexes_within(FOOTPRINT_PER_BATCH, model, K) > 0
        loaders.append(Batches(K, 0, nodes, device, fanouts=None if whole else fanouts))
        notes += [f"{data.name}: {note}" for note in data.notes]
    if course.published and fanouts and len(fanouts) <= model.depth and any(loader.fanouts for loader in loaders):
        notes.append(
            f"The loss reads embeddings one hop out, so {model.depth} layers need {model.depth + 1} fanouts. With "
            f"{course.fanouts}, those embeddings come from nodes whose neighbours are missing."
        )
    steps = course.epochs * max(loader.steps(_batch_size(state, loader)) for loader in loaders)
    if not course.published and steps < FEWEST_STEPS:
        notes.append(f"Pretraining takes {steps} steps here, and needs {FEWEST_STEPS} or more. Give it more epochs.")
    return replace(state, unifiers=unifiers, notes=notes), loaders


def _batch_size(state: Pretrained, loader: Batches) -> int:
    """Fewer graphs than were asked for, if they would not fit."""
    most = complexes_within(FOOTPRINT_PER_BATCH, state.architecture, loader.K)
    whole = loader.fanouts is None and most < len(loader.K)
    return min(state.course.batch_size, max(most, 1)) if whole else state.course.batch_size


@torch.no_grad()
def spreads(trace: Trace, rows: Tensor | slice = slice(None)) -> tuple[float, ...]:
    """Standard deviation across nodes over root mean square, of the embeddings z and of the coordinates ``ν(Qᵀ z)``."""
    z, coordinates = trace.states[-1][rows], trace.directions()[rows]
    ratios = (x.var(0, correction=0).sum() / x.square().mean(0).sum().clamp(min=1e-30) for x in (z, coordinates))
    return tuple(float(ratio.sqrt()) for ratio in ratios)
