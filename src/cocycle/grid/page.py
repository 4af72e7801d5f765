"""The page of a benchmark."""

from cocycle.grid.results import Benchmark, DataScores
from cocycle.grid.tables import cells
from cocycle.report.page import Block, Charts, Facts, Section, Table, page
from cocycle.report.scores import intervals, score_against_time
from cocycle.training.verdicts import Scale

RANKS = (
    "On each data set the best row has rank 1. Ties share their places, and rows that failed share the last ones. "
    "Ranks are comparable only between rows that are listed for the same data sets."
)
DIFFERENCES = (
    "Differences are paired by split, and a faint dot is one run. The 95% intervals allow for the size and overlap of "
    "the test sets, but not for the number of rows that are compared."
)
TIMES = "The winner is in blue. The time is the median over the runs, without the shared liftings or any tuning."


def benchmark_page(found: Benchmark) -> bytes:
    scores = cells(found, escape=str, bold="★ {}".format)
    caption = "Mean test score ± 95% interval over the runs. A star marks the winner on validation."
    sections = [
        Section("Winners on validation", [Facts({name: _verdict(data) for name, data in found.data.items()})]),
        Section("Test scores", [Table(scores, caption)]),
        Section("Mean ranks", [_ranks(found)]),
        *(Section(name, _details(data)) for name, data in found.data.items()),
    ]
    return page(
        "Benchmark", f"Data sets: {len(found.data)}; rows: {len(found.ranks)}; runs: {len(found.results):,}", sections
    )


def _verdict(data: DataScores) -> str:
    if not data.ranked:
        return "Every row failed."
    best, *others = data.ranked
    scale = Scale(data.sign, best.test.style)
    said = f"{best.title}, with a test {data.metric} of {scale.spread(best.test)}."
    if others:
        said += f" Does it beat the runner-up? {scale.judge(best.title, best.test, others[0].title, others[0].test)}"
    return said


def _ranks(found: Benchmark) -> Table:
    rows = [
        (title, f"{validation:.2f}", f"{test:.2f}", str(listed), str(failed))
        for title, validation, test, listed, failed in found.ranks.itertuples()
    ]
    return Table([("Model", "by validation", "by test", "data sets", "failed on"), *rows], RANKS)


def _details(data: DataScores) -> list[Block]:
    better = "higher" if data.sign > 0 else "lower"
    blocks: list[Block] = [f"Task: {data.task}; {data.splits}; {better} {data.metric} is better.", *data.notes]
    if data.ranked:
        blocks.append(Table(data.leaderboard(), "By mean validation score, with 95% intervals over the runs."))
        if gaps := {row.title: data.difference(row) for row in data.ranked[1:]}:
            chart = intervals("Difference from the winner", f"test {data.metric}", gaps, zero=True, wide=True)
            blocks.append(Charts([chart], DIFFERENCES))
        points = {row.title: (row.seconds, row.test.mean) for row in data.ranked}
        blocks.append(Charts([score_against_time(points, f"test {data.metric}")], TIMES))
    return [*blocks, *(f"{row.title} failed: {row.failure}" for row in data.rows if row.failure)]
