"""The tutorials run, and the other pages name only commands, flags and files that exist."""

import doctest
import re
import runpy
import shlex
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import cocycle
from cocycle.catalogue import architecture
from cocycle.cli import app
from cocycle.options import assignments
from cocycle.training.config import RunConfig

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = [page for page in PAGES if page.parent.name == "tutorials"]
FLAGS = {
    name: {"--help", *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))}
    for name, command in get_command(app).commands.items()
}
FLAG = r"(?<![\w#-])--[a-z][a-z-]*"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def lines(shell):
    return [words for line in shell.replace("\\\n", " ").splitlines() if (words := shlex.split(line, comments=True))]


def gist(output):
    """Its lines, without the figures that depend on rounding, on the clock, or on which model wins a tie."""
    return {" ".join(re.sub(r"[+-]?\d+\.\d+|±", "", line).split()) for line in output.splitlines()}


def execute(words, monkeypatch):
    match words:
        case ["cd", folder]:
            monkeypatch.chdir(folder)
        case ["python", script, *arguments]:
            monkeypatch.setattr(sys, "argv", [script, *arguments])
            runpy.run_path(str(ROOT / script), run_name="__main__")
        case ["cocycle", *arguments]:
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, result.output
            return result.stdout
        case _:
            pytest.fail(f"cannot run {shlex.join(words)}")
    return ""


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_runs_and_prints_what_it_shows(page, monkeypatch):
    names, printed = {}, ""
    for language, block in BLOCK.findall(read(page)):
        if language == "sh":
            printed = "".join(execute(words, monkeypatch) for words in lines(block))
        elif language == "text":
            assert gist(block) <= gist(printed), printed
        else:
            examples, failures = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0), []
            assert examples.examples
            doctest.DocTestRunner(verbose=False).run(examples, out=failures.append, clear_globs=False)
            assert not failures, "".join(failures)
            names = examples.globs


def test_the_tuned_examples_are_options_that_train_takes():
    commands = [words for words in lines(read(ROOT / "examples/tuned.sh")) if words[0] == "cocycle"]
    assert commands
    for words in commands:
        options = assignments([after for word, after in pairwise(words) if word == "--set"])
        assert RunConfig.of(architecture(words[words.index("--model") + 1]), options).training.lr == float(
            options["lr"]
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_flags_and_files_exist(page):
    text = read(page)
    shell = [" ".join(words) for kind, block in BLOCK.findall(text) if kind in ("sh", "") for words in lines(block)]
    inline = [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", BLOCK.sub("", text))]
    for code in shell + inline:
        if call := re.search(r"(?:^|-m |=\S+ )cocycle ([a-z]+)(.*)", code):
            assert call[1] in FLAGS, code
            assert set(re.findall(FLAG, call[2])) <= FLAGS[call[1]], code
        for path in re.findall(r"\w+/[\w/]+\.py", code):
            assert any((folder / path).exists() for folder in (ROOT, ROOT / "src/cocycle")), code


def test_the_reference_has_every_command_and_public_name():
    assert set(re.findall(r"^\| `cocycle (\w+)`", read(ROOT / "docs/commands.md"), re.MULTILINE)) == set(FLAGS)
    listed = re.findall(r"^::: cocycle\.(\w+)", "\n".join(map(read, PAGES)), re.MULTILINE)
    assert set(cocycle.__all__) <= set(listed)


def test_a_plain_scheme_needs_no_import_of_its_own(monkeypatch):
    monkeypatch.delitem(vars(cocycle.catalogue), "simplicial", raising=False)
    assert cocycle.catalogue.simplicial.scone().writes == (1,)
