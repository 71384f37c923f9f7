"""The `list` command."""

import inspect
import textwrap


def list_names() -> None:
    """Show the agents and environments, with their parameters and defaults."""
    from ..agents import AGENTS
    from ..agents.presets import PRESETS
    from ..core.errors import keyword_defaults
    from ..envs import ENVIRONMENTS, make_env

    def show(settings: dict, lead: str = "") -> None:
        text = lead + "  ".join(f"{key}={value}".replace(", ", ",") for key, value in settings.items())
        print(
            textwrap.fill(
                text, 100, initial_indent=" " * 4, subsequent_indent=" " * 6, break_on_hyphens=False
            )
        )

    for heading, recipes in (
        ("Agents (--agent, --param)", AGENTS),
        ("Environments (--env, --env-param)", ENVIRONMENTS),
    ):
        print(heading)
        for name, recipe in recipes.items():
            print(f"  {name}: {(inspect.getdoc(recipe) or '').splitlines()[0]}")
            show(keyword_defaults(recipe))
            for (agent, env), preset in PRESETS.items():
                if agent == name:
                    show(preset(make_env(env)), f"on {env}: ")
        print()
