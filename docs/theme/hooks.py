"""MkDocs hooks: the repository's front pages join the site, and mathematics is rendered as it is built."""

import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
FRONT_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "CONTRIBUTING.md": "contributing.md"}
FORMULA = re.compile(r'<(span|div) class="arithmatex">\s*\\[(\[](.*?)\\[)\]]\s*</\1>', re.DOTALL)


def on_files(files, config):
    for source, page in FRONT_PAGES.items():
        text = (ROOT / source).read_text("utf-8").replace("](docs/", "](")
        for target, moved in FRONT_PAGES.items():
            text = text.replace(f"]({target}", f"]({moved}")
        files.append(File.generated(config, page, content=text))
    return files


def on_page_content(content, **_):
    """Browsers draw MathML themselves, so the site needs no script for it and works offline."""

    def render(formula):
        return convert(html.unescape(formula[2]), display="block" if formula[1] == "div" else "inline")

    return FORMULA.sub(render, content)
