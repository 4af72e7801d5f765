"""A page as a value: sections of paragraphs, facts, tables, plots and equations. All text in them stays text."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from cocycle.report.drawing import Drawing
from cocycle.report.export import render
from cocycle.scheme.typesetting import to_mathml


@dataclass(frozen=True)
class Facts:
    """Short statements, each under its label."""

    statements: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """The first row is the header, as for `layout.table`. Columns after the first few ``labels`` hold numbers."""

    rows: Sequence[Sequence[str]]
    caption: str = ""
    labels: int = 1


@dataclass(frozen=True)
class Pairs:
    """Values beside their names; if ``dense``, in several columns."""

    pairs: Sequence[tuple[str, str]]
    dense: bool = False


@dataclass(frozen=True)
class Code:
    code: str


@dataclass(frozen=True)
class Equations:
    """Under each heading, which may be empty, the name and formula of each step, in the notation of schemes."""

    groups: Sequence[tuple[str, Sequence[tuple[str, str]]]]
    caption: str


@dataclass(frozen=True)
class Charts:
    """Side by side, where there is room."""

    charts: Sequence[Drawing]
    caption: str


@dataclass(frozen=True)
class Picture:
    svg: str
    caption: str

    @property
    def source(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(self.svg.encode()).decode()


@dataclass(frozen=True)
class Plot:
    """One figure, shown as `render` saves it."""

    figure: Drawing
    caption: str

    @property
    def source(self) -> str:
        return Picture(render(self.figure).decode(), self.caption).source


Block = str | Facts | Table | Pairs | Code | Equations | Charts | Picture | Plot


@dataclass(frozen=True)
class Section:
    """A plain string among the blocks is a paragraph. None stands for a missing block, such as a model's diagram."""

    title: str
    blocks: Sequence[Block | None]


def page(title: str, subtitle: str, sections: Sequence[Section]) -> bytes:
    """One HTML file, which runs no script and fetches nothing. Sections with nothing in them are left out.

    >>> b"<p>a &lt;b&gt; tag</p>" in page("Title", "", [Section("Notes", ["a <b> tag"])])
    True
    """
    environment = Environment(
        loader=PackageLoader("cocycle.report", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["mathml"] = to_mathml
    html = environment.get_template("page.html").render(title=title, subtitle=subtitle, sections=sections)
    return html.encode(errors="xmlcharrefreplace")
