"""Text to syntax tree. Lark's trees and exceptions stop here."""

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from irtformula.errors import FormulaError
from irtformula.syntax import nodes
from irtformula.syntax.nodes import Node, Span

MAX_LENGTH = 200_000
MAX_NESTING = 80

_OPERATORS = {"PLUS", "MINUS", "STAR", "SLASH", "COLON", "BAR", "DOUBLE_BAR", "TILDE"}
_CONTINUES_LINE = _OPERATORS | {"_POWER", "EQUAL"}
_PLAIN_SPELLING = {"MINUS": "-", "TILDE": "~"}
_LOOKALIKES = {"‘": "'", "’": "'", "“": '"', "”": '"', "∗": "*", "×": "*", "—": "-", "∣": "|"}
_LOOKALIKES |= {"ˆ": "^", "·": "*", "÷": "/", "[": "(", "]": ")"}
_NO_COMPARISONS = (
    "Comparisons are not supported. Make a column of 0 and 1 in the data, and use that."
)


class _LineJoiner(PostLex):
    """Drops the line breaks that do not end a statement."""

    always_accept = ("BREAK",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        depth, previous, pending = 0, "", None
        for token in stream:
            if token.type == "BREAK":
                if depth == 0 and previous not in _CONTINUES_LINE:
                    pending = token
                continue
            if pending is not None and token.type != "PLUS":
                yield pending
            depth += (token.type == "LPAR") - (token.type == "RPAR")
            previous, pending = token.type, None
            yield token


@cache
def _lark() -> Lark:
    grammar = files("irtformula.grammar").joinpath("formula.lark").read_text(encoding="utf-8")
    return Lark(
        grammar, parser="lalr", lexer="basic", postlex=_LineJoiner(), propagate_positions=True
    )


def parse(source: str) -> tuple[Node, ...]:
    """The statements of a text."""
    if len(source) > MAX_LENGTH:
        raise FormulaError(
            f"The formula has {len(source):,} characters; the limit is {MAX_LENGTH:,}. "
            "Pass long lists of priors through priors=, or as a table through anchors()."
        )
    try:
        tree = _lark().parse(source)
    except UnexpectedCharacters as error:
        raise _character_error(source, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        raise _token_error(source, error.token) from None
    return tuple(_build(child, source, 0) for child in tree.children if isinstance(child, Tree))


def _build(tree: Any, source: str, depth: int) -> Node:
    span = Span(source, tree.meta.start_pos, tree.meta.end_pos)
    if depth > MAX_NESTING:
        raise FormulaError(
            span.annotate(f"This is nested more than {MAX_NESTING} levels deep. Simplify it.")
        )
    branches = tree.children[1].children if tree.data == "call" else tree.children
    parts = tuple(_build(each, source, depth + 1) for each in branches if isinstance(each, Tree))
    tokens = [each for each in tree.children if isinstance(each, Token)]
    words = tuple(_PLAIN_SPELLING.get(token.type, str(token)) for token in tokens)
    match tree.data:
        case "number":
            value = float(words[0].removesuffix("L"))
            if math.isinf(value):
                raise FormulaError(span.annotate("This number is too large."))
            return nodes.Number(span, value)
        case "name":
            return nodes.Name(span, words[0])
        case "quoted_name":
            return nodes.Name(span, _unescape(words[0]))
        case "string":
            return nodes.String(span, _unescape(words[0]))
        case "brackets":
            return nodes.Brackets(span, parts[0])
        case "call":
            return nodes.Call(span, words[0].rpartition("::")[2], parts)
        case "keyword":
            return nodes.Keyword(span, words[0], parts[0])
        case "stored":
            return parts[0]
        case "signed":
            return nodes.Negation(span, parts[0]) if words[0] == "-" else parts[0]
        case "power":
            return nodes.Chain(span, parts, ("^",))
    return nodes.Chain(span, parts, words)


def _unescape(quoted: str) -> str:
    return re.sub(r"\\(.)", r"\1", quoted[1:-1], flags=re.DOTALL)


def _character_error(source: str, position: int) -> FormulaError:
    character = source[position]
    plain = _LOOKALIKES.get(character, unicodedata.normalize("NFKC", character))
    if character in "<>!&":
        message = _NO_COMPARISONS
    elif character == "%":
        message = "Operators such as %in% are not supported. For nesting, write a/b or a:b."
    elif character in "`\"'":
        message = f"This {character} is never closed."
    else:
        name = unicodedata.name(character, "without a name")
        message = f"The character {name} (U+{ord(character):04X}) is not part of a formula. "
        if plain.isspace():
            message += "Write a plain space."
        elif plain != character and plain.isascii():
            message += f"Write {plain} instead."
        else:
            message += "Remove it, or put the column name that holds it in back quotes."
    return FormulaError(Span(source, position, position + 1).annotate(message))


def _token_error(source: str, token: Token) -> FormulaError:
    start, end = token.start_pos or 0, token.end_pos or 0
    unclosed = _unclosed_brackets(source, len(source) if token.type == "$END" else start)
    if token.type == "$END" and unclosed:
        start, end = unclosed[-1], unclosed[-1] + 1
        message = "This bracket is never closed. Add a ')'."
    elif token.type == "$END":
        message = "The formula ends too soon. Write what follows, or remove the last operator."
    elif token.type == "RPAR" and not unclosed:
        message = "This bracket closes nothing. Remove it, or add its '('."
    elif token.type == "EQUAL" and "==" in source[max(0, start - 1) : end + 1]:
        message = _NO_COMPARISONS
    elif token.type == "TILDE":
        message = "A formula has one '~' between its two sides, and each formula its own line."
        message += " A bracket before it is still open." if unclosed else ""
    elif token.type in {"NAME", "QUOTED_NAME"} and (
        terms := _get_group_terms(source, start, unclosed)
    ):
        message = (
            f"The bar is missing before '{token}'. For group effects write ({terms} | {token})."
        )
    elif token.type in {"NAME", "QUOTED_NAME", "NUMBER", "STRING", "LPAR"}:
        message = (
            f"An operator such as + or * is missing before '{token}'. "
            "A column name with spaces goes in back quotes."
        )
    else:
        message = f"A name, a number or a bracket is expected before '{token}'."
    return FormulaError(Span(source, start, end).annotate(message))


def _get_group_terms(source: str, end: int, unclosed: list[int]) -> str:
    """Return the text from the open bracket to `end`, if it starts like a group term's."""
    if not unclosed or re.search(r"[\w.]\s*$", source[max(0, unclosed[-1] - 9) : unclosed[-1]]):
        return ""
    terms = source[unclosed[-1] + 1 : end].strip()
    return terms if re.fullmatch(r"[01](\s*\+[^|]+)?", terms) else ""


def _unclosed_brackets(source: str, end: int) -> list[int]:
    opened: list[int] = []
    for token in _lark().lex(source[:end]):
        if token.type == "LPAR":
            opened.append(token.start_pos or 0)
        elif token.type == "RPAR" and opened:
            opened.pop()
    return opened
