"""Each agent on a random MDP, changing one size at a time from a base case."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents import AGENTS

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
FEW_RUNS = ("1 run", "40 runs")  # planners and networks would take hours at the other sizes


def rows(agents: Sequence[str], sizes: Sequence[str], steps: int, repeats: int) -> Iterator[dict[str, Any]]:
    for name in agents:
        has_atoms = "num_atoms" in inspect.signature(AGENTS[name]).parameters
        small_steps = ju.make_agent(name, ju.make_env("chain")).small_steps
        for case in sizes:
            size = SIZES[case]
            if (size.atoms != Size().atoms and not has_atoms) or not (small_steps or case in FEW_RUNS):
                continue
            with jax.enable_x64(size.bits == 64):
                env = ju.sample_env(
                    ju.make_env("random-mdp", num_states=size.states, num_actions=size.actions), 0
                )
                agent = ju.make_agent(name, env, **({"num_atoms": size.atoms} if has_atoms else {}))
                yield {
                    "agent": name,
                    "size": case,
                    **time_sweep(agent, env, size.runs, steps, repeats)._asdict(),
                }


def single_calls(agents: Sequence[str], calls: int = 200) -> Iterator[dict[str, Any]]:
    """Microseconds for one jitted `act` and one `update`, as in a live environment's loop."""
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
        yield {"agent": name, "act_us": round(act), "update_us": round(update)}
