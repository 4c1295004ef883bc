"""The syntax tree. Every node remembers where it was written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_SHOWN = 100


@dataclass(frozen=True)
class Span:
    source: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    def annotate(self, message: str) -> str:
        """The message, followed by the source line with carets under this span."""
        line_start = self.source.rfind("\n", 0, self.start) + 1
        line = self.source[line_start:].split("\n", 1)[0].rstrip("\r").replace("\t", " ")
        column = self.start - line_start
        skipped = max(0, column - _SHOWN // 2) if len(line) > _SHOWN else 0
        line, column = line[skipped : skipped + _SHOWN], column - skipped
        carets = "^" * max(1, min(self.end - self.start, len(line) - column))
        margin = f"  line {self.source.count(chr(10), 0, self.start) + 1}: "
        return f"{message.rstrip()}\n{margin}{line}\n{' ' * (len(margin) + column)}{carets}"


@dataclass(frozen=True)
class Node:
    span: Span = field(compare=False, repr=False)

    @property
    def children(self) -> tuple[Node, ...]:
        return ()

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Number(Node):
    value: float


@dataclass(frozen=True)
class Name(Node):
    name: str


@dataclass(frozen=True)
class String(Node):
    value: str


@dataclass(frozen=True)
class Chain(Node):
    """Operands of one precedence level, with the operator between each pair."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True)
class Negation(Node):
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True)
class Brackets(Node):
    inner: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)


@dataclass(frozen=True)
class Keyword(Node):
    name: str
    value: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.value,)


@dataclass(frozen=True)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments


def is_chain(node: Node, *operators: str) -> bool:
    return isinstance(node, Chain) and node.operators[0] in operators


def unbracket(node: Node) -> Node:
    while isinstance(node, Brackets):
        node = node.inner
    return node


def summands(node: Node) -> tuple[Node, ...]:
    """The parts of `a + b + c`, or the node alone."""
    if isinstance(node, Chain) and set(node.operators) == {"+"}:
        return node.operands
    return (node,)


def quote(name: str) -> str:
    """A column name as a formula must spell it."""
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]*", name):
        return name
    return enclosed(name, "`")


def enclosed(text: str, mark: str) -> str:
    """Between two of these quotation marks, with any that it holds escaped."""
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def unparse(node: Node) -> str:
    """Canonical text, which parses back to an equal tree."""
    match node:
        case Number(value=value):
            return f"{value:.15g}" if float(f"{value:.15g}") == value else repr(value)
        case Name(name=name):
            return quote(name)
        case String(value=value):
            return enclosed(value, '"')
        case Negation(operand=operand):
            return f"-{unparse(operand)}"
        case Brackets(inner=inner):
            return f"({unparse(inner)})"
        case Keyword(name=name, value=argument):
            return f"{name} = {unparse(argument)}"
        case Call(function=function, arguments=arguments):
            return f"{function}({', '.join(map(unparse, arguments))})"
    assert isinstance(node, Chain)
    text = unparse(node.operands[0])
    for operator, operand in zip(node.operators, node.operands[1:], strict=True):
        text += (operator if operator in ":^" else f" {operator} ") + unparse(operand)
    return text
