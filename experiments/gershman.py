"""Which uncertainty drives people's exploration: `python -m experiments.gershman data2.csv`.

The data are those of experiment 2 in Samuel J. Gershman (2018), Deconstructing the human algorithms for
exploration, Cognition 173. He publishes them as data2.csv at github.com/sjgershm/exploration.
"""

from pathlib import Path

import pandas as pd

import jaxrl_uncertainty as ju

from .common import Output, run_script

SLOWEST_MS = 20_000
FILTER = {"prior_mean": 0, "prior_variance": 100, "noise_variance": 10}
PUBLISHED = {"Value": "probit", "Bonus": "probit+bonus", "Thompson": "thompson", "Hybrid": "hybrid"}
WITH_VPI = {"VPI": "probit+vpi", "Thompson + VPI": "thompson+vpi"}
REGRESSIONS = {"V, RU and V/TU": "probit+hybrid", "V, RU, V/TU and VPI": "probit+hybrid+vpi"}


def main(file: Path, folds: int = 4, out: Path = Path("results/gershman")) -> None:
    output, log = Output(out), pd.read_csv(file)
    log, columns = log[log["RT"] < SLOWEST_MS], {"action": "choice", "reset": "block"}
    found = {
        label: ju.estimate(log, "kalman", columns=columns, exploration=rule, **FILTER)  # type: ignore[arg-type]
        for label, rule in (PUBLISHED | WITH_VPI | REGRESSIONS).items()
    }
    weights = pd.concat({label: found[label].group for label in REGRESSIONS}, names=["model"])
    output.table("weights", weights.reset_index("model"))
    output.table("published", ju.compare({label: found[label] for label in PUBLISHED}, folds=0).models)
    comparison = ju.compare(
        {label: found[label] for label in PUBLISHED | WITH_VPI}, folds=folds, progress=True
    )
    output.table("models", comparison.models)

    rivals = [("VPI", "Bonus"), ("VPI", "Thompson"), ("Thompson + VPI", "Hybrid")]
    pairs = [ju.compare({label: found[label] for label in pair}, folds=0).models for pair in rivals]
    output.table("pairs", pd.concat(pairs))
    confusion = ju.recover_models({label: found[label] for label in ("Hybrid", "Thompson + VPI")})
    output.table("confusion", confusion.reset_index())
    ju.save_figure(ju.plot_comparison(comparison), out / "models")
    ju.save_figure(ju.plot_estimate(found["Hybrid"]), out / "hybrid")
    ju.save_figure(ju.plot_model_recovery(confusion), out / "confusion")
    print(f"Data: Gershman (2018), experiment 2. Wrote results to {out}")


if __name__ == "__main__":
    run_script(main)
