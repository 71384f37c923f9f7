"""A progress bar for long fits."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import Progress


@contextlib.contextmanager
def progress_bar(label: str, shown: bool, total: float = 1) -> Iterator[Callable[[float], None]]:
    """A function to tell how much more of `total` is done."""
    with Progress(console=Console(stderr=True), disable=not shown) as bar:
        job = bar.add_task(label, total=total)
        yield lambda done: bar.advance(job, done)
        bar.update(job, completed=total)
