"""Fast code that JAX cannot differentiate, with the derivatives of a plain twin."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax


def differentiated_as[Result](
    plain: Callable[..., Result], fast: Callable[..., Result]
) -> Callable[..., Result]:
    """`fast`, with the derivatives of `plain`, which computes the same. Neither may close over a tracer."""

    def call(*arguments: Any) -> Result:
        arrays, static = eqx.partition(arguments, eqx.is_array)

        def of_arrays(function: Callable[..., Result]) -> Callable[[Any], Result]:
            return lambda arrays: function(*eqx.combine(arrays, static))

        function = jax.custom_jvp(of_arrays(fast))
        function.defjvp(lambda primals, tangents: jax.jvp(of_arrays(plain), primals, tangents))
        return function(arrays)

    return call


def with_cpu_shortcut[Result](
    plain: Callable[..., Result], shortcut: Callable[..., Result]
) -> Callable[..., Result]:
    """`plain` on an accelerator and for derivatives. Otherwise `shortcut`, which may loop and branch."""

    def by_platform(*arguments: Any) -> Result:
        return jax.lax.platform_dependent(cpu=lambda: shortcut(*arguments), default=lambda: plain(*arguments))

    return differentiated_as(plain, by_platform)
