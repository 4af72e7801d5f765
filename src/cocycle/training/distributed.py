"""The processes that ``torchrun`` starts for one job. Anywhere else the team is one process, and nothing is sent."""

import atexit
import io
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

from cocycle.errors import Diverged, InputError

_ERRORS = InputError, OSError, Diverged, MemoryError
_NOTHING, _CONTENT, _ERROR = b"n", b"c", b"e"


class Team(NamedTuple):
    """Every process must call the same methods in the same order. Nothing that they send is pickled."""

    rank: int = 0
    size: int = 1
    group: Any = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gather(self, content: bytes) -> list[bytes]:
        """What each process gave."""
        if self.size == 1:
            return [content]
        lengths = torch.zeros(self.size, dtype=torch.int64)
        lengths[self.rank] = len(content)
        dist.all_reduce(lengths, group=self.group)
        parts = [torch.empty(length, dtype=torch.uint8) for length in lengths.tolist()]
        parts[self.rank].numpy()[:] = np.frombuffer(content, np.uint8)
        for sender, part in enumerate(parts):
            if len(part):
                dist.broadcast(part, sender, self.group)
        return [part.numpy().tobytes() for part in parts]

    def concatenate(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """The arrays of all the processes, some of which may have none."""
        if self.size == 1:
            return np.concatenate(arrays)
        packed = io.BytesIO()
        if arrays:
            np.save(packed, np.concatenate(arrays), allow_pickle=False)
        return np.concatenate([np.load(io.BytesIO(part)) for part in self.gather(packed.getvalue()) if part])

    def first(self, action: Callable[[], bytes | None]) -> bytes | None:
        """Act in the first process alone. All get its result, or its error."""
        if self.size == 1:
            return action()
        message = b""
        if self.leads:
            token = _TEAM.set(ALONE)  # so that the action waits for no other process
            try:
                content = action()
            except _ERRORS as error:
                self.gather(_ERROR + _packed(error))
                raise
            finally:
                _TEAM.reset(token)
            message = _NOTHING if content is None else _CONTENT + content
        message = self.gather(message)[0]
        if message.startswith(_ERROR):
            raise _unpacked(message[1:])
        return message[1:] if message.startswith(_CONTENT) else None

    def read(self, path: Path | None) -> bytes | None:
        """The file on the first process's machine, if it is there."""
        return self.first(lambda: path.read_bytes() if path is not None and path.is_file() else None)

    def require_same(self, digest: str) -> None:
        digests = self.gather(digest.encode())
        if others := [str(rank) for rank, other in enumerate(digests) if other != digests[0]]:
            raise InputError(
                f"Process {', '.join(others)} has other data, options or seed than process 0. "
                "Give every process the same files, the same release of cocycle and the same command."
            )


ALONE = Team()
_TEAM, _JOBS = ContextVar("team", default=ALONE), count()


def team() -> Team:
    """The processes that work `together` here."""
    return _TEAM.get()


@contextmanager
def together() -> Iterator[None]:
    """Under ``torchrun``, make its processes the `team`. One that stops on a user's error leaves it for the others."""
    if not _launched() or team() is not ALONE:
        yield
        return
    (joined, store), key = _join(), f"error of job {next(_JOBS)}"
    token = _TEAM.set(joined)
    try:
        yield
    except _ERRORS as error:
        with suppress(RuntimeError):
            store.compare_set(key, "", _packed(error, f"In process {joined.rank}: " * (not joined.leads)).decode())
        raise
    except RuntimeError:  # as when another process has gone
        with suppress(RuntimeError):
            if store.check([key]):
                raise _unpacked(store.get(key)) from None
        raise
    finally:
        _TEAM.reset(token)


def usable(device: str) -> torch.device:
    """The device of this name, if it works. In a team, ``cuda`` is the GPU with the process's number on its machine."""
    if team().size > 1 and str(device).startswith("cuda"):
        if str(device) != "cuda":
            raise InputError(
                f"Under torchrun each process takes a GPU of its own, so the device must be cuda, not {device}. "
                "Choose the GPUs with CUDA_VISIBLE_DEVICES."
            )
        device = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on the back end
        reason = str(error).partition("\n")[0][:160]
        raise InputError(f'The device {device!r} cannot be used here ({reason}). Try `device="cpu"`.') from error
    return torch.device(device)


@cache
def group_on(device: torch.device) -> Any:
    """What carries the team's tensors on a device."""
    if device.type != "cuda":
        return team().group
    torch.cuda.set_device(device)
    return dist.new_group(backend="nccl")


def _launched() -> bool:
    return dist.is_available() and dist.is_torchelastic_launched() and int(os.environ["WORLD_SIZE"]) > 1


@cache
def _join() -> tuple[Team, Any]:
    """A process group of the caller's own is left as it is."""
    store, rank, size = next(dist.rendezvous("env://"))
    store = dist.PrefixStore(f"cocycle/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}", store)
    if not dist.is_initialized():
        dist.init_process_group("gloo", store=store, rank=rank, world_size=size)
        atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
    return Team(rank, size, dist.new_group(backend="gloo")), store


def _packed(error: Exception, origin: str = "") -> bytes:
    kind = next(number for number, kind in enumerate(_ERRORS) if isinstance(error, kind))
    return json.dumps([kind, origin + (str(error) or "out of memory")]).encode()


def _unpacked(packed: bytes) -> Exception:
    kind, message = json.loads(packed)
    return _ERRORS[kind](message)
