"""What is predicted. Each task has a file here, and no code outside this folder asks which task it has."""

import json

from cocycle import plugins, user_code
from cocycle.data import Target
from cocycle.errors import InputError, choose, require
from cocycle.training.tasks.base import Task
from cocycle.training.tasks.classification import Classification
from cocycle.training.tasks.fold import Fold
from cocycle.training.tasks.links import LinkPrediction
from cocycle.training.tasks.multilabel import Multilabel
from cocycle.training.tasks.multitarget import Multitarget
from cocycle.training.tasks.regression import Regression

__all__ = ["Classification", "Fold", "LinkPrediction", "Multilabel", "Multitarget", "Regression", "Task"]

BUILT_IN = (Multilabel, Multitarget, Classification, Regression, LinkPrediction)
"""Unless a task is named, the first that `Task.suits` the target is taken."""


def tasks() -> dict[str, type[Task]]:
    """The registered and the built-in tasks, by their names."""
    return plugins.registered("task") | {task.kind: task for task in BUILT_IN}


def saved_task(kind: str, own: bool) -> type[Task] | None:
    """The user's ``own`` or the built-in task that a model file names, whatever name it is registered under."""
    known = reversed(plugins.registered("task").values()) if own else BUILT_IN
    return next((task for task in known if getattr(task, "kind", None) == kind), None)


def task_class(task: str | type[Task]) -> type[Task]:
    found = choose("task", task.lower(), tasks()) if isinstance(task, str) else task
    sound = isinstance(found, type) and issubclass(found, Task) and "kind" in vars(found)
    require(sound, "The task", task, "a subclass of Task that sets a kind of its own, or the name of one")
    if found not in BUILT_IN:
        user_code.pickle_by_value(found)
    return found


def task_digest(task: type[Task]) -> str | None:
    """What identifies the code of a user's task; None for a built-in one."""
    return None if task in BUILT_IN else user_code.digest(task)


def require_storable(task: Task) -> None:
    """Refuse, before any training, a user's task that a model file could not give back."""
    if type(task) in BUILT_IN:
        return
    for name, value in task.to_dict().items():
        try:
            json.dumps(value)
        except TypeError as error:
            raise InputError(
                f"The field {name} of the task {task.kind} cannot be saved with a model ({error}). "
                "Keep Python's own numbers, text and tuples in it, as float(value) and tuple(array.tolist()) give."
            ) from error


def task_for(target: Target | None, kind: type[Task] | None = None, metric: str | None = None) -> Task:
    """The task of this kind for a target; by default, the one that its labels and the metric suggest."""
    if kind is not None and not kind.needs_labels:
        return kind()
    assert target is not None
    parts = target.singles
    if empty := [part.name for part in parts if not part.known.any()]:
        raise InputError(f"The target {empty[0]!r} is empty in every row, so there is nothing to learn from.")
    if kind in (Classification, Regression) and len(parts) > 1:
        return Multitarget.of(parts, kind)
    suited = (task for task in tasks().values() if issubclass(task, Task) and task.suits(target, metric))
    return (kind or next(suited)).for_target(target, metric)
