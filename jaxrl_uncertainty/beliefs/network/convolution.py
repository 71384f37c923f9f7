"""Networks for observations that are images."""

import itertools
from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ...backend.keys import fold_in
from ...core import AnySpaces, InputError, VectorSpaces
from ...core.errors import check_count, check_flag
from ...core.shapes import blank_observation
from .perceptron import Layers, Perceptron

Image = Float[Array, "height width channel"]
BOARD_SIDE = 16  # a larger image is halved until it fits this
FRAME_CHANNELS = 4  # the most that a picture or a stack of frames usually has
# Normalised features are each of the order of 1, so one of Adam's steps would move an output by a large share
# of the range of returns.
OUTPUT_SCALE = 0.1


class Convolutional(eqx.Module):
    """Makes ReLU networks of unpadded convolutions and then dense layers, for `network=`.

    Observations have shape [height, width] or [height, width, channel]. The defaults suit 10 x 10 boards.

    Args:
        filters: For each convolution, its number of channels, its kernel's side and its stride.
        hidden: The dense layers' widths.
        normalise: Whether each hidden layer is standardised before its ReLU (Ba et al. 2016), a convolution's
            over the channels at each position. That keeps quickly moving targets stable.
        channels_first: Whether observations are [channel, height, width] instead. By default the shape
            decides, as for `network="conv"`.
    """

    filters: tuple[tuple[int, ...], ...] = eqx.field(static=True)
    hidden: tuple[int, ...] = eqx.field(static=True)
    normalise: bool = eqx.field(static=True, default=False)  # for a file that was saved without it
    channels_first: bool | None = eqx.field(static=True, default=False)

    def __init__(
        self,
        filters: Sequence[Sequence[int]] = ((16, 3, 1),),
        hidden: Sequence[int] = (128,),
        normalise: bool = True,
        channels_first: bool | None = None,
    ) -> None:
        if not all(isinstance(layer, Sequence) and len(layer) == 3 for layer in filters):
            raise InputError(f"filters must hold (channels, side, stride) for each layer, not {filters!r}")
        self.filters = tuple(tuple(check_count("each number in filters", n) for n in x) for x in filters)
        self.hidden = tuple(check_count("each width in hidden", width) for width in hidden)
        self.normalise = check_flag("normalise", normalise)
        self.channels_first = None if channels_first is None else check_flag("channels_first", channels_first)

    def __call__(self, spaces: AnySpaces, outputs: int, key: PRNGKeyArray) -> "ConvolutionalLayers":
        if not isinstance(spaces, VectorSpaces) or len(spaces.observation_shape) not in (2, 3):
            raise InputError("convolutions need images, of shape [height, width] or [height, width, channel]")
        shape = spaces.observation_shape
        channels_first = has_channels_first(shape) if self.channels_first is None else self.channels_first
        image = jax.eval_shape(lambda: _channels_last(blank_observation(spaces), channels_first))
        height, width, depth = image.shape
        kernels = []
        for index, (channels, side, stride) in enumerate(self.filters):
            if side > min(height, width):
                raise InputError(f"a kernel of side {side} is larger than its {height} x {width} input")
            patch = VectorSpaces((side, side, depth), spaces.num_actions)
            kernels.append(Perceptron(())(patch, channels, fold_in(key, index + 1)))
            height, width, depth = (height - side) // stride + 1, (width - side) // stride + 1, channels
        features = VectorSpaces((height, width, depth), spaces.num_actions)
        dense = Perceptron(self.hidden)(features, outputs, fold_in(key, 0))
        return ConvolutionalLayers(kernels, dense, self.filters, self.normalise, channels_first)


def default_convolutional(spaces: AnySpaces) -> Convolutional:
    """The default layers, after as many of stride 2 as bring the image down to the size of a board."""
    side = shorter_side(getattr(spaces, "observation_shape", ()))
    halvings: list[tuple[int, ...]] = []
    while side > BOARD_SIDE:
        side, halvings = (side - 1) // 2, [*halvings, (16, 3, 2)]
    return Convolutional([*halvings, *Convolutional().filters])


def shorter_side(shape: tuple[int, ...]) -> int:
    """The lesser of an image's height and width."""
    return min(shape[1:] if has_channels_first(shape) else shape[:2], default=0)


def has_channels_first(shape: tuple[int, ...]) -> bool:
    """Whether the first of three axes is the shortest, and the others are those of a square or a picture."""
    if len(shape) != 3:
        return False
    channels, height, width = shape
    return channels < height == width or (channels <= FRAME_CHANNELS and min(height, width) > BOARD_SIDE)


class ConvolutionalLayers(eqx.Module):
    kernels: Sequence[Layers]  # each maps one patch to its channels
    dense: Layers
    filters: tuple[tuple[int, ...], ...] = eqx.field(static=True)
    normalise: bool = eqx.field(static=True)
    channels_first: bool = eqx.field(static=True)

    def __call__(self, observation: Float[Array, "*image"]) -> Float[Array, " output"]:
        image = _channels_last(observation, self.channels_first)
        activate = _normalised_relu if self.normalise else jax.nn.relu
        # Over an ensemble, `lax.conv` would be a grouped convolution. This is one matrix product.
        for kernel, (_, side, stride) in zip(self.kernels, self.filters, strict=True):
            image = activate(jax.vmap(jax.vmap(kernel))(_patches(image, side, stride)))
        return self.dense(image, activate) * (OUTPUT_SCALE if self.normalise else 1)


def _channels_last(observation: Float[Array, "*image"], channels_first: bool) -> Image:
    if observation.ndim == 2:
        return observation[..., None]
    return jnp.moveaxis(observation, 0, -1) if channels_first else observation


def _normalised_relu(x: Float[Array, "*position feature"]) -> Float[Array, "*position feature"]:
    return jax.nn.relu(jax.nn.standardize(x, algorithm="stable"))  # type: ignore[call-arg]  # its stub lags


def _patches(image: Image, side: int, stride: int) -> Image:
    """At each position of a kernel, all that it covers, along the channels."""
    rows, columns = image.shape[0] - side + 1, image.shape[1] - side + 1
    offsets = itertools.product(range(side), repeat=2)
    return jnp.concatenate([image[y : y + rows : stride, x : x + columns : stride] for y, x in offsets], -1)
