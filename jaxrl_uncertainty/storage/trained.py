"""An agent with what it has learnt, to query, save and load."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from ..beliefs.network.belief import NetworkBelief, Spread
from ..core import ActionValues, Agent, Discrete, Gaussian, InputError, Observation, VectorSpaces
from ..core.errors import check_count, check_numbers
from ..core.labels import REPEAT, from_numbers, named_arrays
from ..core.shapes import state_shapes, with_arrays
from ..core.value_errors import reported_values
from ..loops.replay import belief_of
from . import blueprints
from .checksums import checksum_matches, with_checksum
from .migrations import FORMER_ARRAY_NAMES, upgrade_arrays

FORMAT_VERSION = 2


class TrainedAgent(NamedTuple):
    """An agent with what it has learnt, to query and to save. Queries take a state's index, or a vector.

    Attributes:
        agent: Its settings.
        state: What it has learnt, as `rollout` returns it.
    """

    agent: Agent
    state: Any

    @classmethod
    def from_results(cls, agent: Agent, run: xr.Dataset) -> "TrainedAgent":
        """The end of one run, such as `results.sel(agent="dqn", seed=3)`, of a sweep with `final_state`."""
        if unselected := [axis for axis in ("env", "agent", "env_sample", "seed") if axis in run.dims]:
            raise InputError(f"select one {' and one '.join(unselected)} from the results first")
        arrays = {}
        found = upgrade_arrays(agent, {str(name): array.values for name, array in run.items()})
        for name, _, like in named_arrays(state_shapes(agent), "final"):
            if (stored := _stored_name(name, found)) not in found or found[stored].ndim != like.ndim:
                raise InputError(f"the results lack {name}; sweep this agent with final_state=True")
            # Results are padded to the size of the largest agent.
            arrays[name] = found[stored][tuple(map(slice, like.shape))]
        return cls(agent, _restore(agent, arrays))

    def action(self, observation: Any) -> int:
        """The available action with the highest expected return. It does not explore."""
        return int(self.values(observation).mean.argmax())

    def values(self, observation: Any) -> ActionValues:
        """Each action's expected return, with `mean`, `std` and `vpi()`. An unavailable one's is -inf."""
        agent, checked = self.agent, self._check(observation)
        # A planner acts on values that explore, and reports its best estimates among its diagnostics.
        table = None if hasattr(agent, "belief") else reported_values(_call(agent, "diagnostics", self.state))
        if table is not None:
            mean = jnp.asarray(table)[checked]
            return Gaussian(mean, jnp.zeros_like(mean)).among(agent.spaces.available_in(checked))
        if (values := _call(agent, "action_values", self._first_state(), checked)) is not None:
            return values
        if not hasattr(agent, "belief"):
            raise InputError(f"{type(agent).__name__} has no action_values, and no q_mean in its diagnostics")
        return self._ask("action_values", observation)

    def returns(self, observation: Any) -> Discrete | None:
        """Each action's distribution of returns, if the agent learns one."""
        return self._ask("returns", observation) if hasattr(self.agent, "belief") else None

    def spread(self, observation: Any) -> Spread:
        """A network agent's `epistemic` and `aleatoric` standard deviation for each action."""
        if not isinstance(getattr(self.agent, "belief", None), NetworkBelief):
            raise InputError("spread is for network agents; see the std of values and of returns instead")
        return self._ask("spread", observation)

    def save(self, path: str | Path) -> None:
        """Write the settings and the whole state to one .npz file, for `load_agent`.

        The state may hold JAX or NumPy arrays, keys and Python numbers. One that does not fit is refused.
        """
        state = with_arrays(self.state)
        arrays = {name: np.asarray(array) for name, _, array in named_arrays(state, "final")}
        if len({jax.tree.structure(state), jax.tree.structure(shapes := state_shapes(self.agent))}) > 1:
            raise InputError(f"the state does not fit this agent, which keeps a {type(shapes).__name__}")
        _restore(self.agent, arrays)  # refuses what could not be loaded
        header = {"format": FORMAT_VERSION, "agent": blueprints.draft(self.agent, arrays)}
        with with_checksum(path) as file:
            np.savez_compressed(file, allow_pickle=False, header=json.dumps(header), **arrays)

    def _ask(self, method: str, observation: Any) -> Any:
        return _call(belief_of(self.agent), method, self._first_state(), self._check(observation))

    def _first_state(self) -> Any:
        return self.agent.in_env(self.state, jnp.int32(0))

    def _check(self, observation: Any) -> Observation:
        spaces = self.agent.spaces
        if not isinstance(spaces, VectorSpaces):
            index = np.asarray(observation).tolist()
            return jnp.int32(check_count("the state", index, 0, spaces.num_states - 1))
        vector = check_numbers("the observation", observation)
        if vector.shape != spaces.observation_shape:
            raise InputError(f"an observation has shape {spaces.observation_shape}, not {vector.shape}")
        return jnp.asarray(vector, float)


def load_agent(path: str | Path, **own: Any) -> TrainedAgent:
    """An agent that `TrainedAgent.save` wrote, in this release or an earlier one.

    Args:
        path: The .npz file.
        **own: Any parts that are your own code, which is never saved, as in `network=make_network`.

    Returns:
        The agent and its state.

    >>> import jaxrl_uncertainty as ju
    >>> env = ju.make_env("bimodal-chain")
    >>> agent = ju.make_agent("bcql", env)
    >>> ju.TrainedAgent(agent, ju.rollout(agent, env, seed=0, steps=4)[0]).save("agent.npz")
    >>> int(ju.load_agent("agent.npz").action(0))
    0
    """
    is_intact = checksum_matches(path)
    try:
        with zipfile.ZipFile(path) as archive:
            # Without our checksum, rely on the archive's, which NumPy need not read far enough to check.
            if is_intact is False or (is_intact is None and archive.testzip()):
                raise zipfile.BadZipFile
        with np.load(path, allow_pickle=False) as file:
            header, arrays = json.loads(file["header"].item()), dict(file)
        if header["format"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {header['format']}; upgrade jaxrl-uncertainty to read it")
        agent = blueprints.build(header["agent"], arrays, own)
    except InputError:
        raise
    except Exception as error:  # the readers of zip, NumPy and JSON each fail in many ways
        raise InputError(f"{path} is not a saved agent, or is damaged") from error
    return TrainedAgent(agent, _restore(agent, upgrade_arrays(agent, arrays)))


def _call(part: Any, method: str, *arguments: Any) -> Any:
    return eqx.filter_jit(getattr(type(part), method))(part, *arguments)


def _restore(agent: Agent, arrays: Mapping[str, np.ndarray]) -> Any:
    shapes, leaves = state_shapes(agent), []
    for (name, _, wanted), like in zip(named_arrays(shapes, "final"), jax.tree.leaves(shapes), strict=True):
        array = arrays.get(_stored_name(name, arrays))
        if array is None or array.shape != wanted.shape:
            raise InputError(
                f"what was learnt does not fit this agent, whose {name} has shape {wanted.shape}"
            )
        leaves.append(from_numbers(array, like))
        if jnp.issubdtype(like.dtype, jnp.integer) and not np.array_equal(leaves[-1], array):
            raise InputError(f"what was learnt does not fit this agent, whose {name} holds {like.dtype}")
    return jax.tree.unflatten(jax.tree.structure(shapes), leaves)


def _stored_name(name: str, stored: Mapping) -> str:
    """Up to 0.3.0, arrays that shared a name, such as an optimiser's two step counts, were stored once."""
    return name if name in stored else FORMER_ARRAY_NAMES.get(name, name.partition(REPEAT)[0])
