"""Reads a report as a browser would."""

from dataclasses import dataclass, field
from html.parser import HTMLParser

_EMPTY = ("meta", "link", "img", "input")


@dataclass
class Element:
    tag: str
    attributes: dict = field(default_factory=dict)
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(x if isinstance(x, str) else x.text for x in self.children)

    def all(self, *tags):
        """The descendants with these tags, or all."""
        found = []
        for child in (x for x in self.children if isinstance(x, Element)):
            found += [child] * (not tags or child.tag in tags) + child.all(*tags)
        return found

    def sections(self, title):
        return [x for x in self.all("section") if x.all()[0].text.startswith(title)]

    def section(self, title):
        (found,) = self.sections(title)
        return found

    def rows(self, number=0):
        """The body of a table, as the text of its cells."""
        body = self.all("tbody")[number]
        return [[cell.text.strip() for cell in row.all("td")] for row in body.all("tr")]


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("")]

    def handle_starttag(self, tag, attributes):
        element = Element(tag, dict(attributes))
        self.open[-1].children.append(element)
        if tag not in _EMPTY:
            self.open.append(element)

    def handle_endtag(self, tag):
        if tag in _EMPTY:
            return
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parse(html):
    reader = _Reader()
    reader.feed(html)
    (root,) = reader.open
    return root


def read(path):
    return parse(path.read_text(encoding="utf-8"))


def value(text):
    return float(text.replace("−", "-").replace(",", ""))
