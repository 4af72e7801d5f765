"""Tensors as one safetensors file, with a JSON description, a format version and a checksum in its header."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from cocycle.errors import InputError

_STAMP = "written_as"  # the version once more, where the checksum covers it

Contents = tuple[int, dict[str, Any], dict[str, Tensor]]
"""The version, the description and the tensors."""


@dataclass(frozen=True)
class Format:
    """``key`` is the header's entry for the description, and tells the kinds of file apart."""

    what: str
    command: str
    name: str
    key: str
    version: int

    def path(self, place: str | PathLike[str]) -> Path:
        """The file, given itself or its folder."""
        return Path(place) / self.name if Path(place).is_dir() else Path(place)

    def dumps(self, description: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> bytes:
        stamped = {**description, _STAMP: self.version}
        text = json.dumps(stamped, default=str)  # a class may be named by any Python value
        tensors = on_host(tensors)
        header = {"format_version": str(self.version), self.key: text, "sha256": _digest(text, tensors)}
        return safetensors.torch.save(tensors, header)

    def load(self, place: str | PathLike[str]) -> Contents:
        """Nothing is unpickled."""
        if not (file := self.path(place)).is_file():
            raise InputError(f"There is no {self.what} at {file}. {self._advice}")
        with file.open("rb") as opened:
            start = opened.read(9)  # enough to spare reading a large file of another kind
            return self.loads(start + opened.read() if start.endswith(b"{") else start, file)

    def loads(self, content: bytes, file: Path | None) -> Contents:
        """From the bytes of a file, which errors name."""
        try:
            tensors = safetensors.torch.load(content)
        except (safetensors.SafetensorError, KeyError) as error:
            raise InputError(
                f"{file} is truncated or damaged, or is not a {self.what} ({error}). Copy or train it again."
            ) from error
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")]).get("__metadata__") or {}
        version = header.get("format_version", "")
        if self.key not in header or not version.isdecimal():
            raise InputError(f"{file} was not written by cocycle {self.command}, or is damaged. {self._advice}")
        if int(version) > self.version:
            raise InputError(
                f"{file} has the newer format version {version}, and this release reads up to {self.version}. "
                "Upgrade cocycle."
            )
        description = (
            json.loads(header[self.key]) if header.get("sha256") == _digest(header[self.key], tensors) else None
        )
        if description is None or description.pop(_STAMP, int(version)) != int(version):
            raise InputError(f"{file} is damaged: its contents do not match its checksum. Copy or train it again.")
        return int(version), description, tensors

    @property
    def _advice(self) -> str:
        return f"Give the folder that `cocycle {self.command} --out` wrote."


def on_host(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies that safetensors can write, even of weights that are tied to each other."""
    return {name: x.detach().to("cpu", copy=True).contiguous() for name, x in tensors.items()}


def flattened(groups: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    return {f"{title}/{name}": x for title, tensors in groups.items() for name, x in tensors.items()}


def group(tensors: Mapping[str, Tensor], title: str) -> dict[str, Tensor]:
    """One of those that were `flattened`."""
    return {name.removeprefix(f"{title}/"): x for name, x in tensors.items() if name.startswith(f"{title}/")}


def _digest(description: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(tensors):
        digest.update(f"{name} {tensors[name].dtype} {list(tensors[name].shape)}".encode())
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
