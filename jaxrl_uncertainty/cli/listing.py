"""The `list` command."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument


def list_names(
    name: Annotated[str | None, Argument(help="An agent or an environment, to explain in full.")] = None,
) -> None:
    """Show the agents and environments with their defaults, or explain the settings of one."""
    from ..agents import AGENTS
    from ..core.errors import check_name
    from ..envs import ENVIRONMENTS

    if name is not None:
        recipes: dict[str, Callable[..., Any]] = {**AGENTS, **ENVIRONMENTS}
        check_name("agent or environment", name, recipes)
        print(f"{name}: {_explanation(recipes[name])}\n\nDefaults:")
        _show_defaults(name, recipes[name])
        return
    for heading, group in (
        ("Agents (--agent, --param)", AGENTS),
        ("Environments (--env, --env-param)", ENVIRONMENTS),
    ):
        print(heading)
        for label, recipe in group.items():
            print(f"  {label}: {_explanation(recipe).splitlines()[0]}")
            _show_defaults(label, recipe)
        print()
    print("`jaxrl-uncertainty list NAME` explains one of them.")


def _explanation(recipe: Callable[..., Any]) -> str:
    """A docstring up to its Returns. A network agent's goes on with that of the function that it presets."""
    texts = [inspect.getdoc(part) or "" for part in (recipe, getattr(recipe, "func", None)) if part]
    return "\n\n".join(texts).partition("\n\nReturns:")[0].replace("\nArgs:", "\nSettings:")


def _show_defaults(name: str, recipe: Callable[..., Any]) -> None:
    from ..agents.presets import PRESETS
    from ..core.errors import keyword_defaults
    from ..envs import make_env

    rows = {"": keyword_defaults(recipe)}
    rows |= {
        f"on {env}: ": preset(make_env(env)) for (agent, env), preset in PRESETS.items() if agent == name
    }
    for lead, settings in rows.items():
        text = lead + "  ".join(f"{key}={value}".replace(", ", ",") for key, value in settings.items())
        print(
            textwrap.fill(
                text, 100, initial_indent=" " * 4, subsequent_indent=" " * 6, break_on_hyphens=False
            )
        )
