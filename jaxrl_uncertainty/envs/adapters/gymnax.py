"""Environments from gymnax, which is optional."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from ...backend.keys import seed_key
from ...core import Action, AnySpaces, Environment, Feedback, InputError, Observation, Spec, VectorSpaces
from ...core.errors import check_count, check_name, check_number, check_numbers

# gymnax declares no reward ranges. These are read from its source, and hold for any parameters.
REWARD_RANGES = {"CartPole-v1": (0.0, 1.0), "Acrobot-v1": (-1.0, 0.0), "MountainCar-v0": (-1.0, 0.0)}


class GymnaxEnv(Environment):
    params: Any
    env: Any = eqx.field(static=True)
    name: str = eqx.field(static=True)
    spec: Spec = eqx.field(static=True)
    optimal_return: Float[ArrayLike, ""] | None = None

    @property
    def spaces(self) -> AnySpaces:
        return self.spec.spaces

    def reset(self, key: PRNGKeyArray) -> tuple[Any, Observation]:
        observation, state = _in_32_bits(self.env.reset, _key_for(self.env, key), self.params)
        # A weakly typed leaf would change type in the first step, and compile everything again.
        return jax.tree.map(lambda x: x.astype(x.dtype), state), _vector(self.env, self.params, observation)

    def step(self, key: PRNGKeyArray, state: Any, action: Action) -> tuple[Any, Feedback]:
        # After an episode's last step, gymnax's own observation is already the next episode's first.
        _, state, reward, terminated, truncated, info = _in_32_bits(
            self.env.step, _key_for(self.env, key), state, action, self.params
        )
        observation = _vector(self.env, self.params, info["final_observation"])
        terminated = jnp.asarray(terminated, bool).reshape(())
        reward = jnp.asarray(reward, float).reshape(())
        return state, Feedback(reward, observation, terminated, truncated & ~terminated)


def from_gymnax(
    env: Any,
    /,
    discount: float = 0.99,
    reward_range: tuple[float, float] | None = None,
    optimal_return: float | None = None,
    **params: Any,
) -> Environment:
    """A gymnax environment with discrete actions, or the one with that name.

    `params` replace fields of its default parameters. `reward_range` bounds one step's reward: network
    agents scale their values by it, and a categorical head needs either that or a support. Without it,
    the other heads take returns to be of the order of 10. CartPole, Acrobot and MountainCar need none.

    A time limit does not stop bootstrapping.

    Args:
        env: The environment, or its name.
        discount: From 0 to 1.
        reward_range: The lowest and highest reward of a step.
        optimal_return: The best expected sum of an episode's rewards, from which regret is counted.
        **params: Such as `max_steps_in_episode`.

    Returns:
        An environment with vector observations.

    >>> from_gymnax("CartPole-v1").spaces.num_actions
    2
    """
    name, env = (env, _make(env)) if isinstance(env, str) else (getattr(env, "name", ""), env)
    if not hasattr(env, "default_params"):
        raise InputError(f"env must be a gymnax environment or its name, not {type(env).__name__}")
    for field, value in params.items():
        check_name(f"{name} parameter", field, [f.name for f in dataclasses.fields(env.default_params)])
        check_numbers(field, value)
    settings = env.default_params.replace(**params)
    if not hasattr(actions := env.action_space(settings), "n"):
        raise InputError(f"{name} has continuous actions, and these agents need discrete ones")
    observation, _ = jax.eval_shape(lambda: _in_32_bits(env.reset, seed_key(0), settings))
    if not hasattr(observation, "shape"):
        raise InputError(f"{name}'s observation must be one array, not a {type(observation).__name__}")
    shape = jax.eval_shape(lambda x: _vector(env, settings, x), observation).shape
    rewards = REWARD_RANGES.get(name) if reward_range is None else _check_range(reward_range)
    spec = Spec(
        VectorSpaces(shape, int(actions.n)),
        float(check_number("discount", discount, 0, 1)),
        step_rewards=rewards,
        final_rewards=rewards,
        time_limit=check_count("max_steps_in_episode", settings.max_steps_in_episode),
    )
    best = None if optimal_return is None else check_number("optimal_return", optimal_return)
    return GymnaxEnv(settings, env, name, spec, best)


def _key_for(env: Any, key: PRNGKeyArray) -> PRNGKeyArray:
    """On a CPU, each draw from a default key is a loop that costs more than a small task's whole step."""
    # A user's task, bare or wrapped, may call `poisson`, which takes only default keys.
    is_stock, words = type(env).__module__.startswith("gymnax.environments."), jax.random.key_data(key)
    return jax.random.wrap_key_data(words, impl="philox4x32") if is_stock and words.shape == (2,) else key


def _in_32_bits(method: Any, key: PRNGKeyArray, *arguments: Any) -> Any:
    """gymnax's tasks mix fixed and default widths, so many of them cannot be traced in 64-bit mode."""

    def narrow(x: Any) -> Any:
        return x.astype(jax.dtypes.canonicalize_dtype(x.dtype)) if eqx.is_array(x) else x

    with jax.enable_x64(False):
        return method(key, *jax.tree.map(narrow, arguments))


def _make(name: str) -> Any:
    try:
        import gymnax
    except ModuleNotFoundError:
        raise InputError(f"{name} needs gymnax: pip install 'gymnax>=1.1'") from None
    check_name("gymnax environment", name, gymnax.registered_envs)
    return gymnax.make(name)[0]


def _vector(env: Any, params: Any, observation: Any) -> Observation:
    space = env.observation_space(params)
    if hasattr(space, "n"):
        return jax.nn.one_hot(jnp.reshape(observation, ()), space.n)
    return jnp.atleast_1d(observation).astype(float)


def _check_range(reward_range: Any) -> tuple[float, float]:
    ends = check_numbers("reward_range", reward_range)
    if ends.shape != (2,) or ends[0] > ends[1]:
        raise InputError(f"reward_range must be a pair (low, high), not {ends.tolist()}")
    return float(ends[0]), float(ends[1])
