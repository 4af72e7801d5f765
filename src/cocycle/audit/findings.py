"""The study's tables and tests. Every test takes one value per seed, and differences are paired by seed."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from pandas import DataFrame, Series
from scipy import stats

from cocycle.audit.ridge import FEATURE_SETS
from cocycle.report import Table

MARGINS = {"counting": 0.2, "community": 0.02}  # of equivalence: in MSE, and in accuracy
_NAMING = ("data", "task", "model", "dynamics", "maps", "graphs")  # with the seed, these tell runs apart
_READINGS = "twist", "gain", "flipped", "start_twist", "frustration_1", "frustration_2"
_SCORES = "score", "flattened", "nearest_flat", "constant", "ridge"


def findings(experiment: str, rows: DataFrame) -> list[Table]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a test of equal values has no p
        tables = list(_TABLES[experiment](comparable(rows)))
    if "diverged" in rows:
        caption = "These runs diverged, and are left out of the tables and figures, which flatters their kind."
        lost = rows[rows.diverged.notna() & (rows.test == "many")]
        by = [name for name in _NAMING if name in rows]
        tables.insert(0, _table(lost, by, caption, seeds=lambda g: ", ".join(map(str, g.seed))))
    return tables


def comparable(rows: DataFrame) -> DataFrame:
    """Without the runs that diverged. Where every seed did, they stay, so that the gap shows."""
    if "diverged" not in rows:
        return rows
    lost = rows.diverged.notna()
    kept = rows[~lost | lost.groupby([rows[name] for name in _NAMING if name in rows]).transform("all")]
    return kept.assign(**{name: np.nan for name in (*_READINGS, *_SCORES) if name not in rows})


def holm(p: list[float]) -> list[float]:
    """
    >>> holm([0.04, 0.01, 0.03])
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(np.array(p)[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def equivalence(differences: Series, margin: float) -> float:
    """The p of two one-sided tests that the mean lies within the margin."""
    above = stats.ttest_1samp(differences, -margin, alternative="greater").pvalue
    return float(max(above, stats.ttest_1samp(differences, margin, alternative="less").pvalue))


def _p(differences: Series) -> float:
    return float(stats.ttest_1samp(differences, 0).pvalue)


def _text(value: Any) -> str:
    """A series is given by its mean."""
    value = value.mean() if isinstance(value, Series) else value
    if not isinstance(value, float):
        return str(value)
    return "-" if np.isnan(value) else f"{value:.3f}" if 0.01 <= abs(value) < 100 else f"{value:.2g}"


def _spread(values: Series) -> str:
    return f"{values.mean():.3f} ± {values.std():.3f}"


def _table(rows: DataFrame, by: list[str], caption: str, **columns: Callable[[DataFrame], Any]) -> Table:
    header = [name.replace("tested", "test graphs").replace("_", " ") for name in (*by, *columns)]
    groups = rows.groupby(by, sort=False)
    body = [[*map(str, key), *(_text(column(some)) for column in columns.values())] for key, some in groups]
    return Table([header, *body], caption, labels=len(by))


def _sweep(rows: DataFrame) -> Iterator[Table]:
    def frustration(g: DataFrame) -> str:
        return "" if g.frustration_1.isna().all() else f"{g.frustration_1.mean():.2f}, {g.frustration_2.mean():.2f}"

    for (data, tested), some in rows.groupby(["data", "tested"], sort=False):
        yield _table(
            some,
            ["task", "dynamics", "maps"],
            f"{'High' if data == 'universe' else 'Low'} homophily, {tested} test graphs. The score is MSE or accuracy.",
            score=lambda g: _spread(g.score),
            ridge=lambda g: g.ridge,
            twist_at_start=lambda g: g.start_twist,
            twist=lambda g: _spread(g.twist),
            gain=lambda g: g.gain,
            flipped=lambda g: g.flipped,
            frustration=frustration,
        )

    def by_task(g: DataFrame) -> list[Series]:
        return [g.twist[g.task == task] for task in ("counting", "community")]

    def correlation(g: DataFrame) -> Any:
        g = g[g.task == "counting"]
        return stats.pearsonr(g.twist - g.start_twist, g.score - g.constant) if len(g) > 1 else (np.nan, np.nan)

    yield _table(
        rows[(rows.data == "universe") & (rows.maps == "bundle")],
        ["tested", "dynamics"],
        "Bundles' twist for counting against communities; and, for counting, twist gained against Δconst.",
        Welch_t=lambda g: stats.ttest_ind(*by_task(g), equal_var=False).statistic,
        Mann_Whitney_p=lambda g: stats.mannwhitneyu(*by_task(g)).pvalue,
        r=lambda g: correlation(g)[0],
        its_p=lambda g: correlation(g)[1],
    )


def _intervention(rows: DataFrame, name: str, caption: str) -> Table:
    return _table(
        rows,
        ["tested", "task", "dynamics"],
        f"{caption} Equivalence is within {MARGINS['counting']} of MSE, or {MARGINS['community']} of accuracy.",
        score=lambda g: g.score,
        **{name: lambda g: g[name]},
        change=lambda g: _spread(g[name] - g.score),
        p=lambda g: _p(g[name] - g.score),
        equivalence_p=lambda g: equivalence(g[name] - g.score, MARGINS[g.task.iloc[0]]),
    )


def _flattening(rows: DataFrame) -> Iterator[Table]:
    rows = rows.sort_values("tested", kind="stable")
    yield _intervention(rows, "flattened", "Bundles, with every map set to I.")
    yield _intervention(rows, "nearest_flat", "The control: only the holonomy is removed.")


def _regular(rows: DataFrame) -> Iterator[Table]:
    for (data, tested), some in rows.groupby(["data", "tested"], sort=False):
        seeds = some.groupby(["maps", "seed"], sort=False).mean(numeric_only=True).reset_index()
        p = {maps: _p(g.score - g.constant) for maps, g in seeds.groupby("maps")}
        yield _table(
            seeds.assign(p=seeds.maps.map(p), holm=seeds.maps.map(dict(zip(p, holm(list(p.values())), strict=True)))),
            ["maps"],
            f"{'Gaussian' if data == 'regular' else 'Constant'} features, {tested} test graphs; dynamics averaged.",
            constant=lambda g: g.constant,
            Δconst=lambda g: _spread(g.score - g.constant),
            p=lambda g: g.p,
            Holm_p=lambda g: g.holm,
            flattened_Δconst=lambda g: g.flattened - g.constant,
            twist_at_start=lambda g: g.start_twist,
            twist=lambda g: g.twist,
        )


def _ridge(rows: DataFrame) -> Iterator[Table]:
    columns = {name: (lambda g, name=name: g[name]) for name in FEATURE_SETS}
    yield _table(rows, ["data", "tested"], "MSE of the degree ridge, for each set of features.", **columns)


def _scaling(rows: DataFrame) -> Iterator[Table]:
    for (data, tested), some in rows.sort_values("graphs", kind="stable").groupby(["data", "tested"], sort=False):
        bundle, diagonal = (some[some.maps == maps] for maps in ("bundle", "diagonal"))
        yield _table(
            bundle.merge(diagonal[["graphs", "seed", "score"]].rename(columns={"score": "diagonal"})),
            ["graphs"],
            f"MSE of the wave on {data} graphs, by the number for training; {tested} test graphs.",
            constant=lambda g: g.constant,
            ridge=lambda g: g.ridge,
            diagonal=lambda g: g.diagonal,
            p_against_ridge=lambda g: _p(g.diagonal - g.ridge),
            bundle=lambda g: g.score,
            flattened=lambda g: g.flattened,
            p_of_damage=lambda g: _p(g.flattened - g.score),
            nearest_flat=lambda g: g.nearest_flat,
            bundle_twist=lambda g: g.twist,
        )


def _controls(rows: DataFrame) -> Iterator[Table]:
    real, shuffled = (rows[(rows.task == task) & (rows.test == "many")] for task in ("counting", "shuffled"))
    yield _table(
        real.merge(shuffled, on=["dynamics", "seed"], suffixes=("", "_shuffled")),
        ["dynamics"],
        "Bundles trained to count, with true labels and with shuffled ones.",
        twist_at_start=lambda g: g.start_twist,
        twist=lambda g: _spread(g.twist),
        shuffled_twist=lambda g: _spread(g.twist_shuffled),
        p=lambda g: _p(g.twist_shuffled - g.twist),
        MSE=lambda g: g.score,
        shuffled_MSE=lambda g: g.score_shuffled,
    )


def _loops(rows: DataFrame) -> Iterator[Table]:
    def extent(values: Series) -> str:
        return f"{values.min():.4f} to {values.max():.4f}"

    yield _table(
        rows,
        ["data", "model"],
        "The least and greatest R² over the seeds. A count of all triangles comes from listing the cells, not from "
        "the geometry. Only the frustrated ones test that.",
        **{"R²": lambda g: extent(g.score)},
        flattened=lambda g: extent(g.flattened),
        degree_ridge=lambda g: extent(g.ridge),
        seeds_ahead_of_it=lambda g: f"{(g.score > g.ridge).sum()} of {len(g)}",
    )


_TABLES = {
    "sweep": _sweep,
    "flattening": _flattening,
    "regular": _regular,
    "ridge": _ridge,
    "scaling": _scaling,
    "recheck": _scaling,
    "controls": _controls,
    "loops": _loops,
}
