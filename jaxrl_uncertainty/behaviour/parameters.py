"""The parameters that can be estimated, each with its bounds."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr, ndtri

from ..core import InputError
from ..exploration.choice import WEIGHTS
from .models import Model

INFINITE = (-math.inf, math.inf)
EDGE = 1e-9  # how far inside a bound the latent scale ends


class Parameter(NamedTuple):
    """Both ranges are in units of R ** power, where R is the typical size of the log's rewards."""

    bounds: tuple[float, float]
    usual: tuple[float, float]  # where searches start
    power: int = 0


SHARE, WEIGHT = Parameter((0, 1), (0, 1)), Parameter(INFINITE, (-2, 6), power=-1)
VALUE, VARIANCE = Parameter((-10, 10), (-1, 1), power=1), Parameter((1e-6, 100), (0.01, 1), power=2)
PARAMETERS = {
    "learning_rate": SHARE,
    "loss_learning_rate": SHARE,
    "forgetting": Parameter((0, 1), (0, 0.5)),
    "decay": SHARE,
    "discount": Parameter((0, 0.99), (0, 0.99)),
    "initial_value": VALUE,
    "prior_mean": VALUE,
    "prior_variance": VARIANCE,
    "noise_variance": VARIANCE,
    "drift_variance": Parameter((0, 100), (0, 0.1), power=2),
    "prior_strength": Parameter((1, 100), (1, 5)),
    "prior_shape": Parameter((1.51, 100), (1.51, 5)),
    "inverse_temperature": Parameter((0, 200), (0, 10), power=-1),
    "thompson_weight": Parameter(INFINITE, (0, 2)),
    "bonus_weight": WEIGHT,
    "vpi_weight": WEIGHT,
    "stickiness": Parameter(INFINITE, (-1, 2)),
    "lapse": Parameter((0, 1), (0, 0.3)),
}
RATES = ("learning_rate",)  # estimated unless they are set, as the choice rule's weights are


@dataclasses.dataclass(frozen=True)
class FreeParameters:
    names: tuple[str, ...]
    low: Float[np.ndarray, " parameter"]
    high: Float[np.ndarray, " parameter"]
    usual_low: Float[np.ndarray, " parameter"]
    unit: Float[np.ndarray, " parameter"]  # the width of the usual range

    def starts(self, count: int) -> Float[np.ndarray, "start parameter"]:
        """The middle of the usual ranges, and then Roberts's (2018) evenly spread sequence within them."""
        size, ratio = len(self.names), 2.0
        for _ in range(30):  # the root of x^(size + 1) = x + 1
            ratio = (1 + ratio) ** (1 / (size + 1))
        shares = (0.5 + np.arange(count)[:, None] / ratio ** np.arange(1, size + 1)) % 1
        return self.usual_low + self.unit * (0.01 + 0.98 * shares)

    def from_latent(self, z: Float[np.ndarray, "*n parameter"]) -> tuple[np.ndarray, np.ndarray]:
        """Values and their slopes: a probit between two bounds, and an exponential from one."""
        kinds, span, grown = self._kinds(), self.high - self.low, self.unit * np.exp(np.minimum(z, 100))
        with np.errstate(invalid="ignore"):  # in the kinds that do not apply
            value = np.select(
                kinds, [self.low + span * ndtr(z), self.low + grown, self.high - grown], self.unit * z
            )
            density = span * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        return value, np.select(kinds, [density, grown, -grown], self.unit)

    def to_latent(self, value: Float[np.ndarray, "*n parameter"]) -> Float[np.ndarray, "*n parameter"]:
        with np.errstate(invalid="ignore"):
            share = np.clip((value - self.low) / (self.high - self.low), EDGE, 1 - EDGE)
        gaps = (np.log(np.maximum(gap / self.unit, EDGE)) for gap in (value - self.low, self.high - value))
        return np.select(self._kinds(), [ndtri(share), *gaps], value / self.unit)

    def interval(self, z: np.ndarray, margin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ends = self.from_latent(z - margin)[0], self.from_latent(z + margin)[0]
        return np.minimum(*ends), np.maximum(*ends)

    def _kinds(self) -> list[np.ndarray]:
        return [np.isfinite(self.low) & np.isfinite(self.high), np.isfinite(self.low), np.isfinite(self.high)]


def named_free(free: str | Iterable[str], bounds: Mapping[str, Any] | None) -> list[str]:
    if not isinstance(bounds, Mapping | None):
        raise InputError("bounds must map parameters to pairs, as in {'inverse_temperature': (0, 5)}")
    return list(dict.fromkeys([*([free] if isinstance(free, str) else free), *(bounds or {})]))


def free_parameters(model: Model, named: list[str], bounds: Mapping[str, Any], size: float) -> FreeParameters:
    """Those that are `named`, and the rates and weights that are not set. `size` is that of the rewards."""
    if both := [name for name in named if name in model.settings]:
        raise InputError(f"{both[0]} is both set and to be estimated; choose one")
    usually = [
        name for name in model.defaults if name in RATES or (name in WEIGHTS.values() and not model.is_ours)
    ]
    recipes = [name for name in [*usually, *named] if name not in model.weights]
    names = tuple(name for name in dict.fromkeys([*recipes, *model.weights]) if name not in model.settings)
    rows = []
    for name in names:
        known = PARAMETERS.get(name)
        if name not in bounds and known is None:
            raise InputError(f"{name} has no default bounds; give them as bounds={{{name!r}: (low, high)}}")
        known = known or Parameter(INFINITE, INFINITE)
        # A probit is a regression, whose weights may have either sign.
        is_regressor = name == "inverse_temperature" and model.weights and model.rule[0] == "probit"
        default = np.multiply(INFINITE if is_regressor else known.bounds, size**known.power)
        low, high = _check_bounds(name, bounds[name]) if name in bounds else default
        first, last = np.clip(np.multiply(known.usual, size**known.power), low, high)
        if not 0 < last - first < math.inf:
            first = low if np.isfinite(low) else min(high, 1) - 2
            last = high if np.isfinite(high) else first + max(abs(first), 2)
        rows.append((low, high, first, last - first))
    return FreeParameters(names, *np.array(rows, float).reshape(-1, 4).T)


def _check_bounds(name: str, bounds: Any) -> tuple[float, float]:
    try:
        low, high = (
            default if end is None else float(end) for end, default in zip(bounds, INFINITE, strict=True)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"the bounds of {name} must be a pair (low, high), not {bounds!r}") from error
    if not low < high:
        raise InputError(f"the bounds of {name} are empty; to fix it, give {name}={low:g}")
    return low, high
