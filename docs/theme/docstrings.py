"""Lets mkdocstrings read docstrings that end in a bare doctest, as they do for `help()`."""

import textwrap

import griffe


class BareExamples(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring and "\n>>> " in obj.docstring.value:
            text, example = obj.docstring.value.split("\n>>> ", 1)
            obj.docstring.value = f"{text}\nExamples:\n{textwrap.indent('>>> ' + example, '    ')}"
