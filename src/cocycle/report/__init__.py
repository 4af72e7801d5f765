"""Plots and self-contained HTML pages, made from plain results."""

from cocycle.report.figures import COLOURS, GREY, panels, render, styled
from cocycle.report.page import Facts, Plot, Section, Table, page

__all__ = ["COLOURS", "GREY", "Facts", "Plot", "Section", "Table", "page", "panels", "render", "styled"]
