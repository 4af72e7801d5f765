"""PyTorch's generators: seeded for a while, saved, and put back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Gradients on, and random numbers that leave the caller's generators as they were."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type), torch.enable_grad():
        reseed(seed, device)
        yield


def reseed(seed: int, device: torch.device) -> None:
    """Seed the host and this one device. ``torch.manual_seed`` would also seed every other GPU."""
    states = {
        place.type: torch.Generator(place).manual_seed(seed).get_state() for place in (torch.device("cpu"), device)
    }
    restore_generators(states, device)


def generator_states(device: torch.device) -> dict[str, Tensor]:
    """The states of the host and the device, by their kind."""
    own = {} if device.type == "cpu" else {device.type: torch.get_device_module(device).get_rng_state(device)}
    return {"cpu": torch.get_rng_state(), **own}


def restore_generators(states: Mapping[str, Tensor], device: torch.device) -> None:
    torch.set_rng_state(states["cpu"])
    if device.type != "cpu" and device.type in states:
        torch.get_device_module(device).set_rng_state(states[device.type], device)


def draw_seed() -> int:
    """Draw from PyTorch's generator, so that one seed fixes a whole run."""
    return int(torch.randint(2**62, ()))
