import chex
import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents.presets import find_preset
from jaxrl_uncertainty.cli.building import build_agents

LOOP = ju.make_env("modified-loop")


@pytest.mark.parametrize(("agent", "name"), [("q", "noisy-grid"), ("bcql", "modified-loop")])
def test_a_name_brings_no_presets(agent, name):
    named, plain = (ju.make_agent(agent, ju.grid_world("S.G", name=x)) for x in (name, "grid"))
    chex.assert_trees_all_equal(named, plain)
    assert find_preset(agent, ju.make_env(name))[1]


@pytest.mark.parametrize(("terminal_reset", "prior"), [(True, "meta"), (False, "pooled-meta")])
def test_a_sample_keeps_its_familys_presets(terminal_reset, prior):
    env = ju.make_env("modified-loop", mode_offset=3, terminal_reset=terminal_reset)
    sample = ju.sample_env(env, 7)
    expected = ju.make_agent("bql", env, prior=prior, support=(-3, 13), prior_variance=6.45, prior_shape=1.51)
    for task in (env, sample, ju.binary_actions(sample)):
        chex.assert_trees_all_close(ju.make_agent("bql", task), expected, rtol=1e-4)


def test_derived_environments_keep_presets():
    grid = ju.make_env("noisy-grid")
    for derived in (ju.binary_actions(grid), ju.with_features(grid)):
        assert find_preset("q", derived)[1] == find_preset("q", grid)[1]


def test_the_command_says_which_presets_apply(capsys):
    build_agents(["catql", "q"], ["learning_rate=0.5"], LOOP)
    line = "catql uses the preset of modified-loop: support=(-5.0, 15.0), prior=meta, num_atoms=10\n"
    assert capsys.readouterr().out == line


def test_presets_and_the_clipping_check_work_inside_jit():
    def build(rate):
        return ju.make_agent("catql", ju.make_env("modified-loop"), support=(-40, 50), learning_rate=rate)

    chex.assert_trees_all_close(jax.jit(build)(0.3), build(0.3), rtol=1e-5, atol=1e-7)


def test_a_traced_discount_or_support_skips_the_clipping_check():
    def build(discount, top):
        return ju.make_agent("catql", LOOP, discount=discount, support=(-40, top), prior="uniform")

    for traced in (jax.jit(lambda x: build(x, 50.0))(0.9), jax.jit(lambda x: build(0.9, x))(50.0)):
        chex.assert_trees_all_close(traced, build(0.9, 50.0), rtol=1e-5, atol=1e-5)


def test_the_default_loop_is_the_papers_task():
    assert ju.solve(ju.sample_env(LOOP, np.arange(4000))).q_values[:, 0, 0].mean() < 5.2
    results = ju.sweep(ju.make_agent("bcql", LOOP), LOOP, 1000, 4000)
    assert results["optimal_episode_share"].mean() > 0.7
