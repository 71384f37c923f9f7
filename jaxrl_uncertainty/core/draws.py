"""Which key serves which purpose. A run's draws depend on its seed and the time alone."""

from typing import NamedTuple

from jaxtyping import ArrayLike, Int, PRNGKeyArray

from ..backend.keys import fold_in, subkeys


class RunKeys(NamedTuple):
    sample: PRNGKeyArray  # of the environment, from its distribution
    steps: PRNGKeyArray
    init: PRNGKeyArray
    reset: PRNGKeyArray


class StepKeys(NamedTuple):
    act: PRNGKeyArray
    env: PRNGKeyArray
    update: PRNGKeyArray
    reset: PRNGKeyArray


def run_keys(key: PRNGKeyArray) -> RunKeys:
    return RunKeys(*subkeys(key, len(RunKeys._fields)))


def step_keys(steps_key: PRNGKeyArray, time: Int[ArrayLike, ""]) -> StepKeys:
    return StepKeys(*subkeys(fold_in(steps_key, time), len(StepKeys._fields)))
