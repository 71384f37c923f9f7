import re

import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.compiler import CPU_OPTIONS
from jaxrl_uncertainty.backend.kernels import CAN_MARK
from jaxrl_uncertainty.sweeps import replays


def test_a_long_run_and_a_short_one_learn_as_replay_does():
    env = ju.make_env("chain")
    agent, lengths = ju.make_agent("bcql", env), np.array([replays.WINDOW_ROWS + 9, 50])
    rows = jax.device_get(ju.rollout(agent, env, 0, int(lengths[0]))[1])
    seen = np.full((2, lengths[0], 2), np.nan)

    def observe(learner, state, transition, _):
        return learner.action_values(state, transition.observation).mean

    def on_pause(pause):
        seen[pause.rows // len(rows.reward), pause.rows % len(rows.reward)] = pause.seen

    runs = replays.Runs(np.array([0, lengths[0]]), lengths, np.zeros(2, int))
    twice = jax.tree.map(lambda column: np.tile(column, 2), rows)
    replays.replay_runs(agent, twice, runs, on_pause, observe=observe)
    expected = ju.replay(agent, rows)[1].mean
    np.testing.assert_allclose(seen[0], expected, rtol=1e-3)
    np.testing.assert_allclose(seen[1, :50], expected[:50], rtol=1e-3)


@pytest.mark.parametrize(("runs", "actions"), [(1, 1), (1, 2), (2, 1)])
def test_no_step_copies_a_table(runs, actions):
    if runs == 1 and not CAN_MARK:
        pytest.skip("no run goes alone with this version of JAX")
    states = 1009
    env = ju.sample_env(ju.make_env("random-mdp", num_states=states, num_actions=actions), 0)
    agent, index, no = ju.make_agent("bcql", env), np.zeros((8, runs), int), np.zeros((8, runs), bool)
    window = ju.Transition(index, index, np.zeros((8, runs)), index, no, no), None

    def advance(window, count, learning):
        return replays._advance((agent, None, window, count), learning)

    with jax.default_device(jax.devices("cpu")[0]):
        learning = replays._begin(agent, np.arange(runs, dtype=np.uint32))
        lowered = jax.jit(advance, donate_argnums=2).lower(window, 8, learning)
    program = lowered.compile(CPU_OPTIONS).as_text()
    computations = dict(re.findall(r"^(%\S+) .*\{\n((?: .*\n)*)\}", program, re.MULTILINE))
    bodies = [computations[name] for name in re.findall(r"body=(%[\w.-]+)", program)]
    assert bodies
    assert not re.findall(rf"[\[,](?:{states}|{actions * states})\b\S* copy\(", "".join(bodies))
