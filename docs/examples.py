"""Runs the manual's Python examples.

`python -m docs.examples [PAGE ...]` remakes the figures and the printed output of the README and
the tutorials.
"""

import contextlib
import io
import re
import sys
import tempfile
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
TUTORIALS = sorted((ROOT / "docs" / "tutorials").glob("*.md"))
# A block of Python, and the block of its output if one follows.
BLOCK = re.compile(
    r"^( *)```python\n(?P<code>.*?)^\1```(?:\n\n```text\n(?P<output>.*?)^```)?",
    re.MULTILINE | re.DOTALL,
)
FIGURE_WIDTH = 900


def examples(page):
    """Each block, after blank lines that give it the page's own line numbers in a traceback."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start("code")) + textwrap.dedent(found["code"])
        for found in BLOCK.finditer(text)
    ]


def figures(page):
    """The paths of the pictures that a page shows."""
    links = re.findall(r"!\[[^\]]*\]\(([^)]+)\)", page.read_text(encoding="utf-8"))
    return [page.parent / link for link in links]


def run(page, folder):
    """Run a page as one script in this folder. Gives its variables and what each block printed."""
    variables, printed = {"__name__": "__main__"}, []
    plt.switch_backend("agg")
    with contextlib.chdir(folder), contextlib.ExitStack() as cleanup:
        cleanup.callback(plt.close, "all")
        for example in examples(page):
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(example, str(page), "exec"), variables)
            printed.append(output.getvalue())
    return variables, printed


def remake(page):
    with tempfile.TemporaryDirectory() as folder:
        _, printed = run(page, folder)
        for figure in figures(page):
            with Image.open(Path(folder, figure.name)) as picture:
                picture.thumbnail((FIGURE_WIDTH, picture.height), Image.Resampling.LANCZOS)
                picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(figure)

    def with_output(found):
        output = "".join(line.rstrip() + "\n" for line in printed.pop(0).splitlines())
        code = found.string[found.start() : found.end("code")] + found[1] + "```"
        return f"{code}\n\n```text\n{output}```" if output else code

    page.write_text(BLOCK.sub(with_output, page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    for each in [Path(name).resolve() for name in sys.argv[1:]] or [README, *TUTORIALS]:
        print(each.name)
        remake(each)
