"""Charts and self-contained HTML pages, made from plain results."""

from cocycle.report.export import render
from cocycle.report.page import Facts, Plot, Section, Table, page

__all__ = ["Facts", "Plot", "Section", "Table", "page", "render"]
