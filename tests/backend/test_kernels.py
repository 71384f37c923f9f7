import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.kernels import CAN_MARK, as_kernel, as_loop_kernel

TABLE = np.arange(60, dtype=np.float32).reshape(20, 3)


def is_marked(function, *arguments):
    return "xla_cpu_small_call" in jax.jit(function).lower(*arguments).as_text()


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.at[np.array([3, 70, 3])].add(x[:3]),
        lambda x: jnp.sort(-x, 0),
        lambda x: x / jnp.linalg.svdvals(x)[0],
        lambda x: x + jnp.resize(x, (1000, 100)).mean(0)[0],
        lambda x: jax.pure_callback(np.sin, x, x),
    ],
)
@pytest.mark.parametrize("reverse", [False, True])
def test_a_kernel_computes_what_its_loop_does_even_if_xla_cannot_join_it(change, reverse):
    def loop(table):
        return jax.lax.scan(lambda x, row: (change(x) + row, x.sum()), table, table[:3], reverse=reverse)

    def fused(table):
        return as_kernel(lambda: loop(table))

    assert is_marked(fused, TABLE) == (CAN_MARK and jax.default_backend() == "cpu")
    chex.assert_trees_all_close(jax.jit(fused)(TABLE), jax.jit(loop)(TABLE), rtol=1e-4)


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


def test_runs_that_a_user_shards_stay_sharded():
    env, by_run = ju.make_env("chain"), NamedSharding(Mesh(jax.devices("cpu"), "run"), PartitionSpec("run"))
    runs = jax.jit(jax.vmap(lambda seed: ju.rollout(ju.make_agent("q", env), env, seed, 10)[1].action))
    actions = runs(jax.device_put(np.arange(8), by_run))
    assert actions.sharding.is_equivalent_to(by_run, 2)
    np.testing.assert_array_equal(actions, runs(np.arange(8)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bcql", "bql", "catql", "qql", "eql", "q", "double-q", "soft-q", "uql"])
def test_no_step_copies_a_table(name):
    states = 1009
    env = ju.sample_env(ju.make_env("random-mdp", num_states=states, num_actions=2), 0)
    agent = ju.make_agent(name, env)

    def run_and_replay(seed):
        state, transitions = ju.rollout(agent, env, seed, 10)
        return state, ju.replay(agent, transitions)

    program = jax.jit(run_and_replay).lower(0).compile().as_text()
    computations = dict(re.findall(r"^(%\S+) .*\{\n((?: .*\n)*)\}", program, re.MULTILINE))
    in_loops = re.findall(r'body=(%[\w.-]+).*"known_trip_count":\{"n":"10"', program)
    assert len(in_loops) == 2
    for computation in in_loops:  # which grows as it goes
        in_loops += re.findall(r"(?:to_apply|body)=(%[\w.-]+)", computations[computation])
        assert not re.findall(rf"\[(?:{states}|{2 * states})\b\S* copy\(", computations[computation])
