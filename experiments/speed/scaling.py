"""Each agent on a random MDP, changing one size at a time from a base case."""

import inspect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents import AGENTS
from jaxrl_uncertainty.agents.deep import NETWORK_AGENTS

from .timing import seconds, time_sweep


class Size(NamedTuple):
    runs: int = 1024
    states: int = 9
    actions: int = 2
    atoms: int = 12
    bits: int = 32


SIZES = {
    "base": Size(),
    "1 run": Size(runs=1),
    "40 runs": Size(runs=40),
    "100,000 runs": Size(runs=100_000),
    "500 states": Size(states=500),
    "100,000 states": Size(states=100_000, runs=32),
    "8 actions": Size(actions=8),
    "51 atoms": Size(atoms=51),
    "float64": Size(bits=64),
}
# Planners and networks get fewer runs where their number is not what varies, and this share of the steps.
SHORTENED = dict.fromkeys(SIZES, (40, 8)) | {
    "base": (1024, 80),
    "1 run": (1, 1),
    "100,000 runs": (100_000, 80),
    "500 states": (40, 40),
    "100,000 states": (2, 40),
}


def rows(agents: Sequence[str], sizes: Sequence[str], steps: int, repeats: int) -> Iterator[dict[str, Any]]:
    for name, case in itertools.product(agents, sizes):
        size, takes, length = SIZES[case], inspect.signature(AGENTS[name]).parameters, steps
        has_atoms = "num_atoms" in takes and (name == "c51" or name not in NETWORK_AGENTS)
        if size.atoms != Size().atoms and not has_atoms:
            continue
        if not ju.make_agent(name, ju.make_env("chain")).small_steps:
            runs, share = SHORTENED[case]
            size, length = size._replace(runs=runs), max(1, steps // share)
        settings = {"num_atoms": size.atoms} if has_atoms else {}
        settings |= {"buffer_size": length} if "buffer_size" in takes else {}
        with jax.enable_x64(size.bits == 64):
            family = ju.make_env("random-mdp", num_states=size.states, num_actions=size.actions)
            env = ju.sample_env(family, 0)
            try:
                timing = time_sweep(ju.make_agent(name, env, **settings), env, size.runs, length, repeats)
            except ju.InputError as refusal:  # such as a dense model that would not fit in memory
                print(f"{name}, {case}: {refusal}")
                continue
        yield {"agent": name, "size": case, "runs": size.runs, "steps": length, **timing._asdict()}


def single_calls(agents: Sequence[str], calls: int = 1000) -> Iterator[dict[str, Any]]:
    """Microseconds for one jitted `act` and one `update`, as in a live loop, and for a mere copy."""
    env, key = ju.make_env("modified-loop"), jax.random.key(0)
    step: Any = jax.device_put(ju.Transition._make(map(np.asarray, (0, 1, 0.0, 1, False, False))))

    def microseconds(method: Any, *arguments: Any) -> float:
        jitted = jax.jit(lambda *arguments: method(*arguments))
        jitted(*arguments)
        return (
            seconds(lambda: [jax.block_until_ready(jitted(*arguments)) for _ in range(calls)]) / calls * 1e6
        )

    for name in agents:
        agent = ju.make_agent(name, env)
        state = agent.init(key)
        act, update = (
            microseconds(agent.act, key, state, step.observation),
            microseconds(agent.update, key, state, step),
        )
        empty = microseconds(lambda _, state, step: jax.tree.map(jnp.copy, state), key, state, step)
        yield {"agent": name, "act_us": round(act), "update_us": round(update), "empty_call_us": round(empty)}
