"""Lets mkdocstrings read docstrings as they are written for `help()`."""

import re
import textwrap

import griffe


class PlainDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if not obj.docstring:
            return
        # Griffe would take the words before a colon for the returned type.
        text = re.sub(r"(?m)^Returns:\n    ", "Returns:\n    : ", obj.docstring.value)
        text = re.sub(r"docs/([\w-]+\.md)", r"[\g<0>](../\1)", text)
        text, prompt, example = text.partition("\n>>> ")
        if example:
            text += "\nExamples:" + textwrap.indent(prompt + example, "    ")
        obj.docstring.value = text
