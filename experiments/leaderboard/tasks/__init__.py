"""A generator of diverse tasks. Each family draws one from a NumPy generator.

Agents are designed and tuned on the `DESIGN` families. The `HELD_BACK` ones are only for reporting.
"""

from collections.abc import Iterable

import numpy as np

import jaxrl_uncertainty as ju

from . import applied, classic, held_back

DESIGN, HELD_BACK = classic.FAMILIES | applied.FAMILIES, held_back.FAMILIES


def draw_tasks(families: Iterable[str], numbers: range) -> dict[str, ju.TabularMDP]:
    """These tasks of each family, under labels such as "lock: 2"."""
    return {f"{family}: {number}": draw_task(family, number) for family in families for number in numbers}


def draw_task(family: str, number: int) -> ju.TabularMDP:
    """A family's task of that number. Its tasks share a shape, so that they compile once."""
    return (DESIGN | HELD_BACK)[family](np.random.default_rng([number, *family.encode()]))
