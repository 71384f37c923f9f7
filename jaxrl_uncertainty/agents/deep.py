"""Recipes for the network agents: five configurations of one learner."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..backups import BACKUPS, Backup, FollowVPI, Softmax, UnbiasedTemperature
from ..beliefs.network import (
    CategoricalHead,
    Codebook,
    Head,
    MakeNetwork,
    Perceptron,
    QuantileHead,
    ScalarHead,
)
from ..beliefs.network.belief import NetworkBelief
from ..beliefs.network.optimizers import check_optimizer
from ..core import Agent, ExplorationRule, InputError, LinearDecay, Problem, Schedule, Spec, VectorSpaces
from ..core.errors import check_count, check_flag, check_name, check_number, check_support
from ..core.spec import NOISE_MARGIN
from ..core.tracing import is_traced, smallest
from ..exploration import VPI, EpsilonGreedy
from .belief_agent import BeliefAgent
from .defaults import agent_spec, choose, default_support, own_discount, sizing_spec
from .parts import make_rule

MAX_COUNT = 2**31 - 1
MAX_POINTS = 1000
UNDECLARED_RETURN = 10.0
EPSILON = LinearDecay(1.0, 0.01, 5000)


class Pace(NamedTuple):
    """The defaults that depend on the kind of observation and network, and on whether there are priors."""

    network: Any
    optimizer: Any
    learning_rate: float | Schedule
    batch_size: int
    update_every: int
    target_rate: float
    target_steps: int
    prior_correlation: float = 0.0
    vpi_weight: float = 30.0  # what is learnt serves many later episodes
    make_backup: Callable[[Any], Backup] = FollowVPI  # for VPI with priors, given its weight


# A tabular state says nothing of any other, so each must be fitted soon after it is first seen.
TABULAR_PACE = Pace(
    network=(64,),
    optimizer="adam",
    learning_rate=5e-3,
    batch_size=128,
    update_every=1,
    target_rate=0.1,
    target_steps=1,
)
# Until its prior is cancelled, a tried action still looks new and is tried again.
PRIOR_PACE = TABULAR_PACE._replace(
    optimizer="light-adam", learning_rate=1e-2, batch_size=256, target_rate=0.5
)
# This network leaves untried actions' priors whole, so a fainter spread is enough to steer by.
CODEBOOK_PACE = PRIOR_PACE._replace(
    network=Codebook(32), prior_correlation=0.9, vpi_weight=3.0, make_backup=partial(FollowVPI, fade=0.2)
)
VECTOR_PACE = Pace(
    network=(64, 64),
    optimizer="adam",
    learning_rate=2e-3,
    batch_size=64,
    update_every=4,
    target_rate=0.05,
    target_steps=10,
)


def network_agent(
    env: Problem,
    head: str | Head = "scalar",
    num_atoms: int = 51,
    num_quantiles: int = 16,
    support: tuple[float, float] | None = None,
    num_members: int = 1,
    bootstrap: bool = False,
    prior_scale: float = 0.0,
    backup: str | Backup | None = None,
    exploration: str | ExplorationRule = "epsilon-greedy",
    network: int | tuple[int, ...] | MakeNetwork | None = None,
    optimizer: Any = None,
    learning_rate: float | Schedule | None = None,
    decay_steps: int | None = 50_000,
    batch_size: int | None = None,
    buffer_size: int = 50_000,
    update_every: int | None = None,
    warmup: int = 10,
    target_rate: float | None = None,
    target_steps: int | None = None,
    discount: float | None = None,
    prior_correlation: float | None = None,
) -> Agent:
    """An ensemble of networks that learn from one replay buffer. One member is DQN (Mnih et al. 2015).

    A setting left as None follows the kind of observation, as docs/networks.md lists.

    Args:
        env: The environment to build it for.
        head: What a network predicts of a return: "scalar", "categorical" or "quantile".
        num_atoms: Of a categorical head.
        num_quantiles: Of a quantile head.
        support: The range of returns. It clips a categorical head, and only sets the others' units.
        num_members: Networks in the ensemble.
        bootstrap: Whether each member weighs the transitions at random.
        prior_scale: Of each member's fixed random prior (Osband et al. 2018), in half ranges of returns.
        backup: How the successor's actions combine.
        exploration: The rule that it acts by.
        network: The hidden layers' widths, or a function of (spaces, outputs, key) that makes a module.
        optimizer: A name in optax, a function of the learning rate, or an optax optimiser.
        learning_rate: A number or a schedule.
        decay_steps: Over which a number falls to a tenth. None keeps it constant.
        batch_size: Transitions in an update.
        buffer_size: Transitions remembered.
        update_every: Steps between updates.
        warmup: Steps before the first update.
        target_rate: How far the target networks move to the trained ones at each update.
        target_steps: Rewards in a target before it bootstraps.
        discount: By default the environment's.
        prior_correlation: The share of a prior's variance that is common to all states and actions.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("boot-dqn", ju.make_env("chain"), num_members=4)
    """
    spec = agent_spec(env, discount)
    scale = check_number("prior_scale", prior_scale, low=0)
    has_priors = is_traced(scale) or bool(scale > 0)
    members = check_count("num_members", num_members, high=1000)
    given: dict[str, Any] = {
        "network": network,
        "optimizer": optimizer,
        "learning_rate": learning_rate,
        "batch_size": batch_size,
        "update_every": update_every,
        "target_rate": target_rate,
        "target_steps": target_steps,
        "prior_correlation": prior_correlation,
    }
    chosen = {name: value for name, value in given.items() if value is not None}
    reader = _head(head, spec, support, num_atoms, num_quantiles, has_priors)
    pace = _default_pace(sizing_spec(env, spec), reader, members, has_priors, network is not None)._replace(
        **chosen
    )
    if members == 1 and has_priors:
        raise InputError("prior_scale spreads the members apart, so it needs two or more members")
    if learning_rate is not None and hasattr(optimizer, "update"):
        raise InputError("that optimizer has its own learning rate; pass its name or function to set one")
    own = {"epsilon-greedy": EpsilonGreedy(EPSILON), "vpi": VPI(pace.vpi_weight)}
    rule = make_rule(own.get(str(exploration), exploration), spec)
    if backup is None:
        backup = pace.make_backup(rule.weight) if isinstance(rule, VPI) and has_priors else "max"
    belief = NetworkBelief(
        head=reader,
        backup=choose("backup", backup, BACKUPS),
        discount=own_discount(spec),
        learning_rate=_schedule(pace.learning_rate, decay_steps),
        target_rate=check_number("target_rate", pace.target_rate, 0, 1),
        prior_scale=scale if has_priors else None,
        prior_correlation=check_number("prior_correlation", pace.prior_correlation, 0, 1),
        switch_rate=check_number(
            "switch_rate", 0.0 if spec.final_rewards or spec.time_limit else 1 - spec.discount
        ),
        update_every=np.array(check_count("update_every", pace.update_every, high=MAX_COUNT), np.int32),
        warmup=np.array(check_count("warmup", warmup, 0, MAX_COUNT), np.int32),
        network=_network(pace.network),
        optimizer=check_optimizer(pace.optimizer),
        members=members,
        bootstrap=check_flag("bootstrap", bootstrap),
        batch_size=check_count("batch_size", pace.batch_size, high=2**16),
        buffer_size=check_count("buffer_size", buffer_size, high=MAX_COUNT),
        target_steps=check_count("target_steps", pace.target_steps, high=20),
        spaces=spec.spaces,
    )
    return BeliefAgent(belief, rule)


def _configure(summary: str, **settings: Any) -> Callable[..., Agent]:
    recipe = partial(network_agent, **settings)
    recipe.__doc__ = summary
    return recipe


NETWORK_AGENTS = {
    "dqn": _configure("Deep Q-learning: one network, explored by epsilon-greedy."),
    "c51": _configure("Deep Q-learning of a categorical distribution of returns.", head="categorical"),
    "qr-dqn": _configure("Deep Q-learning of the quantiles of returns.", head="quantile"),
    "boot-dqn": _configure(
        "A bootstrapped ensemble with randomised priors, which follows one member in each episode.",
        num_members=8,
        bootstrap=True,
        prior_scale=1.0,
        exploration="thompson",
    ),
    "deep-eql": _configure(
        "An ensemble whose disagreement sets the temperature of a softmax backup.",
        num_members=8,
        bootstrap=True,
        backup=Softmax(UnbiasedTemperature(0.5)),
    ),
}


def _head(
    name: str | Head, spec: Spec, support: Any, num_atoms: int, num_quantiles: int, has_priors: bool
) -> Head:
    if isinstance(name, Head):
        return name
    check_name("head", name, ["scalar", "categorical", "quantile"])
    if name == "categorical":
        atoms = check_count("num_atoms", num_atoms, 2, MAX_POINTS)
        return CategoricalHead(
            atoms, check_support(default_support(spec, atoms) if support is None else support)
        )
    span = check_support(_default_span(spec, has_priors) if support is None else support)
    if name == "quantile":
        return QuantileHead(check_count("num_quantiles", num_quantiles, 1, MAX_POINTS), span)
    return ScalarHead(1, span)


def _default_span(spec: Spec, has_priors: bool) -> tuple[float, float]:
    """It only sets the units, so where no rewards are declared, a guess is safe."""
    if spec.step_rewards is None and spec.final_rewards is None:
        return -UNDECLARED_RETURN, UNDECLARED_RETURN
    low, high = spec.return_range()
    if has_priors or isinstance(spec.spaces, VectorSpaces):  # priors must span all that is possible
        return low, high
    # Adam's jitter is a share of the unit, and blurs values whose declared range is loose. A sum of
    # independent rewards spreads only as the root of their number.
    one_step = spec.reward_scale() / 2 + NOISE_MARGIN * spec.reward_noise()
    radius = smallest(one_step * spec.effective_horizon() ** 0.5, (high - low) / 2)
    return (low + high) / 2 - radius, (low + high) / 2 + radius


def _default_pace(spec: Spec, head: Head, members: int, has_priors: bool, has_network: bool) -> Pace:
    if isinstance(spec.spaces, VectorSpaces):
        # Longer targets learn long horizons sooner, but count exploring actions on the way as the policy's.
        horizon = min(1 / max(1 - spec.discount, 0.01), spec.horizon or math.inf)
        return VECTOR_PACE._replace(target_steps=max(1, round(VECTOR_PACE.target_steps * horizon / 100)))
    if not has_priors:
        return TABULAR_PACE
    if has_network:
        return PRIOR_PACE
    pace = CODEBOOK_PACE
    if isinstance(head, CategoricalHead):  # logits have further to go than values
        pace = pace._replace(learning_rate=3e-2)
    if members == 2:  # their priors are +1 and -1, so a larger common part would decide the sign everywhere
        pace = pace._replace(prior_correlation=0.0)
    return pace


def _schedule(learning_rate: float | Schedule, decay_steps: int | None) -> Schedule:
    if isinstance(learning_rate, Schedule):
        return learning_rate
    rate = check_number("learning_rate", learning_rate, low=0)
    if decay_steps is None:
        return LinearDecay(rate, rate, 1)
    return LinearDecay(rate, rate / 10, check_count("decay_steps", decay_steps))


def _network(network: Any) -> MakeNetwork:
    if callable(network):
        return network
    widths = network if isinstance(network, tuple | list) else [network]
    return Perceptron(tuple(check_count("each width in network", width, high=2**16) for width in widths))
