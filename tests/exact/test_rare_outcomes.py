import numpy as np
import pytest

import jaxrl_uncertainty as ju


@pytest.mark.parametrize("chance", [1e-6, 1e-13, 1e-17])
def test_a_rare_prize_counts_in_full_wherever_it_is_listed(chance):
    rewards, chances = [0, 1 / chance, 1], [1 - chance, chance, 1]
    solution = ju.solve(ju.sparse_mdp([0] * 3, [0, 0, 1], [1] * 3, rewards, chances, terminated=True))
    np.testing.assert_allclose(solution.q_values[0], 1, rtol=1e-14)
    assert not solution.gaps.any()


def test_a_fair_gamble_repeated_for_ever_is_worth_nothing():
    assert ju.solve(ju.sparse_mdp([0, 0], [0, 0], [0, 0], [-1, 9999], [0.9999, 1e-4], discount=1)).values == 0


def test_an_ending_too_remote_for_float64_is_refused_with_its_cause():
    state = np.arange(40).repeat(2)
    successor = state + np.tile([-1, 1], 40)
    ends, chances = successor < 0, np.tile([0.25, 0.75], 40)
    walk = ju.sparse_mdp(state, 0, successor.clip(0, 39), 1.0 * ends, chances, terminated=ends, discount=1)
    with pytest.raises(ju.InputError, match="last too long"):
        ju.solve(walk)
