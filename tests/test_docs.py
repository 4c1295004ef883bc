"""Every Python example in the manual runs, and every link between its pages leads somewhere."""

import re

import pytest

from docs.examples import README, ROOT, TUTORIALS, examples, run

PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
# The tutorials run in manual/test_tutorials.py.
SCRIPTS = [page for page in PAGES if examples(page) and page not in TUTORIALS]


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.parametrize("page", SCRIPTS, ids=lambda page: page.name)
@pytest.mark.extended
def test_examples_run(page, tmp_path):
    run(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
