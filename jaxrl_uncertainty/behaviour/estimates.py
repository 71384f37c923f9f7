"""Estimate each subject's parameters from its choices."""

import dataclasses
import functools
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from ..core import InputError
from ..core.errors import check_count, check_flag, check_numbers
from .columns import listed
from .inference import Advance, empirical_bayes, maximum_likelihood
from .likelihood import Likelihood, Rows, Subject, Theta, for_tiles, log_likelihood
from .logs import Source
from .models import Recipe
from .progress import progress_bar
from .simulation import Simulated, simulate_like
from .trials import Observer, Trials

MAX_STARTS = 1000


@dataclasses.dataclass(frozen=True)
class Estimate:
    """What `estimate` finds.

    Attributes:
        subjects: A row for each subject: the parameters, `nll`, `bic`, `trials`, `missed`, `converged` and
            `on_bound`; then `NAME_se`, which is infinite if the choices do not determine the parameter, and
            the 95% interval from `NAME_low` to `NAME_high`.
        group: A row for each parameter: its `mean`, `se` and 95% interval, and the `sd` between subjects.
        hierarchical: Whether a group prior was fitted too.
        starts: How many searches each subject had.
        likelihood: The function that was maximised.
    """

    subjects: pd.DataFrame
    group: pd.DataFrame
    hierarchical: bool
    starts: int
    likelihood: Likelihood = dataclasses.field(repr=False)

    def __repr__(self) -> str:
        table, method = self.subjects, "empirical Bayes" if self.hierarchical else "maximum likelihood"
        return (
            f"{self.likelihood.subject.model.label}, by {method}. "
            f"Total NLL {table['nll'].sum():.4f}, BIC {table['bic'].sum():.2f}.\n"
            + self.group.to_string(index=False, na_rep="-", float_format="{:.4g}".format)
        )

    @property
    def parameters(self) -> list[str]:
        """The names of those that were estimated."""
        return list(self.likelihood.free.names)

    @property
    def problems(self) -> list[str]:
        """A line for each kind of fit that should not be trusted, with its subjects."""
        table, names = self.subjects, pd.Index(self.likelihood.subjects)
        kinds = {"the search did not converge": ~table["converged"]}
        for name, (low, high) in self.likelihood.parameters.items():
            kinds[f"{name} is on its lower bound of {low:g}"] = table[name] <= low
            kinds[f"{name} is on its upper bound of {high:g}"] = table[name] >= high
            kinds[f"the choices do not determine {name}"] = np.isinf(table[f"{name}_se"])
        lines = []
        for kind, bad in kinds.items():
            if bad.any():
                whom = f" for {bad.sum():,} of {len(bad):,} subjects: {listed(names[bad].tolist(), 8)}"
                lines.append(kind + whom if "subject" in table else kind)
        return lines

    @functools.cached_property
    def trials(self) -> pd.DataFrame:
        """The trials as `fit` gives them, at each subject's own parameters."""
        likelihood, theta = self.likelihood, self._theta(None)
        with jax.enable_x64():
            trials = Trials(likelihood.log)
            for _, runs, seen in likelihood.map(_observe, np.arange(len(theta)), theta, trials.observer):
                trials.add(*likelihood.real_rows(runs, seen))
        if "discount" in self.parameters:
            return trials.table(self.subjects["discount"].to_numpy()[likelihood.log.subject])
        return trials.table(likelihood.subject.envs[0].spec.discount)

    def simulate(
        self, seed: int = 0, parameters: Mapping[str, Any] | pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """A log in the same layout, in which each subject's model makes the choices.

        An action's outcome is drawn from the nearest trials on which the subject really took it in that
        block, up to four on each side, or else from anyone's. Missed trials stay missed.

        Args:
            seed: For the choices and the outcomes.
            parameters: Values in place of the estimates: for each name, one number or one for each subject.
        """
        return self.simulated(seed, parameters).table()

    def recover(
        self,
        seed: int = 0,
        parameters: Mapping[str, Any] | pd.DataFrame | None = None,
        progress: bool = False,
    ) -> pd.DataFrame:
        """Simulate the subjects as `simulate` does, and estimate their parameters again.

        Returns:
            The new estimates beside the values that were simulated, as `against` gives them.
        """
        with progress_bar("Recovering", progress) as advance:
            again = self.refit(advance, log=self.simulated(seed, parameters).log)
        return again.against(dict(zip(self.parameters, self._theta(parameters).T, strict=True)))

    def against(self, true: Mapping[str, Any] | pd.DataFrame) -> pd.DataFrame:
        """Set the estimates beside known values, such as those that were given to `simulate`.

        Args:
            true: For each estimated parameter, one number or one for each subject.

        Returns:
            A row for each subject and parameter: `true`, `estimate`, the 95% interval from `low` to `high`,
            and whether it `covers` the truth.
        """
        names, subjects = self.parameters, self.subjects
        table = subjects.filter(["subject"]).loc[subjects.index.repeat(len(names))].reset_index(drop=True)
        table["parameter"], table["true"] = names * len(subjects), self._stack(true).ravel()
        for column, suffix in {"estimate": "", "low": "_low", "high": "_high"}.items():
            table[column] = subjects[[name + suffix for name in names]].to_numpy().ravel()
        return table.assign(covers=table["true"].between(table["low"], table["high"]))

    def simulated(self, seed: int, parameters: Any = None) -> Simulated:
        """What `simulate` lays out as a table."""
        return simulate_like(self.likelihood, self._theta(parameters), seed)

    def refit(self, advance: Advance, **changes: Any) -> "Estimate":
        """The same estimation, with other choices or with only some of them counted."""
        likelihood = dataclasses.replace(self.likelihood, **changes)
        return _infer(likelihood, self.hierarchical, self.starts, advance)

    def _theta(self, parameters: Any) -> Theta:
        """The estimates, with any that are given in their place."""
        given = parameters.filter(self.parameters) if isinstance(parameters, pd.DataFrame) else parameters
        theta = self._stack(dict(self.subjects[self.parameters]) | dict({} if given is None else given))
        for name, column in zip(self.parameters, theta.T, strict=True):
            check_numbers(name, column, *self.likelihood.parameters[name])
        return theta

    def _stack(self, values: Mapping[str, Any] | pd.DataFrame) -> Theta:
        values = values.filter(self.parameters) if isinstance(values, pd.DataFrame) else values
        with jax.enable_x64():
            return np.asarray(self.likelihood.stack({name: np.asarray(x) for name, x in values.items()}))


def estimate(
    log: Source,
    agent: Recipe = "delta",
    *,
    columns: Mapping[str, Any] | None = None,
    free: str | Iterable[str] = (),
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    hierarchical: bool = False,
    starts: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> Estimate:
    """Find the parameters that best explain each subject's choices. Warnings list the fits not to trust.

    It searches by damped Fisher scoring, in 64 bits. Standard errors come from the observed information, or
    on a bound from the expected. Intervals are symmetric on a latent scale: probit between two bounds, and
    logarithmic from one.

    Args:
        log, agent, columns: As for `fit`.
        free: Parameters to estimate, beside `learning_rate` and the weights of the choice rule.
        bounds: The range of a parameter, which frees it too. None is no bound. `log_likelihood` has the
            defaults.
        hierarchical: Shrink three or more subjects towards one Gaussian prior on the latent scale, fitted by
            expectation maximisation with Laplace's approximation. Estimates are then posterior modes, and
            the group's mean is the prior's. Otherwise each subject has its own maximum likelihood.
        starts: How many searches each subject gets. By default 2, and 2 more for each parameter.
        progress: Show a progress bar.
        settings: Parameters to fix; `exploration`, which names the choice rule; and `missed`, `decimal`,
            `discount`, `reward_range` and `seed`, as for `log_likelihood`.

    Returns:
        Tables of the subjects and of the group, which can simulate the subjects again.

    >>> import jaxrl_uncertainty as ju
    >>> import pandas as pd
    >>> log = pd.DataFrame({"action": list("aaabbabbbb"), "reward": [1, 0, 1, 0, 1, 0, 1, 1, 0, 1]})
    >>> found = ju.estimate(log, "delta", learning_rate=0.5)
    >>> found.subjects[["inverse_temperature", "nll"]].round(1)
       inverse_temperature  nll
    0                  1.2  6.7
    """
    hierarchical = check_flag("hierarchical", hierarchical)
    likelihood = log_likelihood(log, agent, columns=columns, free=free, bounds=bounds, **settings)
    names, subjects = likelihood.free.names, likelihood.log.subjects
    starts = 2 + 2 * len(names) if starts is None else check_count("starts", starts, 1, MAX_STARTS)
    if hierarchical and (len(subjects) < 3 or not names):
        raise InputError("a hierarchical estimate needs at least 3 subjects, and a free parameter")
    with progress_bar(f"{len(subjects):,} subjects", progress) as advance:
        found = _infer(likelihood, hierarchical, starts, advance)
    for problem in found.problems:
        warnings.warn(f"{likelihood.subject.model.label}: {problem}", stacklevel=2)
    return found


def _infer(likelihood: Likelihood, hierarchical: bool, starts: int, advance: Advance) -> Estimate:
    with jax.enable_x64():  # a likelihood's last digits decide when a search has ended
        found = (empirical_bayes if hierarchical else maximum_likelihood)(likelihood, starts, advance)
    names, subjects = likelihood.free.names, likelihood.log.subjects
    on_bound = (found.theta <= likelihood.free.low) | (found.theta >= likelihood.free.high)
    table = subjects.filter(["subject"]).assign(
        **dict(zip(names, found.theta.T, strict=True)),
        nll=found.nll,
        bic=2 * found.nll + len(names) * np.log(subjects["trials"]),
        trials=subjects["trials"],
        missed=subjects["missed"],
        converged=found.converged,
        on_bound=on_bound.any(1),
        **{
            f"{name}_{part}": getattr(found, part)[:, at]
            for at, name in enumerate(names)
            for part in ("se", "low", "high")
        },
    )
    return Estimate(table, pd.DataFrame({"parameter": names} | found.group), hierarchical, starts, likelihood)


@for_tiles
def _observe(subject: Subject, theta: jax.Array, rows: Rows, observer: Observer) -> Any:
    return subject.replay(theta, rows, observer)
