"""The default networks."""

from collections.abc import Callable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ...backend.batching import read
from ...backend.keys import fold_in, subkeys, uniform
from ...core import AnySpaces, Observation, VectorSpaces

# (spaces, number of outputs, key) -> an Equinox module from one observation to that many numbers
MakeNetwork = Callable[[AnySpaces, int, PRNGKeyArray], Callable[[Observation], Array]]


class Perceptron(eqx.Module):
    """Makes ReLU networks with these hidden widths. A state's index counts as a one-hot vector."""

    hidden: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, spaces: AnySpaces, outputs: int, key: PRNGKeyArray) -> "Layers":
        is_vector = isinstance(spaces, VectorSpaces)
        widths = [int(np.prod(spaces[0])), *self.hidden]  # the observation's shape, or the number of states
        weights, biases = [], []
        for index, (width, next_width) in enumerate(zip(widths, [*self.hidden, outputs], strict=True)):
            weight_key, bias_key = subkeys(fold_in(key, index), 2)
            bound = (width if index or is_vector else 1) ** -0.5  # one input of a one-hot vector is active
            weights.append(bound * _uniform(weight_key, width, next_width))
            biases.append(width**-0.5 * _uniform(bias_key, next_width))
        return Layers(weights, biases, is_vector)


class Layers(eqx.Module):
    weights: Sequence[Float[Array, "input output"]]
    biases: Sequence[Float[Array, " output"]]
    is_vector: bool = eqx.field(static=True)

    def __call__(self, observation: Observation, activate: Callable = jax.nn.relu) -> Float[Array, " output"]:
        first = self.weights[0]
        x = (observation.ravel() @ first if self.is_vector else read(first, observation)) + self.biases[0]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            x = activate(x) @ weight + bias
        return x


class Codebook(eqx.Module):
    """Makes networks for numbered states, with one tanh layer that starts near 0 and no biases.

    A state's outputs are near 0 until it is trained on, so an untried action keeps just its prior.
    """

    width: int = eqx.field(static=True)

    def __call__(self, spaces: AnySpaces, outputs: int, key: PRNGKeyArray) -> "Codes":
        code_key, readout_key = subkeys(key, 2)
        codes = 0.05 * _uniform(code_key, spaces.num_states, self.width)
        return Codes(codes, 4 * _uniform(readout_key, self.width, outputs))


class Codes(eqx.Module):
    codes: Float[Array, "state hidden"]
    readout: Float[Array, "hidden output"]

    def __call__(self, observation: Observation) -> Float[Array, " output"]:
        # Adam's steps have one size, so a large readout, scaled down here, is slow to carry over what
        # was learnt in one state to the untried actions of others.
        return jnp.tanh(read(self.codes, observation)) @ self.readout * (4 * len(self.readout)) ** -0.5


def _uniform(key: PRNGKeyArray, *shape: int) -> Float[Array, "*shape"]:
    return 2 * uniform(key, shape).astype(float) - 1
