import numpy as np
import pytest

import jaxrl_uncertainty as ju


@pytest.mark.parametrize(("binary", "spaces"), [(False, (49, 8)), (True, (343, 2))])
def test_fox_grid_has_the_known_values(binary, spaces):
    env = ju.make_env("fox-grid", binary=binary)
    values = ju.solve(env).values[:49]
    assert env.spaces == spaces
    np.testing.assert_allclose(values[[0, 7, 22, 26]], [14.096438, 12.722317, 17.674419, 20], atol=1e-6)
    assert values.mean() == pytest.approx(15.182064, abs=1e-6)


def test_noisy_grid_keeps_both_rewards():
    env = ju.make_env("noisy-grid")
    assert ju.solve(env).values @ env.start == pytest.approx(5 * 0.95**4 - sum(0.95**t for t in range(4)))
    assert env.spec.step_rewards == (-12, 10) and env.spec.final_rewards == (5, 5)


def test_maximization_bias_has_the_known_values():
    q_values = ju.solve(ju.make_env("maximization-bias", discount=0.9)).q_values
    np.testing.assert_allclose(q_values, [[-0.09, 0] * 5, [-0.1] * 10])


@pytest.mark.parametrize("num_actions", [1, 2, 3, 5, 8, 11])
def test_binary_actions_keep_every_actions_value(num_actions):
    rng = np.random.default_rng(num_actions)
    shape = (6, num_actions)
    rewards = rng.normal(-1, 1, shape)  # mostly negative, so that a spare code that paid 0 would show
    mdp = ju.tabular_mdp(rng.dirichlet(np.ones(6), shape), rewards, 0.9, start=2, terminal=[5], time_limit=7)
    binary, bits = ju.binary_actions(mdp), max(1, int(np.ceil(np.log2(num_actions))))
    original, spelled = ju.solve(mdp), ju.solve(binary)
    np.testing.assert_allclose(spelled.values[:6], original.values, atol=1e-9)
    for action in range(num_actions):
        states = np.arange(6)
        *leading, last = map(int, f"{action:0{bits}b}")
        for bit in leading:
            states = binary.next_state[states, bit, 0]
        from_first_bit = binary.discount ** (bits - 1) * spelled.q_values[states, last]
        np.testing.assert_allclose(from_first_bit, original.q_values[:, action], atol=1e-9)
    assert binary.start[2] == 1 and binary.time_limit == 7 * bits


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "must be text"),
        ("S.\n.", {}, "row 2 of the map has 1 cells"),
        ("SxG", {}, "holds 'x'"),
        ("S..", {}, "needs a goal"),
        ("#G", {}, "a start"),
        ("SG", {"slip": 0.2, "diagonal_slip": 0.1}, "over 1"),
        ("SG", {"step_reward": []}, "at least one"),
    ],
)
def test_a_bad_map_is_refused(text, options, message):
    with pytest.raises(ju.InputError, match=message):
        ju.grid_world(text, **options)


def test_binary_actions_refuses_what_it_cannot_keep():
    with pytest.raises(ju.InputError, match="sample_env"):
        ju.binary_actions(ju.make_env("modified-loop"))
    with pytest.raises(ju.InputError, match="discount above 0"):
        ju.binary_actions(ju.make_env("noisy-grid", discount=0))
