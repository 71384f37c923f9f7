"""The reference is complete, and every Python example in the manual runs, each page in one namespace.

`mkdocs build` checks the links.
"""

import inspect
import re
from pathlib import Path

import pytest

import jaxrl_uncertainty as ju
from conftest import COMPILES
from experiments.pictures import examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
RECIPES = {getattr(recipe, "func", recipe) for recipe in ju.agents.AGENTS.values()}
PUBLIC = {
    **{name: getattr(ju, name) for name in ju.__all__ if name not in ("agents", "numerics")},
    **{f"numerics.{name}": getattr(ju.numerics, name) for name in ju.numerics.__all__},
    **{f"agents.{recipe.__name__}": getattr(ju.agents, recipe.__name__) for recipe in RECIPES},
}


def case(page):
    compiles = COMPILES.search(examples(page)) or "jax.jit" in examples(page)
    return pytest.param(page, id=page.name, marks=pytest.mark.slow if compiles else ())


@pytest.mark.parametrize("page", [case(page) for page in PAGES if examples(page)])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(examples(page), page.name, "exec"), {"__name__": "__main__"})


def test_the_reference_has_every_public_name_once():
    text = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md"))
    assert sorted(re.findall(r"^::: jaxrl_uncertainty\.(.+)", text, re.MULTILINE)) == sorted(PUBLIC)


@pytest.mark.parametrize("name", sorted(name for name, x in PUBLIC.items() if not inspect.isclass(x)))
def test_a_public_function_explains_its_arguments_and_result_with_an_example(name):
    text, signature = inspect.getdoc(PUBLIC[name]), inspect.signature(PUBLIC[name])
    assert not [argument for argument in signature.parameters if not re.search(rf"\b{argument}\b", text)]
    assert "Returns:" in text or signature.return_annotation is None
    assert ">>> " in text
