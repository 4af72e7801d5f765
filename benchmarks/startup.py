"""Whole commands from the shell, with their kernels already compiled."""

import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from timing import arguments, medians, print_table

if __name__ == "__main__":
    root = arguments(__doc__).parse_args().root
    data = ["tu:MUTAG", *(["--root", str(root.resolve())] if root else [])]
    commands = {
        "python -c 'import torch'": ["-c", "import torch"],
        "cocycle --help": ["-m", "cocycle", "--help"],
        "cocycle inspect tu:MUTAG": ["-m", "cocycle", "inspect", *data],
        "cocycle train tu:MUTAG --epochs 10": [
            "-m",
            "cocycle",
            "train",
            *data,
            "--epochs=10",
            "--out=run",
            "--overwrite",
        ],
        "cocycle predict run tu:MUTAG": ["-m", "cocycle", "predict", "run", *data, "--out=p.csv", "--overwrite"],
    }
    with TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        seconds = medians({name: partial(run, [sys.executable, *words]) for name, words in commands.items()}, 3, 1)
    print_table(["Command", "Seconds"], ([f"`{name}`", f"{value:.2f}"] for name, value in seconds.items()))
