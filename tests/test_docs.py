"""The docs are complete, and every Python example in them runs, each page in one namespace."""

import re
from pathlib import Path

import pytest

import jaxrl_uncertainty as ju

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    page: blocks
    for page in PAGES
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))
}


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(EXAMPLES[page]), page.name, "exec"), {"__name__": "__main__"})


def test_the_reference_has_every_public_name():
    listed = set(re.findall(r"`(?:ju\.)?(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    assert {*ju.__all__, *ju.numerics.__all__} <= listed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
