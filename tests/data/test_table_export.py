import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cocycle import InputError
from cocycle.data.export import encoder_for, to_csv, to_parquet

FORMULAS = ["=1+1", "+a", "-2+3", "@SUM(A1)", " =1", "\xa0=1", "\n=1", "\tx", "\rx", '=HYPERLINK("a","b")']
HARMLESS = ["<script>", "007", "-5", "+1.5e3", "-", "=", "a=b", "'x", "NA", "", "x, y", 'a "b"', "a\nb", "é東京"]


def rows(data, **dialect):
    return list(csv.reader(io.StringIO(data.decode(), newline=""), **dialect))


def test_only_formulas_are_escaped_in_values_and_headers(caplog):
    table = pd.DataFrame({"id": FORMULAS + HARMLESS, "=cmd": -1.5, "p_=cat": 0.25})
    header, *body = rows(to_csv(table))
    assert header == ["id", "'=cmd", "p_=cat"]
    assert body == [[text, "-1.5", "0.25"] for text in [f"'{text}" for text in FORMULAS] + HARMLESS]
    assert f"{len(FORMULAS)} values of 'id'" in caplog.text


def test_a_spreadsheet_that_splits_at_semicolons_finds_no_formula_in_an_id():
    written = to_csv(pd.DataFrame({"id": ["a;=1+1"], "prediction": [1]}))
    assert not any(cell.startswith("=") for row in rows(written, delimiter=";") for cell in row)


@pytest.mark.parametrize("seed", range(5))
def test_csv_reads_back_as_that_of_pandas_does(seed):
    rng = np.random.default_rng(seed)
    letters = list('ab7 é,"\n;' if seed % 2 else "ab7 é")
    table = pd.DataFrame(
        {
            "id": ["n" + "".join(rng.choice(letters, 4)) for _ in range(50)],
            "mixed": pd.Series([1, "a", (2, 3) if seed % 2 else 2.5, None, 10**30] * 10, dtype=object),
            "split": rng.choice(["train", ""], 50),
            "count": rng.integers(-(2**62), 2**62, 50),
            "linked": rng.random(50) < 0.5,
            "prediction": np.append(rng.normal(size=49) * 10.0 ** rng.integers(-30, 30, 49), np.nan),
            "p_a, b": rng.random(50) ** 20,
        }
    )
    theirs = table.astype({"p_a, b": "float32"}).to_csv(index=False).encode()
    read = (pd.read_csv(io.BytesIO(data)) for data in (to_csv(table), theirs))
    pd.testing.assert_frame_equal(*read, rtol=1e-14, atol=0)


def test_plain_tables_have_no_quotes_and_empty_ones_a_header():
    table = pd.DataFrame({"id": ["a b"], "split": [""], "linked": [True], "p_link": [0.1]})
    assert to_csv(table) == b"id,split,linked,p_link\na b,,True,0.1\n"
    assert to_csv(table[:0]) == b"id,split,linked,p_link\n"


def test_parquet_is_exact():
    ids = FORMULAS + HARMLESS
    table = pd.DataFrame({"id": ids, "=n": 2**62 + np.arange(len(ids)), "p_=cat": np.linspace(0, 1, len(ids)) / 3})
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(to_parquet(table))), table, check_exact=True)
    mixed = pd.DataFrame({"id": [1, "=a"], "large": [10**30, 1]})
    assert pd.read_parquet(io.BytesIO(to_parquet(mixed))).to_numpy().tolist() == [["1", str(10**30)], ["=a", "1"]]


def test_the_suffix_decides():
    table = pd.DataFrame({"id": ["a"], "prediction": [1]})
    assert encoder_for(Path("out.CSV"))(table) == encoder_for(Path("out"))(table) == b"id,prediction\na,1\n"
    assert encoder_for(Path("out.tsv"))(table) == b"id\tprediction\na\t1\n"
    assert encoder_for(Path("out.parquet"))(table).startswith(b"PAR1")
    for name in ("out.xlsx", "out.csv.gz", "out.json"):
        with pytest.raises(InputError, match=r"End the name in \.csv"):
            encoder_for(Path(name))
