"""The `jaxrl-uncertainty` command. Commands import JAX when they run, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings

import typer

from .fit import estimate, fit
from .listing import list_names
from .report import report
from .run import run
from .tune import tune

app = typer.Typer(
    help="Reinforcement learning agents that know what they don't know.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(run)
app.command("tune")(tune)
app.command("report")(report)
app.command("fit")(fit)
app.command("estimate")(estimate)
app.command("list")(list_names)


def main() -> None:
    # Imports and tracing make millions of lasting objects. Scanning them is a large part of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            app(prog_name="jaxrl-uncertainty")
    except (ValueError, OSError) as error:
        from ..core import InputError

        if not isinstance(error, InputError | OSError):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
