"""Renders the Stan templates, lays out their text, and escapes user text for comments."""

import re
import textwrap
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

_LINE_LENGTH = 100
# Some Stan front ends find block comments and includes by regular expression, even in comments.
_UNSAFE_CHARACTER = re.compile(r"[^ -~]|(?<=\*)/|/(?=\*)|#(?= *include)")


@cache
def _get_environment() -> jinja2.Environment:
    directory = files("irtformula.stan_templates")
    return jinja2.Environment(
        loader=jinja2.FunctionLoader(
            lambda name: directory.joinpath(name).read_text(encoding="utf-8")
        ),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_template(name: str, **variables: Any) -> str:
    return _get_environment().get_template(name).render(**variables)


def escape_comment(text: str) -> str:
    """Return `text` as one line of printable ASCII that is inert in a `//` comment."""

    def escape_character(match: re.Match[str]) -> str:
        code_point = ord(match[0])
        return f"\\u{code_point:04x}" if code_point <= 0xFFFF else f"\\U{code_point:08x}"

    return _UNSAFE_CHARACTER.sub(escape_character, text)


def escape_formula(formula: str) -> list[str]:
    """Return the non-blank lines of `formula`, each escaped for a comment."""
    lines = (line.strip(" \r") for line in formula.replace("\t", " ").split("\n"))
    return [escape_comment(line) for line in lines if line]


def format_program(text: str) -> str:
    """Indent Stan source by its braces, drop blank lines, and wrap long lines."""
    lines, depth = [], 0
    for line in filter(None, map(str.strip, text.splitlines())):
        code, marker, comment = line.partition("//")
        code = code.rstrip()
        depth -= code.startswith("}")
        indent = "  " * depth
        if len(indent + line) <= _LINE_LENGTH:
            lines.append(indent + line)
        else:
            margin = " " * max(1, len(comment) - len(comment.lstrip()))
            lines += _wrap_line(marker + comment, indent, indent + "//" + margin)
            lines += _wrap_line(code, indent, indent + "    ")
        depth += code.endswith("{")
    return "\n".join(lines) + "\n"


def _wrap_line(line: str, indent: str, continuation_indent: str) -> list[str]:
    # An operator is joined to its right operand, so that lines break before it.
    joined = re.sub(r" ([-+|]|\.?[*/]) ", " \\1\0", line)
    wrapped = textwrap.wrap(
        joined,
        _LINE_LENGTH,
        initial_indent=indent,
        subsequent_indent=continuation_indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [part.replace("\0", " ") for part in wrapped]
