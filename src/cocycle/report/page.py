"""A page as a value: sections of paragraphs, facts, tables and plots. All text in them stays text."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from cocycle.report.figures import render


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
class Plot:
    figure: Figure
    caption: str

    @property
    def source(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(render(self.figure)).decode()


@dataclass(frozen=True)
class Section:
    """A plain string among the blocks is a paragraph."""

    title: str
    blocks: Sequence[str | Facts | Table | Plot]


def page(title: str, subtitle: str, sections: Sequence[Section]) -> bytes:
    """One HTML file, which runs no script and fetches nothing.

    >>> b"<p>a &lt;b&gt; tag</p>" in page("Title", "", [Section("Notes", ["a <b> tag"])])
    True
    """
    environment = Environment(
        loader=PackageLoader("cocycle.report", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    html = environment.get_template("page.html").render(title=title, subtitle=subtitle, sections=sections)
    return html.encode(errors="xmlcharrefreplace")
