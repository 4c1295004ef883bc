"""The site builds without a warning, needs no network, and describes every public name."""

import html
import re
import subprocess
import sys

import pytest

import irtformula as irt
from docs.examples import ROOT


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The HTML of each page, by its path."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return {
        page.relative_to(folder).as_posix(): page.read_text(encoding="utf-8")
        for page in folder.rglob("*.html")
    }


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup)).strip("¶ \n")


def test_every_public_name_is_in_the_reference(site):
    reference = "".join(text for path, text in site.items() if path.startswith("reference/"))
    headings = {text_of(each) for each in re.findall(r"<h2 .*?</h2>", reference, re.DOTALL)}
    names = {*irt.__all__} - {"plots", "datasets"}
    names |= {f"plots.{name}" for name in irt.plots.__all__}
    names |= {f"datasets.{name}" for name in irt.datasets.__all__}
    assert {f"irt.{name}" for name in names} - headings == set()

    mentioned = re.findall(r"\b(?:model|fit)\.(\w+)", text_of("".join(site.values())))
    members = {
        f"{owner.__module__}.{owner.__name__}.{name}"
        for owner in (irt.Model, irt.Fit)
        for name in vars(owner)
        if name in mentioned
    }
    assert members - set(re.findall(r' id="([\w.]+)"', reference)) == set()


def test_pages_load_nothing_from_the_network(site):
    remote = re.compile(r'<(?:script|link|img)\b[^>]*\b(?:src|href)="(?:https?:)?//[^"]*')
    assert [found for text in site.values() for found in remote.findall(text)] == []


def test_formulas_in_tables_show_plain_bars(site):
    assert "<code>y ~ 0 + item + (1 | person)</code>" in site["families/binary.html"]
    assert [path for path, text in site.items() if "\\|" in text] == []
