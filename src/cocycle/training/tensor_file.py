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
        text = json.dumps(description, default=str)  # a class may be named by any Python value
        tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
        header = {"format_version": str(self.version), self.key: text, "sha256": _digest(text, tensors)}
        return safetensors.torch.save(tensors, header)

    def load(self, place: str | PathLike[str]) -> tuple[int, dict[str, Any], dict[str, Tensor]]:
        """The version, the description and the tensors. Nothing is unpickled."""
        file, advice = self.path(place), f"Give the folder that `cocycle {self.command} --out` wrote."
        if not file.is_file():
            raise InputError(f"There is no {self.what} at {file}. {advice}")
        try:
            with safetensors.safe_open(file, "pt") as opened:
                header, names = opened.metadata() or {}, opened.keys()
                tensors = {name: opened.get_tensor(name).clone() for name in names}
        except safetensors.SafetensorError as error:
            raise InputError(
                f"{file} is truncated or damaged, or is not a {self.what} ({error}). Copy or train it again."
            ) from error
        version = header.get("format_version", "")
        if self.key not in header or not version.isdecimal():
            raise InputError(f"{file} was not written by cocycle {self.command}. {advice}")
        if int(version) > self.version:
            raise InputError(
                f"{file} has the newer format version {version}, and this release reads up to {self.version}. "
                "Upgrade cocycle."
            )
        if header.get("sha256") != _digest(header[self.key], tensors):
            raise InputError(f"{file} is damaged: its contents do not match its checksum. Copy or train it again.")
        return int(version), json.loads(header[self.key]), tensors


def _digest(description: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(tensors):
        digest.update(f"{name} {tensors[name].dtype} {list(tensors[name].shape)}".encode())
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
