"""PyTorch's generators: seeded for a while, saved, and put back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Gradients on, and random numbers that leave the caller's generators as they were."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type), torch.enable_grad():
        torch.manual_seed(seed)
        yield


def generator_states(device: torch.device) -> dict[str, Tensor]:
    """Of the host and the device, by their kind."""
    own = {} if device.type == "cpu" else {device.type: torch.get_device_module(device).get_rng_state(device)}
    return {"cpu": torch.get_rng_state(), **own}


def restore_generators(states: Mapping[str, Tensor], device: torch.device) -> None:
    torch.set_rng_state(states["cpu"])
    if device.type != "cpu" and device.type in states:
        torch.get_device_module(device).set_rng_state(states[device.type], device)


def draw_seed() -> int:
    """From PyTorch's generator, so that one seed fixes a whole run."""
    return int(torch.randint(2**62, ()))
