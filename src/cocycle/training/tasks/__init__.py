"""What is predicted. Each task has a file here, and no code outside this folder asks which task it has."""

from cocycle import plugins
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
    """The registered and the built-in tasks, by their kinds."""
    registered, built_in = plugins.registered("task"), {task.kind: task for task in BUILT_IN}
    for name, task in registered.items():
        sound = isinstance(task, type) and issubclass(task, Task) and task.kind == name and name not in built_in
        require(sound, "The registered task", name, "a subclass of Task with that kind, which no built-in task has")
    return registered | built_in


def task_class(task: str | type[Task]) -> type[Task]:
    if isinstance(task, str):
        return choose("task", task, tasks())
    require(isinstance(task, type) and issubclass(task, Task), "task", task, "a name, or a subclass of Task")
    return task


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
    return (kind or next(task for task in tasks().values() if task.suits(target, metric))).for_target(target, metric)
