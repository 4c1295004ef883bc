"""Pieces of Stan expressions, and the statements that hold them."""

from dataclasses import dataclass, field
from itertools import batched

from irtformula.stan.sheet import Sheet, real_type
from irtformula.stan.spaces import SCALAR, Shape, Space

SUM, PRODUCT, ATOM = 1, 2, 3
_MAX_TERMS = 100
"""Longer sums are bracketed, as stanli limits the depth of an expression to 512."""

Columns = tuple[str, str | None]
"""Code for a vector, or for a matrix and its width."""


@dataclass(frozen=True)
class Code:
    text: str
    shape: Shape = SCALAR
    binding: int = ATOM
    """How tightly the text holds together."""

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def literal(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e9 else repr(value)


def scaled(coefficient: float, text: str) -> str:
    if abs(coefficient) == 1:
        return text if coefficient > 0 else f"-{text}"
    return f"{literal(coefficient)} * {text}"


def joined(terms: list[str]) -> str:
    """A sum, with `- x` in place of `+ -x`."""
    if len(terms) > _MAX_TERMS:
        return joined([f"({joined(list(x))})" for x in batched(terms, _MAX_TERMS, strict=False)])
    return terms[0] + "".join(f" - {x[1:]}" if x.startswith("-") else f" + {x}" for x in terms[1:])


@dataclass
class Statements:
    sheet: Sheet
    space: Space
    lines: list[str] = field(default_factory=list)
    taken: set[str] = field(default_factory=set)

    def sizes(self, shape: Shape) -> list[str]:
        axes = [shape.axis, self.space.columns if shape.is_matrix else None]
        return [self.sheet.declare_axis_size(axis.name, axis.size) for axis in axes if axis]

    def fresh(self, wanted: str) -> str:
        choices = (wanted, *(f"{wanted}_{number}" for number in range(2, len(self.taken) + 3)))
        name = next(each for each in choices if each not in self.taken and each not in self.sheet)
        self.taken.add(name)
        return name

    def name_for(self, stem: str, shape: Shape) -> str:
        axes = [shape.axis, self.space.columns if shape.is_matrix else None]
        place = "_".join(axis.name for axis in axes if axis)
        return self.fresh(f"{stem}_by_{place}" if place else f"{stem}_value")

    def kind(self, shape: Shape) -> str:
        return real_type(self.sizes(shape))

    def store(self, stem: str, code: Code) -> Code:
        """Keep a value in a variable, unless it is one already."""
        if code.text.isidentifier():
            return code
        name = self.name_for(stem, code.shape)
        self.lines.append(f"{self.kind(code.shape)} {name} = {code.text};")
        return Code(name, code.shape)

    def stack(self, stem: str, shape: Shape, parts: list[Columns]) -> str:
        """A matrix of these parts side by side, by assignment: append_col would be slow."""
        name = self.name_for(stem, shape)
        vectors = [text for text, width in parts if width is None]
        assignments = [f"{name}[:, {k}] = {text};" for k, text in enumerate(vectors, start=1)]
        widths = [str(len(vectors))] if vectors else []
        for text, width in parts:
            if width:
                first, last = (" + ".join([*widths, end]) for end in ("1", width))
                assignments.append(f"{name}[:, ({first}):({last})] = {text};")
                widths.append(width)
        self.lines += [
            f"matrix[{self.sizes(shape)[0]}, {' + '.join(widths)}] {name};",
            *assignments,
        ]
        return name

    def repeat(self, text: str, shape: Shape) -> Code:
        """A real as every element of a shape."""
        sizes = self.sizes(shape)
        kind = "matrix" if shape.is_matrix else "vector"
        return Code(f"rep_{kind}({text}, {', '.join(sizes)})", shape) if sizes else Code(text)
