"""Figure E2 of Antonov and Dayan (2024): BCQL learning the returns of a three-state chain."""

from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

import jaxrl_uncertainty as ju

from .common import Output, run_script

SHOWN = (0, 1, 10, 100)  # in hundredths of the run


def main(out: Path = Path("results/chain_evaluation"), seeds: int = 64, steps: int = 2000) -> None:
    """The figure shows the first seed. Error bars are one standard deviation of each probability."""
    output, env = Output(out), ju.make_env("bimodal-chain")
    agents = {"bcql": ju.make_agent("bcql", env, num_atoms=17)}  # atoms half a unit apart, from -2 to 6
    results = ju.same_stream(agents, env, seeds, steps, distributions=True).isel(action=0, drop=True)
    results = results.sel(step=[steps * share / 100 for share in SHOWN], method="nearest")

    figure = Figure(figsize=(12, 6.5), layout="constrained")
    for state, row in enumerate(figure.subplots(3, len(SHOWN), sharex=True, sharey=True)):
        for column, axes in enumerate(row):
            belief = results.isel(agent=0, seed=0, state=state, step=column)
            ju.plot_returns(axes, belief, ju.agent_styles(agents)["bcql"]["color"])
            title = f"s{state}, {int(belief['step']):,} moves: Var[Q] = {float(belief['q_std']) ** 2:.2g}"
            axes.set_title(title, fontsize="medium")
            axes.label_outer()
    figure.suptitle("BCQL's beliefs about the return (bars), and the truth (dotted)")

    found = {
        f"{when}_{name}_s{state}": results[name].isel(state=state, step=step, drop=True)
        for name in ("wasserstein", "q_std")
        for state in range(3)
        for when, step in (("first", 0), ("final", -1))
    }
    output.write([ju.summarize(xr.Dataset(found, attrs=results.attrs), list(found))], {"figure-e2": figure})


if __name__ == "__main__":
    run_script(main)
