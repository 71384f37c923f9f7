"""Race `dqn` against another trainer on MinAtar, each in a fresh process that compiles from nothing.

An entrant is a command that takes a game and a seed. Its last line of output is JSON with the `seconds` from
its start until it has trained, and the mean `greedy_return` of 128 episodes of the final policy.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

import jaxrl_uncertainty as ju

from ..common import Output, run_script
from . import held_out

GAMES = ["Breakout-MinAtar", "Asterix-MinAtar"]
# Our clock also covers the greedy episodes, which `sweep` plays before and after training.
OURS = """
import time
started = time.perf_counter()
import json, sys
import jaxrl_uncertainty as ju

steps, num_envs, game, seed = sys.argv[1:]
env, steps = ju.from_gymnax(game), int(steps)
agent = ju.make_agent("dqn", env, num_envs=int(num_envs))
results = ju.sweep(agent, env, [int(seed)], steps, record_every=steps, eval_episodes=128)
final = results["greedy_return"].sel(step=steps).item()
print(json.dumps({"seconds": time.perf_counter() - started, "greedy_return": final}))
"""


def measure(command: list[str], game: str, seed: int) -> dict[str, float]:
    uncached = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    done = subprocess.run([*command, game, str(seed)], stdout=subprocess.PIPE, text=True, env=uncached)
    try:
        found = json.loads(done.stdout.splitlines()[-1])
        return {name: float(found[name]) for name in ("seconds", "greedy_return")}
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise ju.InputError(f"{command[0]} did not end with JSON of seconds and greedy_return") from error


def main(
    peer: Annotated[str | None, typer.Option(help="The other entrant's command.")] = None,
    game: Annotated[list[str] | None, typer.Option(help="Repeat it for several games.")] = None,
    seed: Annotated[list[int] | None, typer.Option(help="Repeat it for several seeds.")] = None,
    steps: int = 512_000,
    num_envs: Annotated[list[int] | None, typer.Option(help="Repeat it for several entrants.")] = None,
    out: Path = Path("results/networks/race"),
) -> None:
    """The entrants take turns on the cores that this process may use. `steps` are ours alone."""
    output, rows = Output(out), []
    entrants = {
        f"dqn num_envs={count}": [sys.executable, "-c", OURS, str(steps), str(count)]
        for count in num_envs or [1, 32]
    }
    if peer is not None:
        entrants["peer"] = shlex.split(peer)
    for name in game or GAMES:
        for number in seed or held_out(3):
            for label, command in entrants.items():
                rows.append({"game": name, "entrant": label, "seed": number} | measure(command, name, number))
                print(rows[-1], flush=True)
    runs = pd.DataFrame(rows)
    output.table("runs", runs)
    output.table("means", runs.drop(columns="seed").groupby(["game", "entrant"]).mean().reset_index())


if __name__ == "__main__":
    run_script(main)
