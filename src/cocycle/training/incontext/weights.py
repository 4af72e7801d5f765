"""The file of the in-context model's weights."""

from pathlib import Path

from cocycle import incontext
from cocycle.training.tensor_file import Format

FORMAT = Format("in-context model", "pretrain --model incontext", "incontext.safetensors", "cocycle_incontext", 1)


def load_weights(model: incontext.InContextModel, weights: str) -> None:
    """Those that come with the package, none, or those in a folder."""
    if weights != "untrained":
        model.load_state_dict(FORMAT.load(Path(incontext.__file__).parent if weights == "shipped" else weights)[2])
