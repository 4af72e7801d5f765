"""What is particular to DataFrames, Parquet, workbooks and very large tables."""

import gzip
import random
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cocycle
from cocycle import InputError
from cocycle.data.table import delimited, grid, strings, typed, workbook
from cocycle.errors import TooLarge
from tests.data.saved_files import save

EDGES = pd.DataFrame({"source": [2, 0], "target": [0, 1]})


def book(**sheets):
    made = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
    made.save("book.xlsx")
    return "book.xlsx"


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    "nodes",
    [
        pd.DataFrame({"x": [0.5, 1.5, 2.5]}),
        pd.DataFrame({"x": [2.5, 0.5, 1.5]}, index=[2, 0, 1]),
        pd.DataFrame({"x": [2.5, 0.5, 1.5]}, index=pd.Index([2, 0, 1], name="user")),
        pd.DataFrame({"id": [2, 0, 1], "x": [2.5, 0.5, 1.5]}),
        pd.DataFrame({"x": [2.5, 0.5, 1.5], "id": [2.0, 0.0, 1.0]}),
        pd.DataFrame({"id": [2, 0, 1], "x": [2.5, 0.5, 1.5]}).set_index("id", drop=False),
    ],
)
def test_where_a_frame_keeps_its_ids(nodes, stored):
    if stored:
        nodes.to_parquet("nodes.parquet")
    data = cocycle.load(EDGES, nodes="nodes.parquet" if stored else nodes)
    assert data.attributes[0].numbers.to_dict("list") == {"x": [int(name) + 0.5 for name in data.complex.ids]}


def test_types_are_kept():
    ids = [" a", "a", "007", "NA", "=1+1", "source"]
    assert cocycle.load(pd.DataFrame({"source": ids[:3], "target": ids[3:]})).complex.ids.tolist() == ids
    assert cocycle.load(pd.DataFrame([[2**62 + 1, 2**62, 0.5]])).complex.cells(1) == [(2**62 + 1, 2**62)]
    x = np.random.default_rng(0).normal(size=(3, 2)) * [1e-20, 1e20]
    columns = {"zip": pd.Categorical([10, 20, 10]), "e": list(x), "mixed": [1, "a", {}], "on": [True, False, True]}
    nodes = cocycle.load(EDGES, nodes=pd.DataFrame({"id": range(3)} | columns)).attributes[0]
    assert (nodes.numbers.to_numpy() == x).all() and nodes.categorical == ["zip", "mixed", "on"]
    with pytest.raises(InputError, match=r"DataFrame of edges, row 1 \(from 0\), column 'target'"):
        cocycle.load(EDGES.assign(target=[0, None]))
    with pytest.raises(InputError, match="`ends=`"):
        cocycle.load(pd.DataFrame(np.ones((2, 9))))


def test_sheets():
    edges = [["Friends"], [], [None, "source", "target"], [None, 1, 2.0], [], [None, 2, "007"]]
    people = [["id", "x"], [1, 0.5], [2, 1.2], ["007", "1e"]]
    data = cocycle.load(book(Edges=edges, People=people), nodes="book.xlsx:people")
    assert data.complex.cells(1) == [("1", "2"), ("2", "007")]
    assert "book.xlsx:People, row 4" in data.attributes[0].faults["x"]
    with pytest.raises(InputError, match=r"no sheet 'nodes', but 'Edges', 'People'.*book.xlsx:Edges"):
        cocycle.load("book.xlsx", nodes="book.xlsx")
    assert "sheet 'b'" in cocycle.load(book(a=[["Read me"], ["first"]], b=edges)).notes[-1]
    with pytest.raises(InputError, match=r"cell B2 has the formula '=1\+1' but no result"):
        cocycle.load(book(a=[["source", "target"], [1, "=1+1"]]))


def repack(name, part, change):
    with zipfile.ZipFile(name) as old:
        parts = {member: old.read(member) for member in old.namelist()}
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as new:
        for member, content in parts.items():
            new.writestr(member, change(content) if part in member else content)


def test_a_formula_gives_its_stored_result():
    book(a=[["source", "target"], [1, "=1+1"]])
    repack("book.xlsx", "sheet2", lambda xml: xml.replace(b"<v />", b"<v>2</v>").replace(b"<v></v>", b"<v>2</v>"))
    assert cocycle.load("book.xlsx").complex.cells(1) == [("1", "2")]


@pytest.mark.parametrize("seed", range(30))
def test_a_workbook_that_is_mangled_within(seed):
    rng = random.Random(seed)

    def mangled(xml):
        start = rng.randrange(len(xml) // 2, len(xml))
        return xml[:start] + rng.choice([b"", b"9", b"999999999", b"<", b"Z"]) + xml[start + rng.randrange(3) :]

    repack(book(a=[["source", "target"], [1, 2], [2, "b"]]), rng.choice(["sheet2", "shared", "workbook"]), mangled)
    try:
        assert cocycle.load("book.xlsx").complex.count(1) <= 3
    except InputError as error:
        assert "book.xlsx" in str(error)


def test_limits(monkeypatch):
    pd.DataFrame({"source": ["a" * 999] * 99, "target": "b"}).to_parquet("long.parquet")
    pq.write_table(pa.table({"source": [1], "target": [2], "e": [[0] * 20_000]}), "wide.parquet")
    Path("long.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 9999))
    far = openpyxl.Workbook()
    far.active["XFD1048576"] = 1
    far.save("far.xlsx")
    monkeypatch.setattr(typed, "MAX_UNPACKED", 9999)
    monkeypatch.setattr(delimited, "MAX_UNPACKED", 9999)
    monkeypatch.setattr(grid, "MAX_ROWS", 999)
    monkeypatch.setattr(workbook, "MAX_ROWS", 999)
    for name in ("long.parquet", "wide.parquet", "long.csv.gz", "far.xlsx", save("rows.csv", "1,2\n" * 1000)):
        with pytest.raises(TooLarge, match="limit"):
            cocycle.load(name)


def test_the_limits_admit_a_large_graph():
    grid.require_size(Path("edges"), 20_000_001, 10)
    grid.require_size(Path("nodes"), 2_000_001, 99)


@pytest.fixture(params=[1, 2])
def as_if_large(request, monkeypatch):
    monkeypatch.setattr(strings, "MANY", 0)
    monkeypatch.setattr(strings, "PIECE", 50)
    monkeypatch.setattr(pa, "cpu_count", lambda: request.param)


def test_the_kernel_numbers_strings_as_they_first_come(as_if_large):
    rng = random.Random(0)
    words = ["x" * rng.randrange(40) + rng.choice(["", "\0", "é", "a", "b"]) * rng.randrange(3) for _ in range(3000)]
    columns = [pd.concat([pd.Series(part[:7]), pd.Series(part[7:])]).iloc[2:] for part in (words[:1500], words[1500:])]
    kept, (numbers, distinct) = words[2:1500] + words[1502:], strings.factorize(columns)
    assert distinct.tolist() == list(dict.fromkeys(kept)) and distinct[numbers.ravel()].tolist() == kept


def test_long_strings_whose_hashes_collide_stay_apart(as_if_large, monkeypatch):
    add = strings.StringTable.add
    monkeypatch.setattr(strings.StringTable, "add", lambda self, at, text, out: add(self, at, 0 * text, out))
    assert strings.factorize([pd.Series(["a" * 30, "b" * 30])])[0].tolist() == [[0, 1]]
