"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ENV_HELP = "An environment from `list`, gym:ID, gymnax:ID, a .npz or map file, or module:name."
Env = Annotated[str, Option("--env", help=ENV_HELP)]
Envs = Annotated[list[str] | None, Option("--env", help=f"{ENV_HELP} Repeat it to run in each.")]
Agents = Annotated[
    list[str] | None,
    Option("--agent", help="An agent from `list`, or your own as module:name. Repeat it to compare agents."),
]
Params = Annotated[
    list[str] | None,
    Option(
        "--param",
        "-p",
        metavar="[AGENT.]NAME=VALUE",
        help="An agent parameter, such as num_atoms=24 or support=-5,15. Repeat a name to try each value.",
    ),
]
EnvParams = Annotated[
    list[str] | None,
    Option("--env-param", "-e", metavar="NAME=VALUE", help="An environment parameter, such as discount=0.9."),
]
Seeds = Annotated[int, Option(help="Runs for each agent, each in its own sample of the environment.")]
Steps = Annotated[int, Option(help="Steps in each run.")]
Out = Annotated[
    Path | None,
    Option(help="The folder to write to. By default, each experiment gets its own under results/."),
]
SaveAgents = Annotated[
    bool, Option("--save-agents", help="Also write each run's trained agent to agents/, for `load_agent`.")
]
Coordinator = Annotated[
    str | None, Option(metavar="ADDRESS:PORT", help="Where host 0 listens, to share a sweep among --hosts.")
]
Hosts = Annotated[int | None, Option(help="How many hosts run this command.")]
Host = Annotated[int | None, Option(help="Which of the hosts this is, from 0.")]
Sampling = Annotated[str, Option(help="online, or uniform to draw each step's state and action uniformly.")]
EvalEpisodes = Annotated[
    int, Option(help="Greedy episodes to play at each of a run's 100 points, for greedy_return.")
]
Errors = Annotated[bool, Option("--errors", help="Also record the action values' bias and absolute error.")]
