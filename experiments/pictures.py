"""Remake the pictures of the README and the tutorials: `python -m experiments.pictures`.

Each is the `figure` that a tutorial's own code ends with.
"""

import contextlib
import io
import re
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

from .common import choose, run_script

DOCS = Path(__file__).resolve().parents[1] / "docs"
TUTORIALS = {page.stem: page for page in sorted(DOCS.glob("tutorials/*.md"))}
DPI, COLOURS = 130, 128  # a palette makes a file a third of the size


def examples(page: Path) -> str:
    """A page's Python blocks, as one program."""
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))


def main(tutorial: list[str] | None = None) -> None:
    for name in choose("tutorial", tutorial, TUTORIALS):
        names: dict[str, Any] = {"__name__": "__main__"}
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            exec(compile(examples(TUTORIALS[name]), f"{name}.md", "exec"), names)
        picture = io.BytesIO()
        names["figure"].savefig(picture, format="png", dpi=DPI)
        small = Image.open(picture).convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
        small.save(DOCS / "images" / f"{name}.png", optimize=True)


if __name__ == "__main__":
    run_script(main)
