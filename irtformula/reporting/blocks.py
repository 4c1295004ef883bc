"""What a page is made of. Every string here is plain text, which the template escapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from markupsafe import Markup


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: str = ""
    """`note` for what was left out or sampled, `warning` for what deserves a look."""


@dataclass(frozen=True)
class Result:
    """A paragraph whose first sentence also stands in the summary."""

    gist: str
    explanation: str = ""


@dataclass(frozen=True)
class Banner:
    headline: str
    tone: str
    """`good`, `bad` or `neutral`."""
    lines: Sequence[str] = ()


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[Paragraph]


@dataclass(frozen=True)
class Code:
    text: str
    summary: str = ""
    """If set, the code is collapsed under this line."""


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """Shown smaller, after the text."""


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[Cell]
    is_number: bool = True

    @cached_property
    def has_details(self) -> bool:
        return any(cell.detail for cell in self.cells)


@dataclass(frozen=True)
class Table:
    caption: str
    columns: Sequence[Column]
    """The first names the rows."""
    marked: Sequence[bool] = ()
    """By row, whether it stands out."""


@dataclass(frozen=True)
class Picture:
    caption: str
    svg: Markup


Block = Paragraph | Result | Banner | Bullets | Code | Table | Picture


@dataclass(frozen=True)
class Part:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]

    @classmethod
    def of(cls, title: str, parts: Sequence[Part]) -> Section:
        """Without its empty parts. One reason that stops all parts is given once."""
        if len(parts) > 1 and all(part.blocks == parts[0].blocks for part in parts):
            return cls(title, [Part("", parts[0].blocks)])
        return cls(title, [part for part in parts if part.blocks])

    @property
    def results(self) -> list[Result]:
        return [x for part in self.parts for x in part.blocks if isinstance(x, Result)]


@dataclass(frozen=True)
class Chapter:
    """The sections about one fit of several, or without a title about all."""

    title: str
    sections: Sequence[Section]


def note(text: str) -> Paragraph:
    return Paragraph(text, "note")
