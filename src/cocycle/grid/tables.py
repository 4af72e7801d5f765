"""The table of a benchmark, in Markdown and in LaTeX. Names stay text in both."""

import re
from collections.abc import Callable

from cocycle.grid.results import Benchmark, DataScores

CAPTION = "Mean test score ± 95% interval over the runs. The winner on validation is in bold."
LATEX_WORDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}
LATEX_ESCAPES = str.maketrans(
    LATEX_WORDS | {sign: f"\\{sign}" for sign in "&%$#_{}"} | {sign: f"{{{sign}}}" for sign in "[*"}
)


def cells(found: Benchmark, escape: Callable[[str], str], bold: Callable[[str], str]) -> list[list[str]]:
    """A row for each model, by mean rank, and a column for each data set; with the header."""

    def column(data: DataScores) -> dict[str, str]:
        shown = {row.title: "failed" if row.failure else escape(str(row.test)) for row in data.rows}
        return shown | ({data.winner.title: bold(shown[data.winner.title])} if data.winner else {})

    columns = list(map(column, found.data.values()))
    header = ["Model", *(escape(data.heading) for data in found.data.values())]
    return [header, *([escape(title), *(shown.get(title, "") for shown in columns)] for title in found.ranks.index)]


def markdown(found: Benchmark) -> str:
    header, *rows = cells(found, _markdown_text, "**{}**".format)
    rule = ["---", *["---:"] * len(found.data)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    failures = "\n".join(f"- Failed: {_markdown_text(failure)}" for failure in found.failures())
    return "\n\n".join(filter(None, [table, CAPTION, failures])) + "\n"


def latex(found: Benchmark) -> str:
    """A ``tabular`` that needs no package. Its caption and the failures are comments."""
    header, *rows = (" & ".join(row) + r" \\" for row in cells(found, _latex_text, r"\textbf{{{}}}".format))
    comments = [f"% {_latex_text(line)}" for line in (CAPTION, *(f"Failed: {one}" for one in found.failures()))]
    begin, rule = rf"\begin{{tabular}}{{l{'r' * len(found.data)}}}", r"\hline"
    return "\n".join([*comments, begin, rule, header, rule, *rows, rule, r"\end{tabular}"]) + "\n"


def _markdown_text(text: str) -> str:
    r"""
    >>> print(_markdown_text("a|b <i>_c_"))
    a\|b \<i\>\_c\_
    """
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))


def _latex_text(text: str) -> str:
    r"""A bracket or star gets braces, or the line break before it would take it for an argument.

    >>> print(_latex_text(r"[50%] a_b \input"))
    {[}50\%] a\_b \textbackslash{}input
    """
    return " ".join(text.split()).translate(LATEX_ESCAPES)
