"""One look for every figure: a colour for each agent, and files fit for a paper."""

import collections
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.files import replacing

# Okabe and Ito's and Paul Tol's colours. Agents that are compared with each other get colours that
# stay apart under the common kinds of colour blindness.
AGENT_COLOURS = {
    "bcql": "#0072B2",
    "bql": "#D55E00",
    "catql": "#009E73",
    "qql": "#CC79A7",
    "eql": "#332288",
    "q": "#777777",
    "double-q": "#E69F00",
    "soft-q": "#56B4E9",
    "uql": "#882255",
    "psrl": "#999933",
    "ucbvi": "#44AA99",
    "dyna-bcql": "#000000",
    "kalman": "#AA4499",
    "delta": "#997700",
    "dqn": "#AAAAAA",
    "c51": "#117733",
    "qr-dqn": "#EE6677",
    "boot-dqn": "#DDAA33",
    "deep-eql": "#004488",
}
SPARE_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255"]
LINE_STYLES = ["-", "--", ":", "-.", (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1))]


def agent_styles(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The `color` and `linestyle` for each label, as keywords for matplotlib.

    A label that starts with an agent's name, such as "eql-x2" or "bcql num_atoms=3", has that agent's
    colour. Labels that share a colour differ in line style.

    Args:
        labels: Of all the agents in a figure.

    Returns:
        The keywords, by label.

    >>> agent_styles(["bql", "bql tuned"])["bql tuned"]
    {'color': '#D55E00', 'linestyle': '--'}
    """
    own = {str(label): _own_colour(str(label)) for label in labels}
    spare = itertools.cycle([c for c in SPARE_COLOURS if c not in own.values()] or SPARE_COLOURS)
    uses: collections.Counter[str] = collections.Counter()
    styles = {}
    for label, colour in own.items():
        if colour is None or uses[colour] == len(LINE_STYLES):
            colour = next(spare)
        styles[label] = {"color": colour, "linestyle": LINE_STYLES[uses[colour] % len(LINE_STYLES)]}
        uses[colour] += 1
    return styles


def label_axes(axes: Axes, x: str, y: str = "") -> None:
    """Label both axes, and remove the top and right of the frame.

    Args:
        axes: The panel.
        x, y: Plain text, in which a dollar sign starts no formula.

    >>> label_axes(Figure().subplots(), "Step", "Reward in $")
    """
    axes.set_xlabel(x, parse_math=False)
    axes.set_ylabel(y, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write a figure as both PNG and PDF.

    Args:
        figure: Any matplotlib figure.
        path: It may end in either suffix, or in neither.

    >>> save_figure(Figure(figsize=(1, 1)), "regret")
    >>> sorted(path.name for path in Path().glob("regret.*"))
    ['regret.pdf', 'regret.png']
    """
    stem = str(path).removesuffix(".png").removesuffix(".pdf")
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse the default Type 3 fonts
        for kind in ("png", "pdf"):
            with replacing(f"{stem}.{kind}") as file:
                figure.savefig(file, format=kind, dpi=200)


def _own_colour(label: str) -> str | None:
    names = [name for name in AGENT_COLOURS if f"{label.lower()} ".startswith((f"{name} ", f"{name}-"))]
    return AGENT_COLOURS[max(names, key=len)] if names else None
