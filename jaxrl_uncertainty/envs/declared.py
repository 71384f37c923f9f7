"""An environment that runs elsewhere."""

from typing import Any, NoReturn

import equinox as eqx

from ..core import Environment, InputError, Spaces, Spec


class DeclaredEnvironment(Environment):
    """A `Spec` and no dynamics: enough to build an agent whose `act` and `update` the caller drives."""

    spec: Spec = eqx.field(static=True)
    name: str = eqx.field(static=True, default="a declared environment")

    @property
    def spaces(self) -> Spaces:
        return self.spec.spaces

    def reset(self, key: Any) -> NoReturn:
        raise InputError(f"{self.name} has no dynamics, so it cannot be run")

    def step(self, key: Any, state: Any, action: Any) -> NoReturn:
        self.reset(key)
