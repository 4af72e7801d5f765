"""Writes the small, invented data sets of the tutorials into a new folder: python examples/tutorial_data.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

CLUBS, FIELDS = np.array(["chess", "choir", "rowing"]), np.array(["algebra", "botany", "chemistry"])


def people_and_friends(folder: Path, rng: np.random.Generator) -> None:
    """Age says a little about a person's club, and their friends say more. Twelve people join later."""
    count, later = 312, 12
    club, names = rng.integers(3, size=count), np.array([f"p{number:03}" for number in range(count)])
    people = pd.DataFrame({"id": names, "age": rng.normal(50 - 9 * club, 8).clip(16).round()})
    people["town"] = rng.choice(["Ayr", "Ely", "Rye"], count)
    people["club"] = np.where(rng.random(count) < 0.9, CLUBS[club], "")
    ends = np.argwhere(np.triu(rng.random((count, count)) < np.where(club == club[:, None], 0.06, 0.005), 1))
    friends = pd.DataFrame(names[ends], columns=["source", "target"])
    people[:-later].to_excel(folder / "people.xlsx", index=False)
    friends[ends[:, 1] < count - later].to_csv(folder / "friends.csv", index=False)
    people.drop(columns="club").to_excel(folder / "people-later.xlsx", index=False)
    friends.to_csv(folder / "friends-later.csv", index=False)


def authors_and_papers(folder: Path, rng: np.random.Generator) -> None:
    """Most of a paper's authors share a field."""
    count = 150
    field, names = rng.integers(3, size=count), np.array([f"a{number:03}" for number in range(count)])
    authors = pd.DataFrame({"author": names, "proofs": rng.poisson(6 - 2 * field), "samples": rng.poisson(2 + field)})
    authors.assign(field=FIELDS[field]).to_csv(folder / "authors.csv", index=False)
    rows = []
    for paper in range(160):
        odds = np.where(field == paper % 3, 20, 1)
        team = rng.choice(names, rng.integers(2, 6), replace=False, p=odds / odds.sum())
        rows += [(author, f"paper{paper}") for author in team]
    pd.DataFrame(rows, columns=["author", "paper"]).to_csv(folder / "papers.csv", index=False)


def mesh(kind: str, rng: np.random.Generator, turned: bool = False) -> str:
    """A drum or a cone, in the OFF format."""
    sides = int(rng.integers(5, 10))
    ring = [(np.cos(angle), np.sin(angle)) for angle in 2 * np.pi * np.arange(sides) / sides]
    rim = [(i, (i + 1) % sides) for i in range(sides)]
    if kind == "drum":
        top, faces = ring, [(i, j, sides + j, sides + i) for i, j in rim] + [range(sides, 2 * sides)]
    else:
        top, faces = [(0, 0)], [(i, j, sides) for i, j in rim]
    faces.append(range(sides)[::-1])
    points = rng.normal([(x, y, z) for z, level in enumerate([ring, top]) for x, y in level], 0.1).round(3)
    points = 10 * points[:, [1, 2, 0]] if turned else points
    rows = [("OFF",), (len(points), len(faces), 0), *points, *((len(face), *face) for face in faces)]
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def shapes(folder: Path, rng: np.random.Generator) -> None:
    kinds = pd.DataFrame({"file": [f"{number:02}.off" for number in range(40)], "kind": ["drum", "cone"] * 20})
    kinds.to_csv(folder / "kinds.csv", index=False)
    (folder / "shapes").mkdir()
    for name, kind in kinds.to_numpy():
        (folder / "shapes" / name).write_text(mesh(kind, rng))
    for name, turned in (("unknown.off", False), ("unknown-turned.off", True)):
        (folder / name).write_text(mesh("cone", np.random.default_rng(1), turned))


def compounds(folder: Path, rng: np.random.Generator) -> None:
    """Each ring system and each substituent adds its own share to the solubility."""
    cores = "c1ccccc1 C1CCCCC1 c1ccncc1 C1CC1 c1ccc2ccccc2c1 C1CCOC1 c1ccsc1 C1CCNCC1 c1ccoc1 C1CCCC1".split()  # noqa: SIM905
    groups = {"C": -0.5, "CCC": -1.5, "O": 1.0, "OC": 0.8, "N": 0.7, "Cl": -1.0, "Br": -1.3, "N#C": 0.2}
    rows = [(group + core, share - len(core) / 5) for core in cores for group, share in groups.items()]
    table = pd.DataFrame([*rows, ("c1ccccc", 0.0)], columns=["smiles", "logS"])
    table["logS"] = (table["logS"] + rng.normal(0, 0.1, len(table))).round(2)
    table.rename(index="m{}".format).to_csv(folder / "compounds.csv", index_label="name")
    (folder / "candidates.smi").write_text("Oc1cccnc1 pyridinol\nClC1CCC1 chlorocyclobutane\n")


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("Name a folder that does not exist yet: python examples/tutorial_data.py FOLDER")
    Path(sys.argv[1]).mkdir(parents=True)
    for write in (people_and_friends, authors_and_papers, shapes, compounds):
        write(Path(sys.argv[1]), np.random.default_rng(0))
