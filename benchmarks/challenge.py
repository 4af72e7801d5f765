"""The seconds that an epoch of the TDL Challenge takes, and the checksums of its data."""

import statistics
from dataclasses import replace

from timing import arguments, print_table

from cocycle.challenge import OFFICIAL, SETTINGS, TASKS
from cocycle.challenge.entry import Entry
from cocycle.challenge.families import Families
from cocycle.challenge.protocol import RunId
from cocycle.challenge.runs import ChallengeSpec
from cocycle.training.callbacks import Monitor

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--model", default="nsp")
    parser.add_argument("--preset")
    parser.add_argument("--settings", nargs="+", default=SETTINGS, choices=SETTINGS)
    parser.add_argument("--epochs", type=int, default=4, help="the first is not counted")
    given = parser.parse_args()
    protocol = replace(OFFICIAL, recipe=replace(OFFICIAL.recipe, epochs=given.epochs))
    families = Families(Entry.of(given.model, given.preset), protocol, given.root)

    def row(setting: str) -> list[str]:
        specs = [ChallengeSpec(RunId(task, setting, 42), families.entry, protocol.recipe) for task in TASKS]
        runs = [spec.trained(families.development(setting), Monitor())[1].epochs for spec in specs]
        seconds = [f"{statistics.median(epoch.training_seconds for epoch in run[1:]):.2f} s" for run in runs]
        return [f"`{setting}`", *(f"{count:,}" for count in families.test(setting).checksum), *seconds]

    print_table(["Setting", "Test nodes", "Test triangles", *TASKS], map(row, given.settings))
