"""One model with its options, trained on one split at a time. A run is plain values, so it can be kept or sent."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from cocycle.catalogue import Architecture, architecture
from cocycle.data import Dataset
from cocycle.errors import choose, require, require_seed
from cocycle.training.experiment.links import study_of_links
from cocycle.training.experiment.request import Request
from cocycle.training.experiment.trials import Study, Trial, study_of_labels
from cocycle.training.fitting.loop import History, fit
from cocycle.training.fitting.randomness import seeded
from cocycle.training.fitting.settings import Settings, batching, suited_to
from cocycle.training.inputs.encoders import Inputs
from cocycle.training.inputs.preparation import Encoded
from cocycle.training.metrics import METRICS, Array, Metric
from cocycle.training.prediction.predictor import Predictor
from cocycle.training.pretraining.pretrained import Pretrained
from cocycle.training.pretraining.transfer import fresh_network, inherited, require_same_weights
from cocycle.training.task import TASKS, Link

FEATURES_ONLY = "mlp"

OnEpoch = Callable[[int, float], None]


class Role(StrEnum):
    """The model, or one of the baselines that have a network."""

    MODEL = "model"
    FEATURES = "features"
    UNPRETRAINED = "unpretrained"


class Run(NamedTuple):
    """``tests`` has the test score by each metric. ``predicted`` may be dropped, since the weights give it again."""

    validation: float
    validation_loss: float
    tests: dict[str, float]
    history: History
    seconds: float
    parameters: int
    remarks: list[str]
    weights: dict[str, Tensor]
    predicted: Array | None


class Setup(NamedTuple):
    """All that one run starts from."""

    trial: Trial
    settings: Settings
    inputs: Inputs
    source: Pretrained | None
    seed: int

    def untrained(self, device: torch.device) -> Predictor:
        trial = self.trial
        task = trial.task.fitted(trial.truth[trial.split.train])
        network = fresh_network(self.settings, self.inputs, task, trial.rank, self.source)
        return Predictor(network.to(device, torch.float32), task, trial.enrichment, self.inputs)


@dataclass(frozen=True, eq=False)
class Runner:
    """What all the runs of a model share. ``options`` are the user's, and go over every default."""

    data: Dataset
    entry: type[Architecture]
    options: Mapping[str, Any]
    request: Request
    device: torch.device
    source: Pretrained | None = None
    encoded: Encoded = field(default_factory=dict)

    def __post_init__(self) -> None:
        seed, shots, readout = self.request.seed, self.request.shots, self.wanted.head.readout
        require_seed(seed)
        sound = shots is None or shots >= 1 or self.zero_shot
        require(sound, "shots", shots, "whole, at least 1; or 0, with --task link and --from")
        sound = self.entry.name != FEATURES_ONLY or readout != "loops"
        require(sound, "readout", readout, "linear or mlp for a model with no sheaf")
        if self.source is not None:
            require_same_weights(self.source, self.wanted.architecture)

    @cached_property
    def wanted(self) -> Settings:
        """The options over the defaults that do not depend on the data."""
        return Settings.of(self.entry, {**self._inherited, **self.options})

    @property
    def links(self) -> bool:
        return self.request.task is not None and choose("task", self.request.task, TASKS) is Link

    @property
    def zero_shot(self) -> bool:
        return self.request.shots == 0 and self.links and self.source is not None

    @cached_property
    def study(self) -> Study:
        if self.links:
            return study_of_links(self.data, self.wanted, self.request)
        return study_of_labels(self.data, self.wanted, self.request, self.encoded)

    @property
    def metric(self) -> Metric:
        return self.study.metrics[0]

    @property
    def roles(self) -> list[Role]:
        """An MLP is its own baseline, unless it is given labels."""
        blind = self.entry.name == FEATURES_ONLY and not self.wanted.evidence.asked_for
        return [Role.MODEL, *[Role.FEATURES] * (not blind), *[Role.UNPRETRAINED] * self.zero_shot]

    def trial(self, number: int) -> Trial:
        return self.study.trial(number)

    def batching(self, trial: Trial) -> tuple[dict[str, Any], list[str]]:
        if self.zero_shot:
            return {"fanouts": "off", "readout": "linear"}, []
        return batching(self.wanted, "batch_size" in self.options, trial.data.complex, trial.rank)

    def setup(self, trial: Trial, number: int, role: Role = Role.MODEL) -> Setup:
        """The MLP gets the model's width, dropout, readout and training, but for defaults of the model's own."""
        inputs, (batched, _) = trial.inputs(self.wanted.architecture), self.batching(trial)
        seeds = None if batched["fanouts"] == "off" else batched["batch_size"]
        suited = suited_to(inputs.channels[0], *trial.extent(), seeds) | self._inherited
        own = {} if self.source else self.entry.usual_training
        evidence = trial.evidence(self.wanted, pretrained=self.source is not None)
        settings = Settings.of(self.entry, {**suited, **own, **self.options, **batched, **asdict(evidence)})
        seed = self.request.seed * 10_000 + number
        if role is Role.FEATURES:
            shared = {name: getattr(settings.architecture, name) for name in ("width", "dropout", "input_dropout")}
            blind = architecture(FEATURES_ONLY)(**shared)
            usual = Settings.of(self.entry, {**suited, **self.options, **batched})
            return Setup(trial, replace(usual, architecture=blind), trial.inputs(blind), None, seed)
        source = self.source.unpretrained() if self.source and role is Role.UNPRETRAINED else self.source
        return Setup(trial, settings, trial.with_labels(inputs, evidence), source, seed)

    def run(self, setup: Setup, on_epoch: OnEpoch, checkpoint: Path | None = None) -> Run:
        started, (trial, settings, inputs, source, seed) = perf_counter(), setup
        K, history = inputs(trial.data), History([], [], 0, 0.0, [])
        remarks: list[str] = []
        with seeded(seed, self.device):
            model = setup.untrained(self.device)
            network = model.network
            if not (self.zero_shot and source):
                batches = trial.batches(K, self.device, model, settings.sampling)
                given = network, model.task, self.metric, trial.truth, *batches, settings.recipe
                history = fit(*given, on_epoch, checkpoint=checkpoint)
                remarks = network.model.remarks(next(iter(batches[1].in_order)).complex)
        predicted = trial.predicted(model, K, self.device)
        validation, test = ((predicted[part], trial.truth[part]) for part in trial.split[1:])
        return Run(
            validation=self.metric(*validation),
            validation_loss=METRICS[model.task.own_loss](*validation),
            tests={metric.name: metric(*test) for metric in self.study.metrics},
            history=history,
            seconds=max(perf_counter() - started, len(history.losses) * history.seconds_per_epoch),  # if resumed
            parameters=sum(parameter.numel() for parameter in network.parameters()),
            remarks=remarks,
            weights={name: value.cpu() for name, value in network.state_dict().items()},
            predicted=predicted,
        )

    def restored(self, setup: Setup, run: Run) -> tuple[Predictor, Array]:
        """The model that a run trained, and its predictions."""
        with seeded(setup.seed, self.device):
            model = setup.untrained(self.device)
        model.network.load_state_dict(run.weights)
        model.network.eval()
        if run.predicted is not None:
            return model, run.predicted
        return model, setup.trial.predicted(model, setup.inputs(setup.trial.data), self.device)

    @property
    def _inherited(self) -> dict[str, Any]:
        return inherited(self.source) if self.source else {}
