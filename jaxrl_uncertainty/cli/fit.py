"""The `fit` command."""

import hashlib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import jaxrl_uncertainty as ju

from . import options

OUTPUTS = ("values.csv", "trials.csv", "returns.png")
SHOWN_ROWS = 20


def fit(
    file: Annotated[Path, Argument(help="A table with the columns state, action, reward and next_state.")],
    agent: Annotated[str, Option(help="An agent from `list`.")] = "bcql",
    discount: Annotated[float, Option(help="The discount of returns.")] = 0.95,
    params: Annotated[
        list[str] | None,
        Option("--param", "-p", metavar="NAME=VALUE", help="An agent parameter, such as num_atoms=24."),
    ] = None,
    hindsight: Annotated[
        bool, Option(help="Take values.csv from a second pass, with the prior centred on the whole log.")
    ] = True,
    seed: Annotated[int, Option(help="For beliefs that draw random numbers.")] = 0,
    decimal: Annotated[str | None, Option(help="The rewards' decimal mark, where it is ambiguous.")] = None,
    out: options.Out = None,
) -> None:
    """Replay a log through an agent's belief; write values.csv, trials.csv and returns.png.

    The log may also have the columns terminated, truncated and subject.
    """
    from ..analysis.tables import write_csv
    from ..core.files import replacing
    from ..storage.descriptions import describe
    from ..storage.folders import claim
    from .building import fixed_settings
    from .output import console, destination

    ju.setup()
    settings = {"discount": discount, "hindsight": hindsight, "seed": seed, "decimal": decimal}
    settings |= fixed_settings([agent], params or [], "fit each value on its own")[agent]
    with file.open("rb") as log:
        configuration = {"log": hashlib.file_digest(log, "sha256").hexdigest(), "agent": agent}
    with claim(destination(out, "fit", OUTPUTS), configuration | describe(settings)) as folder:
        fitted = ju.fit(file, agent, progress=True, **settings)  # type: ignore[arg-type]
        write_csv(fitted.values, folder / "values.csv")
        write_csv(fitted.trials, folder / "trials.csv")
        with replacing(folder / "returns.png") as png:
            ju.plot_fit(fitted).savefig(png, format="png", dpi=150)
    source = "in hindsight" if fitted.hindsight else "at the end of one pass"
    console.print(f"Values {source}, at discount {settings['discount']:g}:")
    console.print(fitted.values.to_string(index=False, max_rows=SHOWN_ROWS, na_rep="-"), soft_wrap=True)
    console.print(f"Wrote {', '.join(OUTPUTS)} to {folder}", soft_wrap=True)
