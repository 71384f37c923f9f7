"""A user's own distribution over MDPs."""

import dataclasses
import math
import warnings
from collections.abc import Callable

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from ..backend.keys import seed_key
from ..core import EnvironmentDistribution, InputError, Spaces, Spec
from ..core.errors import check_numbers
from .tabular import TabularMDP, with_fields

TRIAL_SAMPLES, TRIAL_ENTRIES = 4096, 2**22  # fewer samples of a large MDP, down to 16
FIRST_TRIAL_SEED = 2**31  # far from the seeds that agents are scored on
REWARD_MARGIN = 0.1  # of the range seen, for samples more extreme than any trial


class MDPPrior(EnvironmentDistribution):
    """The distribution of `draw(key)`, a function that builds a tabular MDP from JAX's random numbers.

    Agents are told the range of mean rewards in up to 4,096 trial samples, with a 10% margin. A later
    sample outside it gives a warning, so where rewards have heavy tails, give the `reward_range` to declare.
    Every sample must have the same unavailable actions.

    >>> from jaxrl_uncertainty import tabular_mdp
    >>> def bandit(key):
    ...     return tabular_mdp(np.ones((1, 3, 1)), jax.random.uniform(key, (1, 3)), terminal=[0])
    >>> np.round(MDPPrior(bandit).spec.value_range(), 2)
    array([-0.1,  1.1])
    """

    draw: Callable[[PRNGKeyArray], TabularMDP] = eqx.field(static=True)
    spec: Spec = eqx.field(static=True)
    name: str = eqx.field(static=True)

    def __init__(
        self,
        draw: Callable[[PRNGKeyArray], TabularMDP],
        reward_range: tuple[float, float] | None = None,
        name: str | None = None,
    ) -> None:
        self.draw, self.name = draw, name or getattr(draw, "__name__", "prior")
        # Outside `jit` the constructors see numbers, so they can say what is wrong with them.
        example = draw(seed_key(FIRST_TRIAL_SEED)) if callable(draw) else draw
        if not (callable(draw) and isinstance(example, TabularMDP)):
            raise InputError(f"draw must be a function from a key to an MDP; got a {type(example).__name__}")
        count = np.clip(TRIAL_ENTRIES // example.next_state.size, 16, TRIAL_SAMPLES)
        seeds = FIRST_TRIAL_SEED + np.arange(count, dtype=np.uint32)
        try:
            trials = jax.jit(jax.vmap(lambda seed: draw(seed_key(seed))))(seeds)
        except jax.errors.JAXTypeError as error:
            raise InputError(
                f"{self.name} must compute with jax.numpy, and draw only probabilities, rewards and noise "
                f"({type(error).__name__})"
            ) from error
        _check_available(self.name, trials, example.spaces)
        seen = trials.spec
        if not math.isfinite(sum((*(seen.step_rewards or ()), *(seen.final_rewards or ())))):
            raise InputError(f"{self.name} draws rewards that are not finite")
        self.spec = dataclasses.replace(
            seen,
            spaces=example.spaces,
            discount=float(example.discount),
            step_rewards=_declare(seen.step_rewards, reward_range),
            final_rewards=_declare(seen.final_rewards, reward_range),
        )

    @property
    def spaces(self) -> Spaces:
        return self.spec.spaces

    def sample(self, key: PRNGKeyArray) -> TabularMDP:
        # Traced rewards hide which of them are -inf.
        return with_fields(
            self.draw(key), masked_spaces=None if self.spaces.available is None else self.spaces
        )

    def check_samples(self, samples: TabularMDP) -> None:
        """Warn of rewards outside the declared range, since default supports would clip their returns."""
        _check_available(self.name, samples, self.spaces)
        found, declared = samples.spec, self.spec
        for seen, told in (
            (found.step_rewards, declared.step_rewards),
            (found.final_rewards, declared.final_rewards),
        ):
            if seen and not (told and _covers(told, seen)):
                warnings.warn(
                    f"{self.name} drew rewards outside the range that it declares to agents, which may clip "
                    "them; give it a wider reward_range",
                    stacklevel=3,
                )


def _check_available(name: str, samples: TabularMDP, spaces: Spaces) -> None:
    differs = samples.available != (True if spaces.available is None else spaces.available)
    if differs.any():
        *_, state, action = np.argwhere(differs)[0]
        raise InputError(
            f"action {action} of state {state} is available in only some samples of {name}; "
            "the rewards of -inf must be in the same places in all"
        )


def _declare(
    seen: tuple[float, float] | None, given: tuple[float, float] | None
) -> tuple[float, float] | None:
    if seen is None or seen[0] == seen[1]:
        return seen
    if given is None:
        margin = REWARD_MARGIN * (seen[1] - seen[0])
        return seen[0] - margin, seen[1] + margin
    bounds = check_numbers("reward_range", given)
    if bounds.shape != (2,) or not _covers(given, seen):
        raise InputError(
            f"reward_range must be a pair that holds the rewards drawn, {seen[0]:g} to {seen[1]:g}"
        )
    return float(bounds[0]), float(bounds[1])


def _covers(outer: tuple[float, float], inner: tuple[float, float]) -> bool:
    return bool(np.allclose(np.clip(inner, *outer), inner, rtol=1e-6, atol=0))  # samples are in float32
