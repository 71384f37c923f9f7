"""An agent with what it has learnt, to query, save and load."""

import json
import zipfile
import zlib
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
from ..core.files import replacing
from ..core.labels import named_arrays
from ..core.shapes import state_shapes
from ..core.value_errors import reported_values
from ..loops.replay import belief_of
from . import blueprints

FORMAT_VERSION = 1


class TrainedAgent(NamedTuple):
    """Queries take one observation: a state's index, or a vector."""

    agent: Agent
    state: Any

    @classmethod
    def from_results(cls, agent: Agent, run: xr.Dataset) -> "TrainedAgent":
        """The end of one run, such as `results.sel(agent="dqn", seed=3)`, of a sweep with `final_state`."""
        if unselected := [axis for axis in ("agent", "env_sample", "seed") if axis in run.dims]:
            raise InputError(f"select one {' and one '.join(unselected)} from the results first")
        arrays = {}
        for name, _, like in named_arrays(state_shapes(agent), "final"):
            if name not in run or run[name].ndim != like.ndim:
                raise InputError(f"the results lack {name}; sweep this agent with final_state=True")
            # Results are padded to the size of the largest agent.
            arrays[name] = run[name].values[tuple(map(slice, like.shape))]
        return cls(agent, _restore(agent, arrays))

    def action(self, observation: Any) -> int:
        """The action with the highest expected return. It does not explore."""
        return int(self.values(observation).mean.argmax())

    def values(self, observation: Any) -> ActionValues:
        """The belief about each action's expected return, with its `mean`, `std` and `vpi()`."""
        if hasattr(self.agent, "belief"):
            return self._ask("predict", observation)
        # An agent such as a planner reports only means, among its diagnostics.
        table = reported_values(eqx.filter_jit(type(self.agent).diagnostics)(self.agent, self.state))
        if table is None:
            raise InputError(f"{type(self.agent).__name__} has no belief, and no q_mean in its diagnostics")
        mean = table[self._check(observation)]
        return Gaussian(mean, jnp.zeros_like(mean))

    def returns(self, observation: Any) -> Discrete | None:
        """Each action's distribution of returns, if the agent learns one."""
        return self._ask("returns", observation) if hasattr(self.agent, "belief") else None

    def spread(self, observation: Any) -> Spread:
        """A network agent's `epistemic` and `aleatoric` standard deviation for each action."""
        if not isinstance(getattr(self.agent, "belief", None), NetworkBelief):
            raise InputError("spread is for network agents; see the std of values and of returns instead")
        return self._ask("spread", observation)

    def save(self, path: str | Path) -> None:
        """Write the settings and the whole state to one .npz file, for `load_agent`."""
        arrays = {name: np.asarray(array) for name, _, array in named_arrays(self.state, "final")}
        header = {"format": FORMAT_VERSION, "agent": blueprints.draft(self.agent, arrays)}
        with replacing(path) as file:
            np.savez_compressed(file, allow_pickle=False, header=json.dumps(header), **arrays)

    def _ask(self, method: str, observation: Any) -> Any:
        belief = belief_of(self.agent)
        return eqx.filter_jit(getattr(type(belief), method))(belief, self.state, self._check(observation))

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
    """A saved agent. No code is saved, so pass any of your own again, as in `network=make_network`."""
    try:
        with np.lib.npyio.NpzFile(Path(path).open("rb"), own_fid=True, allow_pickle=False) as file:
            header = json.loads(file["header"].item())
            if header["format"] != FORMAT_VERSION:
                raise InputError(f"{path} has format {header['format']}; this version reads {FORMAT_VERSION}")
            agent = blueprints.build(header["agent"], file, own)
            return TrainedAgent(agent, _restore(agent, file))
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a saved agent, or is damaged") from error


def _restore(agent: Agent, arrays: Mapping[str, np.ndarray]) -> Any:
    shapes, leaves = state_shapes(agent), []
    for name, _, like in named_arrays(shapes, "final"):
        if name not in arrays or (array := arrays[name]).shape != like.shape:
            raise InputError(f"what was learnt does not fit this agent, whose {name} has shape {like.shape}")
        leaves.append(jnp.asarray(array.astype(like.dtype)))
    return jax.tree.unflatten(jax.tree.structure(shapes), leaves)
