"""Random choices that cost one draw, and their probabilities."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..backend.batching import fold, leading_index, materialise, read, runs_last
from ..backend.keys import bits, scramble, uniform
from .arguments import as_floats


def random_argmax(key: PRNGKeyArray, scores: Float[Array, " action"]) -> Int[Array, ""]:
    """The index of the highest score, with ties broken uniformly at random.

    Args:
        key: A random key.
        scores: One for each action. Minus infinity rules an action out.

    Returns:
        The index.

    >>> import jax
    >>> int(random_argmax(jax.random.key(0), jnp.array([1.0, 3.0, 2.0])))
    1
    """
    (scores,) = as_floats(scores)
    chex.assert_rank(scores, 1)
    return materialise(_argmax_by_priority(jax.lax.stop_gradient(scores), bits(key)))


def argmax_probs(scores: Float[Array, " action"]) -> Float[Array, " action"]:
    """The chance that `random_argmax` gives each index."""
    scores = materialise(scores)
    is_best = (scores == scores.max()).astype(scores.dtype)
    return is_best / is_best.sum()


@runs_last
def _argmax_by_priority(
    scores: Float[Array, "action *runs"], draw: Int[Array, "*runs"]
) -> Int[Array, "*runs"]:
    # Each action's priority is a hash of the draw, with the action's index in its low bits.
    action = leading_index(scores).astype(jnp.uint32)
    index_mask = jnp.uint32(2 ** (len(scores) - 1).bit_length() - 1)
    priority = scramble(draw, action) & ~index_mask | action

    def better(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        a_wins = (a[0] > b[0]) | ((a[0] == b[0]) & (a[1] > b[1]))
        return jnp.where(a_wins, a[0], b[0]), jnp.where(a_wins, a[1], b[1])

    _, winner = fold(better, (scores, priority), (jnp.array(-jnp.inf, scores.dtype), jnp.uint32(0)))
    return (winner & index_mask).astype(jnp.int32)


def draw_index(
    key: PRNGKeyArray, cumulative: Float[ArrayLike, "*row choice"], *row: Int[ArrayLike, ""]
) -> Int[Array, ""]:
    """Draw from the distribution whose cumulative probabilities are `cumulative[row]`.

    A binary search in place, so the cost grows with the logarithm of the number of choices.
    """
    last = jnp.shape(cumulative)[-1] - 1
    draw, index = uniform(key), jnp.int32(0)
    for power in reversed(range(last.bit_length())):
        further = index + 2**power
        index = jnp.where(read(cumulative, *row, jnp.minimum(further - 1, last)) <= draw, further, index)
    return jnp.minimum(index, last)
