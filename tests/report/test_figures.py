import io
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

from cocycle.report import leaderboard, render
from cocycle.report.charts import Axis, Chart
from cocycle.report.drawing import BLUE, GREY, RED, panels, viridis


def figure():
    chart = Chart("$a^$ <b> 東京", Axis.over("x", 0, 9), Axis.over("a long label", 0, 9), {"one": RED})
    chart.histogram(np.arange(4), np.array([3, 8, 5]), BLUE)
    chart.line([4, 9], [1, 8], RED, 9)
    chart.line([np.nan], [np.nan], RED)
    chart.points([5, 8], [8, 2], BLUE, 30, 0.5)
    chart.points(6, 6, RED, 30, 1, sides=3)
    return panels([chart, chart], [chart], title="Three")


def test_files_repeat_exactly_and_leave_the_users_settings_alone():
    first = [render(figure(), kind) for kind in ("svg", "pdf", "png")]
    assert ElementTree.fromstring(first[0]).tag.endswith("}svg")
    assert first[1].startswith(b"%PDF") and first[2].startswith(b"\x89PNG")
    with matplotlib.rc_context({"font.family": "serif", "savefig.bbox": "tight"}):
        assert [render(figure(), kind) for kind in ("svg", "pdf", "png")] == first
        assert matplotlib.rcParams["font.family"] == ["serif"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_png_is_what_a_browser_makes_of_the_svg(tmp_path):
    drawing = figure()
    (tmp_path / "figure.svg").write_bytes(render(drawing))
    (tmp_path / "page.html").write_text('<body style="margin: 0"><img src="figure.svg">')
    flags = "headless disable-gpu no-first-run disable-background-networking disable-component-update disable-sync"
    flags += " user-data-dir=profile window-size=1000,900 screenshot=shot.png"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), (tmp_path / "page.html").as_uri()]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, timeout=120)
    theirs = Image.open(tmp_path / "shot.png").crop((0, 0, drawing.width, drawing.height))
    ours = Image.open(io.BytesIO(render(drawing, "png")))
    coarse = [
        np.asarray(image.convert("RGB").resize((56, 36), Image.Resampling.BOX), float) for image in (ours, theirs)
    ]
    difference = abs(coarse[0] - coarse[1])
    assert difference.mean() < 1 and np.quantile(difference, 0.99) < 20  # of 255; the fonts differ


def test_pages_are_drawn_without_matplotlib():
    code = "from cocycle.report import *; from cocycle.report import audit_page, predictions, scores, structures"
    code += "; page('', '', [Section('', [Plot(scores.Chart('', *[scores.Axis('', 0, 1)] * 2), '')])])"
    code += "; import sys; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_colour_map_is_viridis():
    fractions = np.linspace(0, 1, 50)
    ours = np.array([to_rgb(viridis(fraction)) for fraction in fractions])
    assert abs(ours - matplotlib.colormaps["viridis"](fractions)[:, :3]).max() < 0.07 and viridis(np.nan) == GREY


@pytest.mark.parametrize("errors", [False, True])
def test_a_heat_map_has_each_score_in_its_cell_and_the_best_is_brightest(errors):
    scores = pd.DataFrame([[0.001, np.nan], [0.125, 0.875]], ["top", "bottom"], ["left", "right"])
    root = leaderboard.heat_maps([leaderboard.HeatMap("", scores, errors)], "", 3).root
    places = {text.text: (text.get("x"), text.get("y")) for text in root.iter("text")}
    for (row, column), score in scores.stack().dropna().items():
        assert places[str(score)] == (places[column][0], places[row][1])
    lightness = [sum(to_rgb(cell.get("fill"))) for cell in root.iter("polygon")]
    assert len(lightness) == 3 and np.argmax(lightness) == (0 if errors else 2)


def test_missing_values_are_not_drawn():
    chart = Chart("", Axis.over("", [None, 2.0]), Axis.of_rows(["a", "b"]))
    chart.points([None, 2.0], [0, 1], BLUE)
    assert len(list(chart.root.iter("circle"))) == 1 and "nan" not in chart.__html__()
