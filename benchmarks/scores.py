"""Test scores with default settings unless some are set, over each data set's ten stored splits or ten folds."""

from timing import arguments, print_table

import cocycle
from cocycle.options import assignments

DATA = ["planetoid:Cora", "webkb:Texas", "webkb:Wisconsin", "heterophilous:Minesweeper", "tu:MUTAG"]

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--data", nargs="+", default=DATA)
    parser.add_argument("--models", nargs="+", default=["nsp", "nsd"])
    parser.add_argument("--split", help="random splits with these shares, in place of the stored ones")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()

    def row(name: str) -> list[str]:
        data = cocycle.load(name, root=given.root)
        splits = {"runs": 10, "split": given.split} if data.splits else {"folds": 10}
        results = [
            cocycle.train(data, model, progress=False, **splits, **assignments(given.set)) for model in given.models
        ]
        baselines = results[0].baselines
        scores = [*(result.test for result in results), baselines["features"], baselines["constant"]]
        return [f"`{data.name}`", results[0].metric, *map(str, scores)]

    print_table(["Data", "Metric", *given.models, "features only", "constant"], map(row, given.data))
