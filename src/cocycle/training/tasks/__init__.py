"""What is predicted. Each task has a file here, and no code outside this folder asks which task it has."""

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


def saved_task(kind: str) -> type[Task] | None:
    """The task that a model file names, whatever name it is registered under."""
    return next((task for task in reversed(tasks().values()) if getattr(task, "kind", None) == kind), None)


def task_class(task: str | type[Task]) -> type[Task]:
    found = choose("task", task.lower(), tasks()) if isinstance(task, str) else task
    sound = isinstance(found, type) and issubclass(found, Task) and hasattr(found, "kind")
    require(sound, "The task", task, "a subclass of Task that sets its kind, or the name of one")
    if found not in BUILT_IN:
        user_code.pickle_by_value(found)
    return found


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
