"""What recipes share in turning an environment into default settings."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import TypeVar

import equinox as eqx

from ..core import Problem, Spec
from ..core.errors import check_name, check_number

Part = TypeVar("Part", bound=eqx.Module)


def agent_spec(env: Problem, discount: float | None) -> Spec:
    """What the environment declares, with the agent's own discount if it has one."""
    if discount is None:
        return env.spec
    return dataclasses.replace(env.spec, discount=float(check_number("discount", discount, 0, 1)))


def choose(kind: str, choice: str | Part, named: Mapping[str, Callable[[], Part]]) -> Part:
    """A component as given, or the one with that name and its default settings."""
    if isinstance(choice, eqx.Module):
        return choice
    check_name(kind, choice, named)
    return named[choice]()
