"""How the examples in docstrings run. One that compiles a run is left to CI, as in the manual."""

import re

import pytest

COMPILES = re.compile(r"ju\.(sweep|same_stream|tune|fit|estimate|simulate|meta_prior|rollout|check_agent)\(")


def pytest_itemcollected(item):
    if isinstance(item, pytest.DoctestItem):
        source = "".join(example.source for example in item.dtest.examples)
        if COMPILES.search(source):
            item.add_marker(pytest.mark.slow)
        if "from_gymnax(" in source:
            item.add_marker(pytest.mark.gymnax)


@pytest.fixture(autouse=True)
def examples_write_to_a_scratch_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
