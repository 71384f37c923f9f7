"""Figure 2 of Antonov and Dayan (2024): four agents exploring the modified loop."""

import json
from pathlib import Path

import pandas as pd

import jaxrl_uncertainty as ju

from .common import Output, run_script
from .loop_readings import AGENTS, READINGS

PAPER_SEEDS = 40
RIVALS = ("bcql", "catql")  # the paper finds these two best
TUNED = Path(__file__).with_name("loop_tuned")


def main(
    out: Path = Path("results/loop_exploration"), seeds: int = 4000, steps: int = 4000, tuned: Path = TUNED
) -> None:
    """Run Table D1's settings and those in the `tuned` folder, on the paper's 40 samples and on more."""
    output, summaries, differences, figures = Output(out), [], [], {}
    for reading in READINGS:
        best = json.loads((tuned / f"tuned{reading.suffix}.json").read_text())
        agents = reading.agents() | {f"{x} tuned": ju.make_agent(x, reading.env, **best[x]) for x in AGENTS}
        results = ju.sweep(agents, reading.env, seeds, steps, progress=True)
        for count in sorted({seeds, min(seeds, PAPER_SEEDS)}, reverse=True):
            name = reading.name if count == seeds else f"{reading.name}, first {count}"
            runs = results.isel(seed=slice(count)).assign_attrs(env=name)
            summaries.append(ju.summarize(runs))
            for settings in ("", " tuned"):
                four = runs.sel(agent=[agent + settings for agent in AGENTS])
                differences += [ju.paired_differences(four, rival + settings) for rival in RIVALS]
                figures[f"figure-2{reading.suffix}{settings.replace(' ', '-')}-{count}"] = (
                    ju.plot_exploration(four)
                )
    output.table("differences", pd.concat(differences))
    output.write(summaries, figures)


if __name__ == "__main__":
    run_script(main)
