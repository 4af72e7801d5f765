"""Messages name Python's keywords, and the command line shows them as its flags."""

import ast
import json
import re
import shlex
from inspect import isfunction, signature
from pathlib import Path

import pytest
from typer.main import get_command

import cocycle
from cocycle.cli import app
from cocycle.options import as_flags, keyword

PACKAGE = Path(cocycle.__file__).parent


def strings(folder):
    """The text of each string in the code, apart from docstrings. A call of `keyword` counts as what it returns."""
    for path in folder.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            match node:
                case ast.Constant(str(text)) if node not in docstrings:
                    yield text
                case ast.JoinedStr(parts):
                    yield "".join(part.value if isinstance(part, ast.Constant) else "0" for part in parts)
                case ast.Call(ast.Name("keyword"), [ast.Constant(name), _]):
                    yield keyword(name, "x")


def test_every_keyword_in_a_message_is_real_and_has_a_flag():
    public = [getattr(cocycle, name) for name in cocycle.__all__] + [cocycle.audit.study, cocycle.challenge.run]
    keywords = {name for function in filter(isfunction, public) for name in signature(function).parameters}
    options = [option for command in get_command(app).commands.values() for option in command.params]
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    named = {found for text in strings(PACKAGE) for found in re.findall(r"(?<!`)(`([a-z_]+)=[^`]*`)", text)}
    assert {"flows", "header", "ignore_hyperedges", "overwrite"} <= {name for _, name in named}
    for written, name in named:
        assert name in keywords, written
        assert as_flags(written).split()[0] in flags, written


@pytest.mark.parametrize("folder", ["data", "topology"])
def test_the_library_names_no_flags(folder):
    assert [text for text in strings(PACKAGE / folder) if re.search(r"(?<![\w-])--[a-z]", text)] == []


@pytest.mark.parametrize("name", ["True", "", "größe (cm)", 'a "b"', "it's", "C:\\new", "a\nb", 'a`x="; b"`'])
def test_any_name_can_be_pasted_into_python_or_a_shell(name):
    written = keyword("ignore", [name, "b"])
    assert ast.literal_eval(written.removeprefix("`ignore=").removesuffix("`")) == [name, "b"]
    assert shlex.split(as_flags(written)) == ["--ignore", name, "--ignore", "b"]
    assert as_flags(as_flags(written)) == as_flags(written)


def test_other_text_is_left_alone():
    text = r"""The columns are a=1, `b`, `C=2`, `d=e f`, `g="\q"` and --h 'i'."""
    assert as_flags(text) == text


@pytest.mark.parametrize("command", ["inspect", "train --task link --epochs 1", "pretrain --epochs 1 --out net"])
def test_notes_name_flags_in_json_too(run, command):
    Path("pairs.csv").write_text(
        "author,paper\n" + "".join(f"a{i},p{(i + j) % 20}\n" for i in range(20) for j in (0, 1))
    )
    notes = json.loads(run(f"{command} pairs.csv --header --json").stdout)["notes"]
    assert any(note.endswith("; --hyperedge would read one as groups.") for note in notes)
