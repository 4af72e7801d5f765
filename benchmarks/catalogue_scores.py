"""Every architecture on one small task, with its defaults and a short budget."""

from timing import arguments, print_table

import cocycle
from cocycle.catalogue import Architecture

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--data", default="tu:MUTAG")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=50)
    given = parser.parse_args()
    data = cocycle.load(given.data, root=given.root)

    def row(entry: type[Architecture]) -> list[str]:
        # Molecules have rings but no triangles, so rings take their place.
        lift = "cycles" if entry().lifting_for(data.complex) in ("cliques", "combinatorial") else None
        result = cocycle.train(data, entry.name, lift=lift, folds=given.folds, epochs=given.epochs, progress=False)
        lifting = ", ".join(result.settings["lift"])
        milliseconds = f"{1000 * result.seconds_per_epoch:.0f}"
        return [f"`{entry.name}`", lifting, f"{result.test.mean:.2f}", f"{result.parameters:,}", milliseconds]

    rows = (row(entry) for entry in cocycle.models() if entry.trains)
    print_table(["Model", "Lifting", "Accuracy", "Parameters", "ms per epoch"], rows)
