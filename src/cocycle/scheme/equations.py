"""A scheme's four steps, written out."""

from collections.abc import Sequence
from typing import NamedTuple

from cocycle.scheme.notation import Printer
from cocycle.scheme.steps import Route, Stage, m
from cocycle.scheme.typesetting import to_latex


class Line(NamedTuple):
    step: str
    formula: str


class Writing:
    """Writes each stage after those that it reads.

    Attributes
    ----------
    names
        The printed name of each stage and each set of weights.
    """

    def __init__(self, outputs: Sequence[Stage], latex: bool = False) -> None:
        self.lines: dict[Stage, list[Line]] = {}
        self.outputs, self.printer = outputs, Printer(latex)
        self.names = self.printer.names
        self.printer.meet = self._write
        for stage in outputs:
            stage.label(self.printer)

    def _write(self, stage: Stage) -> None:
        printer, outer, self.printer.definitions = self.printer, self.printer.definitions, []
        messages = [self._message(route, i) for i, route in enumerate(stage.routes, 1)]
        reads_all = any(part.key == m.key for part in stage.update.walk())
        between = [Line("between", f"m_x = {stage.merged.show(printer)}")] if reads_all else []
        update = stage.update.show(printer)
        made = sum(other not in self.outputs for other in self.lines) + 1
        self.names[stage] = f"{stage.memory or 'h'}'" if stage in self.outputs else f"e^{{({made})}}"
        self.lines[stage] = [
            *(Line("message", message) for message, _ in messages),
            *(Line("where", definition) for definition in printer.definitions),
            *(Line("within", within) for _, within in messages),
            *between,
            Line("update", f"{self.names[stage]}_x = {update}"),
        ]
        printer.definitions = outer

    def _message(self, route: Route, i: int) -> tuple[str, str]:
        sent, printer = f"m^{{({i})}}_{{y→x}}", self.printer
        formula = f"{sent} = [{route.matrix.show(printer)}]_{{xy}} {route.message.shown(printer, 2)}"
        return formula, f"m^{{({i})}}_x = {route.within.show(printer)}_y {sent}"

    def heading(self, stage: Stage) -> str:
        return f"rank {stage.rank}" if isinstance(stage.rank, int) else f"rows: {stage.rank}"

    def text(self) -> str:
        def plain(formula: str) -> str:
            return formula.replace("^{(", "(").replace(")}", ")").replace("{", "").replace("}", "")

        return "\n".join(
            "\n".join([self.heading(stage), *(f"  {step:8} {plain(formula)}" for step, formula in lines)])
            for stage, lines in self.lines.items()
        )

    def latex(self) -> str:
        rows = []
        for stage, lines in self.lines.items():
            rows.append(rf"&\textbf{{{self.heading(stage)}}}")
            rows += [rf"&\text{{{step}}} && {to_latex(formula)}" for step, formula in lines]
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
