"""Remake the manual's pictures: `python -m experiments.pictures`.

Each is the `figure` that its page's own code ends with.
"""

import contextlib
import io
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

from .common import choose, run_script

DOCS = Path(__file__).resolve().parents[1] / "docs"
TUTORIALS = {page.stem: page for page in sorted(DOCS.glob("tutorials/*.md"))}
DPI, COLOURS = 130, 128  # a palette makes a file a third of the size


def examples(page: Path, language: str = "python") -> str:
    """A page's blocks of code, as one program."""
    return "\n".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8")))


def remake(name: str, program: str, data: Path | None = None) -> None:
    names: dict[str, Any] = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as scratch:
        if data:
            shutil.copy(data, Path(scratch) / "data2.csv")
        with contextlib.chdir(scratch):
            exec(compile(program, f"{name}.md", "exec"), names)
    picture = io.BytesIO()
    names["figure"].savefig(picture, format="png", dpi=DPI)
    small = Image.open(picture).convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    small.save(DOCS / "images" / f"{name}.png", optimize=True)


def main(tutorial: list[str] | None = None, gershman: Path | None = None) -> None:
    """Give Gershman's data2.csv as --gershman to remake the picture of his data too."""
    if gershman:
        remake("gershman", examples(DOCS / "gershman.md", "py"), gershman)
    for name in choose("tutorial", tutorial, TUTORIALS):
        remake(name, examples(TUTORIALS[name]))


if __name__ == "__main__":
    run_script(main)
