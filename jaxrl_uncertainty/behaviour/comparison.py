"""Which of several models explains the same choices best."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import digamma, entr, expit, gammainc, gammaincinv, gammaln, logsumexp, softmax

from ..core import InputError
from ..core.errors import check_count
from .estimates import Estimate
from .inference import Advance
from .logs import rank_within
from .progress import progress_bar

MAX_STEPS, TOLERANCE = 10_000, 1e-10
QUANTILES = (np.arange(20_000) + 0.5) / 20_000  # of the quadrature for exceedance probabilities


@dataclasses.dataclass(frozen=True)
class Comparison:
    """What `compare` finds.

    Attributes:
        models: A row for each model. `nll`, `bic` and `held_out_nll` are summed over subjects, and lower is
            better. `count` and `frequency` are the random-effects Dirichlet's parameter and the expected
            share of subjects. `exceedance` is the chance that the model is the most common, and
            `protected_exceedance` also allows that all may be equally common.
        subjects: A row for each model and subject.
    """

    models: pd.DataFrame
    subjects: pd.DataFrame

    def __repr__(self) -> str:
        return self.models.to_string(index=False, float_format=lambda x: f"{x:.3f}")


def compare(models: Mapping[str, Estimate], *, folds: int = 4, progress: bool = False) -> Comparison:
    """Compare models by BIC, by held-out likelihood, and by random-effects model selection on -BIC / 2.

    Args:
        models: Labelled results of `estimate`, all on the same log.
        folds: Each subject's trials are cut into this many stretches. The choices in each are predicted
            from parameters estimated on the others. The agent still learns from every trial, and predictions
            are mixed with chance by the weight of one trial. 0 leaves that out, and refits nothing.
        progress: Show a progress bar.

    Returns:
        A table of the models, and one of each subject under each.

    >>> import jaxrl_uncertainty as ju
    >>> import pandas as pd
    >>> log = pd.DataFrame({"action": list("aaabbabbbb"), "reward": [1, 0, 1, 0, 1, 0, 1, 1, 0, 1]})
    >>> models = {f"rate {x}": ju.estimate(log, "delta", learning_rate=x) for x in (0.1, 0.5)}
    >>> ju.compare(models, folds=0).models[["model", "bic"]].round(1)
          model   bic
    0  rate 0.1  16.1
    1  rate 0.5  15.6
    """
    _check_models(models)
    if check_count("folds", folds, 0, 1000) == 1:
        raise InputError("folds must be at least 2, or 0 for no held-out likelihood")
    tables = []
    with progress_bar("Comparing", progress and folds > 0, len(models) * folds) as advance:
        for label, found in models.items():
            table = found.subjects.filter(["subject", "nll", "bic"])
            table.insert(0, "model", label)
            tables.append(table.assign(held_out_nll=_held_out(found, folds, advance)) if folds else table)
    counts, posterior, omnibus_risk = random_effects(-np.stack([table["bic"] for table in tables], 1) / 2)
    totals = pd.DataFrame(
        [table.filter(["nll", "bic", "held_out_nll"]).sum(skipna=False) for table in tables]
    )
    totals.insert(0, "model", list(models))
    totals.insert(1, "parameters", [len(found.parameters) for found in models.values()])
    exceeds = exceedance(counts)
    totals = totals.assign(
        count=counts,
        frequency=counts / counts.sum(),
        exceedance=exceeds,
        protected_exceedance=(1 - omnibus_risk) * exceeds + omnibus_risk / len(counts),
    )
    return Comparison(totals, pd.concat(tables, ignore_index=True).assign(probability=posterior.T.ravel()))


def recover_models(models: Mapping[str, Estimate], seed: int = 0, progress: bool = False) -> pd.DataFrame:
    """Simulate every subject from each model, and see which model BIC then prefers.

    Args:
        models: Labelled results of `estimate`, all on the same log.
        seed: For the simulations.
        progress: Show a progress bar.

    Returns:
        The share of subjects, with a row for each `simulated` model and a column for each `best` one.

    >>> import jaxrl_uncertainty as ju
    >>> import pandas as pd
    >>> log = pd.DataFrame({"action": list("aaabbabbbb"), "reward": [1, 0, 1, 0, 1, 0, 1, 1, 0, 1]})
    >>> models = {f"rate {x}": ju.estimate(log, "delta", learning_rate=x) for x in (0.1, 0.5)}
    >>> ju.recover_models(models).shape
    (2, 2)
    """
    _check_models(models)
    shares = []
    with progress_bar("Recovering models", progress, len(models) ** 2) as advance:
        for truth in models.values():
            log = truth.simulated(seed).log
            scores = np.array([one.refit(advance, log=log).subjects["bic"] for one in models.values()])
            best = np.isclose(scores, scores.min(0), rtol=0, atol=1e-6)
            shares.append((best / best.sum(0)).mean(1))
    return pd.DataFrame(shares, pd.Index(list(models), name="simulated"), pd.Index(list(models), name="best"))


def random_effects(
    log_evidence: Float[np.ndarray, "subject model"],
) -> tuple[Float[np.ndarray, " model"], Float[np.ndarray, "subject model"], float]:
    """Variational Bayes for how common each model is, from a flat Dirichlet prior (Stephan et al. 2009).

    Returns:
        The Dirichlet's counts, each subject's chance of following each model, and the chance that all the
        models are equally common (Rigoux et al. 2014).
    """
    size = log_evidence.shape[1]
    counts = np.ones(size)
    for _ in range(MAX_STEPS):
        posterior = softmax(log_evidence + digamma(counts), 1)
        counts, before = 1 + posterior.sum(0), counts
        if np.abs(counts - before).max() < TOLERANCE:
            break
    # At the fixed point, the terms in the expected log frequencies cancel.
    free_energy = (posterior * log_evidence + entr(posterior)).sum()
    free_energy += gammaln(counts).sum() - gammaln(counts.sum()) + gammaln(size)
    equal = (logsumexp(log_evidence, 1) - np.log(size)).sum()
    return counts, posterior, float(expit(equal - free_energy))


def exceedance(counts: Float[np.ndarray, " model"]) -> Float[np.ndarray, " model"]:
    """The chance that each share of a Dirichlet is the largest, as that of each independent gamma variate."""
    chances = [
        gammainc(np.delete(counts, model)[:, None], gammaincinv(count, QUANTILES)).prod(0).mean()
        for model, count in enumerate(counts)
    ]
    return np.array(chances) / sum(chances)


def _held_out(found: Estimate, folds: int, advance: Advance) -> Float[np.ndarray, " subject"]:
    """Each prediction is mixed with chance, as one more training trial would be.

    Otherwise one subject whose training choices are perfectly predictable gets boundless weights, and its
    first surprise outweighs every other trial in the log.
    """
    log = found.likelihood.log
    trials = log.subjects["trials"].to_numpy()[log.subject]
    fold, probs = rank_within(log.subject) * folds // trials, np.empty(len(trials))
    for number in range(folds):
        held = fold == number
        theta = found.refit(advance, counts=~held).subjects[found.parameters].to_numpy(float)
        with jax.enable_x64():
            probs[held] = np.exp(found.likelihood.log_probs(theta)[held, log.slot[held]])
    options = ((log.menu >= 0)[log.state] if log.available is None else log.available).sum(1)
    training = trials * (1 - 1 / folds)
    return -np.bincount(log.subject, np.log((training * probs + 1 / options) / (training + 1)))


def _check_models(models: Any) -> None:
    if (
        not isinstance(models, Mapping)
        or len(models) < 2
        or not all(isinstance(x, Estimate) for x in models.values())
    ):
        raise InputError("models must map two or more labels to results of estimate")
    (first, log), *others = ((label, found.likelihood.log) for label, found in models.items())
    for label, other in others:
        if not all(np.array_equal(getattr(log, x), getattr(other, x)) for x in ("subject", "action")):
            raise InputError(
                f"{first!r} and {label!r} were estimated on different choices, so cannot be compared"
            )
