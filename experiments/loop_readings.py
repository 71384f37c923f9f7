"""The two readings of Antonov and Dayan's modified loop that the experiments run."""

from typing import Any, NamedTuple

import jaxrl_uncertainty as ju

AGENTS = ("bcql", "bql", "catql", "qql")


class Reading(NamedTuple):
    name: str
    suffix: str  # of its figures' file names
    env: Any

    def agents(self) -> dict[str, ju.Agent]:
        """With Table D1's settings, which are the defaults on this environment."""
        return {name: ju.make_agent(name, self.env) for name in AGENTS}


READINGS = (
    Reading("modified-loop", "", ju.make_env("modified-loop")),
    Reading("modified-loop with no reset", "-no-reset", ju.make_env("modified-loop", terminal_reset=False)),
)
