"""Figure E1 of Antonov and Dayan (2024): how Gaussian is Q under a Dirichlet belief?"""

from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from scipy import integrate, stats

import jaxrl_uncertainty as ju

from .common import Output, run_script

SIZES = (3, 15, 50)
RIVALS = np.linspace(-3, 3, 61)  # the other action's mean, in standard deviations of Q from its mean
COLOUR = ju.agent_styles(["bcql"])["bcql"]["color"]


def moments(concentration: np.ndarray, atoms: np.ndarray) -> tuple[float, float]:
    probs = concentration / concentration.sum()
    mean = probs @ atoms
    return mean, np.sqrt(probs @ (atoms - mean) ** 2 / (concentration.sum() + 1))


def exact_vpi(concentration: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """VPI against each rival, in standard deviations of Q, without sampling.

    It is (E|Q - t| - |E[Q] - t|) / 2. With independent gamma variates G, E|Q - t| is the mean of
    |sum(G (atoms - t))| / sum(concentration), which follows from that sum's characteristic function.
    """
    mean, std = moments(concentration, atoms)
    weights = ((atoms - mean) / std - RIVALS[:, None]) / concentration.sum()
    log_u = np.linspace(-12, 12, 481)
    scaled = np.exp(log_u)[:, None, None] * weights
    modulus, phase = np.exp(-np.log1p(scaled**2) @ concentration / 2), np.arctan(scaled) @ concentration
    integrand = (1 - modulus * np.cos(phase)) * np.exp(-log_u)[:, None]
    return integrate.trapezoid(integrand, log_u, axis=0) / np.pi - np.abs(RIVALS) / 2


def gaussian_vpi() -> np.ndarray:
    return np.array([ju.numerics.gaussian_vpi(np.array([0, rival]), np.ones(2))[0] for rival in RIVALS])


def draw_row(row: np.ndarray, concentration: np.ndarray, rng: np.random.Generator) -> None:
    atoms, probs = np.linspace(-5, 15, len(concentration)), concentration / concentration.sum()
    mean, std = moments(concentration, atoms)
    errors = np.sqrt(probs * (1 - probs) / (concentration.sum() + 1))
    row[0].bar(atoms, probs, 0.8 * (atoms[1] - atoms[0]), yerr=errors, color=COLOUR, error_kw={"lw": 0.8})
    ju.label_axes(row[0], "Return", f"Probability, {len(atoms)} atoms")
    values = mean + std * RIVALS
    row[1].hist(
        rng.dirichlet(concentration, 100_000) @ atoms, 80, density=True, color=COLOUR, label="sampled"
    )
    row[1].plot(values, stats.norm.pdf(values, mean, std), "k--", label="Gaussian")
    ju.label_axes(row[1], "Q", "Density")
    row[2].plot(values, std * exact_vpi(concentration, atoms), color=COLOUR, label="exact")
    row[2].plot(values, std * gaussian_vpi(), "k--", label="Gaussian")
    ju.label_axes(row[2], "The other action's Q", "Value of perfect information")


def main(out: Path = Path("results/gaussian_approximation"), beliefs: int = 200) -> None:
    """Each belief has concentrations drawn from 1 to 5. Its error is the largest over the rival's mean."""
    output, rng, approximate = Output(out), np.random.default_rng(0), gaussian_vpi()
    figure, errors = Figure(figsize=(11, 8), layout="constrained"), []
    for size, row in zip(SIZES, figure.subplots(3, 3), strict=True):
        drawn = rng.integers(1, 6, (beliefs, size)).astype(float)
        errors.append([np.abs(exact_vpi(x, np.arange(size)) - approximate).max() for x in drawn])
        draw_row(row, drawn[0], rng)
    for axes in figure.axes[1:3]:
        axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    labels = {"agent": [f"bcql num_atoms={size}" for size in SIZES]}
    results = xr.Dataset(
        {"vpi_error_in_stds": (("agent", "seed"), errors)}, labels, {"env": "random beliefs"}
    )
    output.write([ju.summarize(results, ["vpi_error_in_stds"])], {"figure-e1": figure})


if __name__ == "__main__":
    run_script(main)
