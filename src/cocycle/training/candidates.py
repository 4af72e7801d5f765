"""The models of a comparison, and which of the shared options each of them takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cocycle import plugins
from cocycle.catalogue.trees import Ensemble
from cocycle.errors import InputError, choose, require
from cocycle.training.config import FEATURES_ONLY, Candidate
from cocycle.training.experiment import TREES
from cocycle.training.shortlist import shortlist
from cocycle.training.tasks import Fold
from cocycle.training.trees.estimator import why_no_trees


def shortlisted(fold: Fold, options: Mapping[str, Any]) -> dict[str, Candidate]:
    """With any built-in model that is given options of its own."""
    named = (name.lower() for name, some in options.items() if isinstance(some, Mapping))
    return shortlist(fold) | {name: Candidate.of(name, {}) for name in named if name in plugins.BUILT_IN["model"]}


def rivals(fold: Fold) -> dict[str, Candidate]:
    """The models that run as baselines, even if they are not listed."""
    return {name: Candidate.of(name, {}) for name in [FEATURES_ONLY, *([] if why_no_trees(fold) else [TREES])]}


def named(models: Any) -> dict[str, Candidate]:
    """Each model by its name. A second with the same name gets a number, unless it is the same model."""
    if isinstance(models, str):
        models = models.replace(",", " ").split()
    elif not isinstance(models, Mapping | Sequence | set | np.ndarray):
        models = [models]
    require(len(models) > 0, "models", models, "some names, like nsp,gcn")
    found: dict[str, Candidate] = {}
    for name, model in models.items() if isinstance(models, Mapping) else ((None, model) for model in models):
        candidate = Candidate.of(model, {})
        name = stem = candidate.name if name is None else str(name)
        taken = {rival: Candidate.of(rival, {}) for rival in (FEATURES_ONLY, TREES)} | found
        for number in range(2, len(taken) + 3):
            if name == Ensemble.name or (name in taken and taken[name].key != candidate.key):
                name = f"{stem}_{number}"
        found[name] = replace(candidate, name=name)
    return found


def with_options(candidates: Mapping[str, Candidate], options: Mapping[str, Any]) -> dict[str, Candidate]:
    """Give each model the options that it has, and then its own."""
    names, own = {name.lower(): name for name in candidates}, {name: dict[str, Any]() for name in candidates}
    for name, some in options.items():
        if isinstance(some, Mapping):
            own[choose("model to set options of", name.lower(), names)].update(some)
    shared = {name: value for name, value in options.items() if not isinstance(value, Mapping)}
    require_known(shared, candidates.values())
    found = {}
    for name, candidate in candidates.items():
        found[name] = candidate.with_options(applicable(shared, candidate) | own[name])
        if candidate.features_only and not found[name].is_own_baseline:
            raise InputError(f"In a comparison {name} is the baseline of the features alone, so it takes no labels.")
    return found


def require_known(options: Iterable[str], candidates: Iterable[Candidate]) -> None:
    """Refuse an option that none of the models has."""
    known = {name: None for candidate in candidates for name in candidate.wanted.to_dict()}
    for name in options:
        choose("option", name, known)


def applicable(shared: Mapping[str, Any], candidate: Candidate) -> dict[str, Any]:
    """The shared options that this model takes. The MLP takes none that would show it more than the features."""
    known = candidate.wanted.in_effect()
    given = {name: value for name, value in shared.items() if name in known}
    if candidate.features_only:
        return {name: value for name, value in given.items() if name not in ("labels", "spread") and value != "loops"}
    return given
