"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Env = Annotated[str, Option("--env", help="An environment from `list`.")]
Agents = Annotated[
    list[str] | None, Option("--agent", help="An agent from `list`. Repeat it to compare agents.")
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
Out = Annotated[Path, Option(help="The folder to write to.")]
