from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

from cocycle.report import Facts, Plot, Section, Table, page
from cocycle.report.drawing import Drawing

NAME = '<script>alert("x")</script> & $a^$ {{ 7 }} 東京'


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(html.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def test_text_stays_text_in_every_block_and_in_figures():
    blocks = [NAME, Facts({NAME: NAME}), Table([[NAME], [NAME]], NAME), Plot(Drawing(NAME, 400, 30), NAME)]
    found = Parsed(page(NAME, NAME, [Section(NAME, blocks)]))
    assert found.text.count(NAME) == 11 and "script" not in dict(found.tags)
    (source,) = [attributes["src"] for _, attributes in found.tags if {"src", "href"} & set(attributes)]
    svg = ElementTree.fromstring(b64decode(source.removeprefix("data:image/svg+xml;base64,")))
    assert NAME in svg.itertext()


def test_a_model_with_no_diagram_keeps_its_section_and_an_empty_section_goes():
    sections = [Section("The model", ["It has 7 parameters.", None]), Section("Tuning", []), Section("Notes", [None])]
    found = Parsed(page("", "", sections))
    assert [tag for tag, _ in found.tags if tag in ("h2", "figure", "img")] == ["h2"]
    assert "It has 7 parameters." in found.text
