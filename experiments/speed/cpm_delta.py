"""The delta rule in cpm-toolbox, through its own model and optimiser: `python cpm_delta.py log.csv`.

It imports nothing of ours, so that it can run in an environment of its own.
"""

import sys

import numpy as np
import pandas as pd

# From its own random starts it often ends where both parameters are 0, at a worse likelihood.
STARTS = [[0.1, 0.5], [0.3, 1.0], [0.5, 0.2], [0.7, 2.0], [0.9, 0.5]]


def main(path: str) -> None:
    from cpm.applications.reinforcement_learning import RLRW
    from cpm.optimisation import FminBound, minimise

    log = pd.read_csv(path)
    response = log["action"] - log["action"].min()
    data = pd.DataFrame({"ppt": log["subject"], "response": response, "observed": response})
    data = data.assign(arm_1=1, arm_2=2, reward_1=log["reward"], reward_2=log["reward"])
    model = RLRW(data[data["ppt"] == data["ppt"].iloc[0]], 2, parameters_settings=[[0.5, 0, 1], [1, 0, 5]])
    for parameters in (model.parameters, model.__init_parameters__):  # its values start at 0.5
        parameters.update(values=np.zeros(2))
    fit = FminBound(
        model,
        data.groupby("ppt"),
        initial_guess=STARTS,
        number_of_starts=len(STARTS),
        minimisation=minimise.LogLikelihood.bernoulli,
        ppt_identifier="ppt",
        approx_grad=True,
    )
    fit.optimise(display=False)
    print(f"Total NLL {fit.export()['fun'].sum():.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
