import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.kernel_lowering import MAX_REDUCED, copies_that_fit
from jaxrl_uncertainty.backend.kernels import as_kernel, as_loop_kernel

TABLE = np.arange(60, dtype=np.float32).reshape(5, 4, 3)
ROWS = np.array([3, 7, 0, 3])  # one is out of range, and one is repeated


def is_one_kernel(function, *arguments):
    return (
        "xla_cpu_small_call"
        in jax.jit(function).trace(*arguments).lower(lowering_platforms=("cpu",)).as_text()
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: x.at[i[:3]].set(-x[:3]),
        lambda x, i: x.at[:, i].add(x, mode="clip"),
        lambda x, i: x.at[i, 1:3, i % 3].add(x[:4, :2, 0]),
        lambda x, i: jax.vmap(lambda row, k: row.at[k].set(row[0] + 1), (1, 0))(x, i),
        lambda x, i: jax.grad(lambda x: (x[i] ** 2).sum())(x),
        lambda x, i: jax.random.uniform(jax.random.split(jax.random.fold_in(jax.random.key(0), i[0]))[1], 3),
        lambda x, i: jnp.resize(x, (65, 63)).sum(0) + jnp.resize(x, (63, 65)) @ jnp.resize(x, 65),
    ],
)
def test_a_kernel_computes_what_its_function_does(function):
    def fused(*arguments):
        return as_kernel(lambda: function(*arguments))

    assert MAX_REDUCED == 65 * 63 and is_one_kernel(fused, TABLE, ROWS)
    np.testing.assert_allclose(jax.jit(fused)(TABLE, ROWS), jax.jit(function)(TABLE, ROWS), rtol=1e-6)


@pytest.mark.parametrize("function", [jnp.sort, lambda x: jnp.resize(x, 10**5).max(), jnp.linalg.svdvals])
def test_what_no_kernel_can_hold_runs_as_usual(function):
    assert not copies_that_fit(jax.make_jaxpr(function)(TABLE))
    chex.assert_trees_all_equal(jax.jit(lambda x: as_kernel(lambda: function(x)))(TABLE), function(TABLE))


def test_tiles_keep_each_run_in_its_place_under_any_transformation():
    def run(rate, inputs):
        return jax.lax.scan(lambda total, x: (total * rate + x, total), 0.0, inputs)

    def fused(rate, inputs):
        return as_loop_kernel(lambda: run(rate, inputs))

    def many(function):
        with_gradient = jax.value_and_grad(function, has_aux=True)
        return jax.jit(jax.vmap(jax.vmap(with_gradient, (None, 1)), (0, None)))

    rates, inputs = jnp.array([0.5, 0.9]), np.random.default_rng(0).uniform(size=(6, 301))
    chex.assert_trees_all_close(many(fused)(rates, inputs), many(run)(rates, inputs), rtol=1e-5)


def test_transitions_that_nobody_reads_are_not_stored():
    env = ju.make_env("chain")
    final_state = jax.vmap(lambda seed: ju.rollout(ju.make_agent("q", env), env, seed, 10**6)[0])
    assert jax.jit(final_state).lower(np.arange(2)).compile().memory_analysis().temp_size_in_bytes < 10**6


@pytest.mark.parametrize("name", ["bcql", "bql", "catql", "qql", "eql", "q", "double-q", "soft-q", "uql"])
def test_a_tabular_agents_runs_are_kernels(name):
    env = ju.make_env("chain")
    agent = ju.make_agent(name, env)
    assert is_one_kernel(jax.vmap(lambda seed: ju.rollout(agent, env, seed, 10)), np.arange(128))
