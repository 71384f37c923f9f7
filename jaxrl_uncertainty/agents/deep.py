"""Recipes for the network agents: five configurations of one learner."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from ..backups import BACKUPS, Backup, Softmax, UnbiasedTemperature
from ..beliefs.network import CategoricalHead, Head, MakeNetwork, Perceptron, QuantileHead, ScalarHead
from ..beliefs.network.belief import NetworkBelief
from ..beliefs.network.convolution import default_convolutional
from ..beliefs.network.novelty import SPARE_CELLS, Novelty
from ..beliefs.network.optimizers import check_optimizer
from ..core import Agent, ExplorationRule, InputError, LinearDecay, Problem, Schedule, Spec, VectorSpaces
from ..core.errors import check_count, check_flag, check_name, check_number, check_support
from ..core.tracing import is_traced
from ..exploration import EpsilonGreedy
from .belief_agent import BeliefAgent
from .deep_defaults import default_pace, default_span
from .defaults import agent_spec, choose, default_support, own_discount, sizing_spec
from .parts import make_rule

MAX_COUNT = 2**31 - 1
MAX_POINTS = 1000
MAX_ENVS = 2**16
MIN_CELLS, MAX_CELLS = 16, 2**20


def network_agent(
    env: Problem,
    head: str | Head = "scalar",
    num_atoms: int = 51,
    num_quantiles: int = 16,
    support: tuple[float, float] | None = None,
    num_members: int = 1,
    bootstrap: bool = False,
    prior_scale: float | None = 0.0,
    backup: str | Backup = "max",
    exploration: str | ExplorationRule = "epsilon-greedy",
    network: int | tuple[int, ...] | str | MakeNetwork | None = None,
    optimizer: Any = "adam",
    learning_rate: float | Schedule | None = None,
    decay_steps: int | str | None = "auto",
    batch_size: int | None = None,
    buffer_size: int = 50_000,
    update_every: int | None = None,
    warmup: int = 10,
    target_rate: float | None = None,
    target_steps: int | None = None,
    discount: float | None = None,
    prior_correlation: float = 0.0,
    novelty: float = 0.0,
    num_cells: int = 2048,
    num_envs: int = 1,
) -> Agent:
    """An ensemble of networks that learn from one replay buffer. One member is DQN (Mnih et al. 2015).

    A setting left as None follows the kind of observation, as docs/networks.md lists.

    Observations of shape [height, width, channel], at least 3 x 3, count as images. Channels are taken to
    come first in a shape such as [7, 10, 10], where a shorter axis precedes a square, or [3, 210, 160], where
    at most 4 precede two sides over 16. For any other shape, move the channels last, or use a
    `Convolutional` with `channels_first=True`.

    Args:
        env: The environment to build it for.
        head: What a network predicts of a return: "scalar", "categorical" or "quantile".
        num_atoms: Of a categorical head.
        num_quantiles: Of a quantile head.
        support: The range of returns. It clips a categorical head, and only sets the others' units.
            By default it comes from the declared rewards. On indices, or with priors or novelty, those units
            narrow to one step's spread of rewards times the root of the horizon, since a loose range would
            blur the values.
        num_members: Networks in the ensemble.
        bootstrap: Whether each member weighs the transitions at random.
        prior_scale: The standard deviation of each member's fixed random prior (Osband et al. 2018), in
            half-widths of the support.
        backup: How the successor's actions combine.
        exploration: The rule that it acts by.
        network: The hidden widths of a ReLU network, "conv" for images, or a function of
            (spaces, outputs, key) that makes a module, such as a `Convolutional`.
        optimizer: A name in optax, a function of the learning rate, or an optax optimiser.
        learning_rate: A number, or a schedule in steps.
        decay_steps: Over which a number falls to a tenth. None keeps it constant, and "auto" follows
            the kind of observation.
        batch_size: Transitions in an update. Members share each batch.
        buffer_size: Transitions remembered.
        update_every: Steps between updates.
        warmup: Steps before the first update.
        target_rate: How far the target networks move to the trained ones at each update.
        target_steps: Rewards summed in a target before it bootstraps. Exploring actions bias such sums.
            The default is proportionally smaller at horizons below 100.
        discount: By default the environment's.
        prior_correlation: The share of a prior's variance that is common to all states and actions.
            It passes uncertainty back along a path in fewer updates.
        novelty: The charge for each step of a detour from what is untried, in half-widths of the support.
        num_cells: The most clusters of observations in which `novelty` counts what has been tried.
        num_envs: Copies of the environment that a run steps at once. Every count of steps is their sum.
            So are rewards, regret and episodes, while `reward_to_go` is their mean. Each copy has its own
            episodes, multi-step returns, member to follow under Thompson sampling, and clock in a changing
            world.

    Returns:
        The agent.

    >>> import jaxrl_uncertainty as ju
    >>> agent = ju.make_agent("boot-dqn", ju.make_env("chain"), num_members=4)
    """
    spec = agent_spec(env, discount)
    bonus = check_number("novelty", novelty, low=0)
    cells = check_count("num_cells", num_cells, MIN_CELLS, MAX_CELLS)
    members = check_count("num_members", num_members, high=1000)
    envs = check_count("num_envs", num_envs, high=MAX_ENVS)
    given: dict[str, Any] = {
        "network": network,
        "learning_rate": learning_rate,
        "batch_size": batch_size,
        "update_every": update_every,
        "target_rate": target_rate,
        "target_steps": target_steps,
        "prior_scale": prior_scale,
    }
    chosen = {name: value for name, value in given.items() if value is not None}
    pace = default_pace(sizing_spec(env, spec))._replace(**chosen)
    scale = check_number("prior_scale", pace.prior_scale, low=0)
    has_priors, has_novelty = _is_on(scale), _is_on(bonus)

    @cache
    def span() -> Any:
        """Only on demand, since a head of the user's own needs no bound on returns."""
        return check_support(default_span(spec, has_priors or has_novelty) if support is None else support)

    if members == 1 and has_priors:
        raise InputError("prior_scale spreads the members apart, so it needs two or more members")
    if learning_rate is not None and hasattr(optimizer, "update"):
        raise InputError("that optimizer has its own learning rate; pass its name or function to set one")
    rule = EpsilonGreedy(pace.epsilon) if exploration == "epsilon-greedy" else exploration
    belief = NetworkBelief(
        head=_head(head, spec, support, span, num_atoms, num_quantiles),
        backup=choose("backup", backup, BACKUPS),
        discount=own_discount(spec),
        learning_rate=_schedule(
            pace.learning_rate, pace.decay_steps if decay_steps == "auto" else decay_steps
        ),
        target_rate=check_number("target_rate", pace.target_rate, 0, 1),
        prior_scale=scale if has_priors else None,
        prior_correlation=check_number("prior_correlation", prior_correlation, 0, 1),
        switch_rate=check_number(
            "switch_rate", 0.0 if spec.final_rewards or spec.time_limit else 1 - spec.discount
        ),
        update_every=np.array(check_count("update_every", pace.update_every, high=MAX_COUNT), np.int32),
        warmup=np.array(check_count("warmup", warmup, 0, MAX_COUNT), np.int32),
        network=_network(pace.network, spec),
        optimizer=check_optimizer(optimizer),
        members=members,
        bootstrap=check_flag("bootstrap", bootstrap),
        batch_size=check_count("batch_size", pace.batch_size, high=2**16),
        buffer_size=check_count("buffer_size", buffer_size, high=MAX_COUNT),
        target_steps=check_count("target_steps", pace.target_steps, high=20),
        spaces=spec.spaces,
        num_envs=envs,
        novelty=_novelty(bonus, cells, spec, span()) if has_novelty else None,
    )
    if envs > 1 and belief.buffer_size < envs * belief.target_steps:
        raise InputError(
            f"buffer_size must hold a target's steps from every environment: {envs * belief.target_steps:,}"
        )
    return BeliefAgent(belief, make_rule(rule, spec))


def _configure(summary: str, **settings: Any) -> Callable[..., Agent]:
    recipe = partial(network_agent, **settings)
    recipe.__doc__ = summary
    return recipe


NETWORK_AGENTS = {
    "dqn": _configure("Deep Q-learning: one network, explored by epsilon-greedy."),
    "c51": _configure("Deep Q-learning of a categorical distribution of returns.", head="categorical"),
    "qr-dqn": _configure("Deep Q-learning of the quantiles of returns.", head="quantile"),
    "boot-dqn": _configure(
        "A bootstrapped ensemble with randomised priors, which follows one member and seeks what is untried.",
        num_members=8,
        bootstrap=True,
        prior_scale=None,
        novelty=10.0,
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
    name: str | Head, spec: Spec, support: Any, span: Callable[[], Any], num_atoms: int, num_quantiles: int
) -> Head:
    if isinstance(name, Head):
        return name
    check_name("head", name, ["scalar", "categorical", "quantile"])
    if name == "categorical":
        atoms = check_count("num_atoms", num_atoms, 2, MAX_POINTS)
        return CategoricalHead(
            atoms, check_support(default_support(spec, atoms) if support is None else support)
        )
    if name == "quantile":
        return QuantileHead(check_count("num_quantiles", num_quantiles, 1, MAX_POINTS), span())
    return ScalarHead(1, span())


def _novelty(scale: Any, num_cells: int, spec: Spec, span: Any) -> Novelty:
    low, high = span
    if not isinstance(spec.spaces, VectorSpaces):  # there is no use for more cells than states
        num_cells = min(num_cells, spec.spaces.num_states + SPARE_CELLS)
    return Novelty(scale, check_number("support", (high - low) / 2), num_cells, spec.spaces)


def _is_on(scale: Any) -> bool:
    return is_traced(scale) or bool(scale > 0)


def _schedule(learning_rate: float | Schedule, decay_steps: Any) -> Schedule:
    if isinstance(learning_rate, Schedule):
        return learning_rate
    rate = check_number("learning_rate", learning_rate, low=0)
    if decay_steps is None:
        return LinearDecay(rate, rate, 1)
    return LinearDecay(rate, rate / 10, check_count("decay_steps", decay_steps))


def _network(network: Any, spec: Spec) -> MakeNetwork:
    if callable(network):
        return network
    if isinstance(network, str):
        check_name("network", network, ["conv"])
        return default_convolutional(spec.spaces)
    widths = network if isinstance(network, tuple | list) else [network]
    return Perceptron(tuple(check_count("each width in network", width, high=2**16) for width in widths))
