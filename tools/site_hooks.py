"""What MkDocs adds to docs/: the README, the changelog, the results' figures, the commands' options, and MathML."""

import re
import runpy
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from typer.main import get_command

from cocycle.catalogue.depiction import depict
from cocycle.catalogue.survey import SchemeArchitecture
from cocycle.cli import app
from cocycle.scheme.typesetting import to_mathml

ROOT = Path(__file__).parents[1]
BORROWED = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, source in BORROWED.items():
        text = (ROOT / source).read_text(encoding="utf-8")
        text = re.sub(r"\]\((?!\w+:|#)", "](../", text).replace("](../docs/", "](")
        text = text.replace("](../CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, name, content=text))
    for figure in (ROOT / "results").rglob("*"):
        if figure.suffix in (".svg", ".png"):
            files.append(File.generated(config, figure.relative_to(ROOT).as_posix(), abs_src_path=str(figure)))
    return files


def on_page_markdown(text: str, page: Page, **context: object) -> str:
    if page.file.src_uri == "catalogue.md":
        return runpy.run_path(str(ROOT / "tools/catalogue_page.py"))["page"](mathml)
    if page.file.src_uri == "commands.md":
        return text + commands()
    text = text.replace("```python\n>>>", "```pycon\n>>>").replace("\\|", "|")  # only GitHub needs that escape in code
    if "/" in page.file.src_uri:
        return text
    text = re.sub(r"(!\[[^\]]*\]\()\.\./", r"\1", text)
    return re.sub(r"\[([^\]]*)\]\(\.\./[^)]*\)", r"\1", text)  # the rest of the repository is not on the site


def mathml(model: SchemeArchitecture) -> str:
    """Browsers draw MathML themselves, where LaTeX would need a script."""
    rows = []
    for heading, lines in depict(model).equations:
        rows += [
            f"<b>{heading}</b>",
            *(f"<span>{step}</span><div>{to_mathml(formula)}</div>" for step, formula in lines),
        ]
    return f'<div class="equations">{"".join(rows)}</div>'


def commands() -> str:
    """A section for each command, from what its --help prints."""
    lines = []
    for name, command in get_command(app).commands.items():
        context = command.make_context(f"cocycle {name}", [], resilient_parsing=True)
        usage = " ".join([f"cocycle {name}", *command.collect_usage_pieces(context)]).replace("{", "").replace("}", "")
        lines += ["", f"## {name}", "", command.help, "", f"```text\n{usage}\n```", "", "| Argument | |", "|---|---|"]
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        lines += [f"| `{flag.removesuffix(' <str>')}` | {text} |" for flag, text in records]
    return "\n".join(lines) + "\n"
