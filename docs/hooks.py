"""MkDocs hooks: the entries of the API reference, and bars in table cells."""

import inspect
import re

import irtformula as irt

MARKER = re.compile(r"^<!-- public names of: (.+) -->$", re.MULTILINE)


def public_objects():
    """Each public class and function, under the name that a user types after `irt.`."""
    for name in irt.__all__:
        value = getattr(irt, name)
        if inspect.ismodule(value):
            yield from ((f"{name}.{inner}", getattr(value, inner)) for inner in value.__all__)
        else:
            yield name, value


def entries(marker):
    """Directives for the names that live in the marker's packages.

    mkdocstrings reads the source, where it cannot see names that load lazily.
    """
    objects = sorted(public_objects(), key=lambda pair: pair[0])
    return "\n".join(
        f"::: {value.__module__}.{value.__name__}\n"
        f"    options: {{heading: irt.{name}, toc_label: {name}}}\n"
        for package in marker[1].split()
        for name, value in objects
        if value.__module__.split(".")[1] == package
    )


def unescape_bars(row):
    """GitHub needs a bar in a cell's code escaped; Python-Markdown would show the backslash."""
    return re.sub(r"(`+).+?\1", lambda code: code[0].replace(r"\|", "|"), row[0])


def on_page_markdown(markdown, **_):
    return MARKER.sub(entries, re.sub(r"^\|.*", unescape_bars, markdown, flags=re.MULTILINE))
