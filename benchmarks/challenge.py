"""The seconds that an epoch of the TDL Challenge takes, and the checksums of its data."""

import statistics
from dataclasses import replace

from timing import arguments, print_table

from cocycle.challenge import OFFICIAL, SETTINGS, TASKS
from cocycle.challenge.entry import Entry
from cocycle.challenge.families import Families
from cocycle.challenge.protocol import Run
from cocycle.challenge.trial import Terms, trained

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
        terms, development = Terms(families.entry, protocol.recipe), families.development(setting)
        histories = [trained(Run(task, setting, 42), terms, development, lambda *_: None)[1] for task in TASKS]
        seconds = [f"{statistics.median(history.training_seconds[1:]):.2f} s" for history in histories]
        return [f"`{setting}`", *(f"{count:,}" for count in families.test(setting).checksum), *seconds]

    print_table(["Setting", "Test nodes", "Test triangles", *TASKS], map(row, given.settings))
