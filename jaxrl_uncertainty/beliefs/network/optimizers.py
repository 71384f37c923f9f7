"""Optax optimisers whose learning rate stays a traced number, so that a sweep over it compiles once."""

import functools
import inspect
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float

from ...core import InputError
from ...core.errors import check_name


def make_optimizer(optimizer: Any, learning_rate: Float[ArrayLike, ""]) -> Any:
    """From a name in optax, or a function of the learning rate. A finished optimiser is used as it is."""
    if hasattr(optimizer, "update"):
        return optimizer
    return (_named()[optimizer] if isinstance(optimizer, str) else optimizer)(learning_rate)


def check_optimizer(optimizer: Any) -> Any:
    if isinstance(optimizer, str):
        check_name("optimizer", optimizer, _named())

    def take_step(weights: Any, learning_rate: Any) -> Any:
        made = make_optimizer(optimizer, learning_rate)
        return made.update(weights, made.init(weights), weights)

    try:
        jax.eval_shape(take_step, jnp.zeros((2, 2)), 1.0)
    except (TypeError, AttributeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"optimizer must be an optax one that needs only gradients: {cause}") from error
    return optimizer


def _named() -> dict[str, Any]:
    import optax  # slow to import, and tabular agents do without

    functions = inspect.getmembers(optax, inspect.isfunction)
    theirs = {
        name: f for name, f in functions if list(inspect.signature(f).parameters)[:1] == ["learning_rate"]
    }
    adam = functools.partial(optax.adam, eps_root=1e-24)  # so that a weight with no gradient has a derivative
    # Ensembles that 0.3.0 saved name the second.
    return theirs | {"adam": adam, "light-adam": functools.partial(adam, b1=0.5)}
