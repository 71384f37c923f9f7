import sys

import pytest
import xarray as xr

MODULE = """
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

import jaxrl_uncertainty as ju


class KalmanState(NamedTuple):
    mean: Float[Array, "state action"]
    variance: Float[Array, "state action"]


class Kalman(ju.Belief):
    spaces: ju.Spaces = eqx.field(static=True)
    discount: float
    best: float
    spread: float
    noise: float

    def __init__(self, env, noise=0.3):
        worst, self.best = env.spec.value_range()
        self.spaces, self.discount = env.spaces, env.spec.discount
        self.spread, self.noise = self.best - worst, noise * env.spec.reward_scale()

    def init(self, key):
        return KalmanState(jnp.full(self.spaces, self.best), jnp.full(self.spaces, self.spread**2))

    def update(self, key, state, step):
        here = step.observation, step.action
        there = step.next_observation, self.action_values(state, step.next_observation).mean.argmax()
        discount = jnp.where(step.terminated, 0, self.discount)
        error = step.reward + discount * state.mean[there] - state.mean[here]
        gain = state.variance[here] / (state.variance[here] + self.noise**2)
        variance = (1 - gain) * state.variance[here] + gain * discount**2 * state.variance[there]
        return KalmanState(state.mean.at[here].add(gain * error), state.variance.at[here].set(variance))

    def predict(self, state, observation):
        return ju.Gaussian(state.mean[observation], jnp.sqrt(state.variance[observation]))


class Hopeful(ju.ExplorationRule):
    def select(self, key, values):
        return ju.numerics.random_argmax(key, values.mean + values.std)

def bandit():
    return ju.tabular_mdp([[[1], [1]]], [[0, 1]], terminal=[0])

def needy(env, rate):
    return Kalman(env)

def forgetful(env):
    Kalman(env)
"""


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MODULE)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("mine", None)


def test_a_belief_of_ones_own_learns_in_an_environment_of_ones_own(command, tmp_path):
    arguments = (
        "--env mine:bandit --agent mine:Kalman -p mine:Kalman.noise=0.1 -p noise=1 --seeds 8 --steps 200"
    )
    assert command("run", *arguments.split(), "--out", "out").returncode == 0
    regret = xr.load_dataset(tmp_path / "out/results.nc")["regret"]
    assert regret["agent"].values.tolist() == ["mine:Kalman noise=0.1", "mine:Kalman noise=1"]
    assert (regret == 1).all()  # one try of the worse arm


def test_a_rule_of_ones_own_reaches_a_named_agent(tmp_path, monkeypatch):
    from jaxrl_uncertainty.cli.building import build_agents, build_env

    monkeypatch.chdir(tmp_path)
    agents = build_agents(["bcql"], ["exploration=mine:Hopeful"], build_env("mine:bandit", []))
    assert type(agents["bcql"].exploration).__name__ == "Hopeful"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--agent mine:kalman", "did you mean 'Kalman'"),
        ("--agent mine:Hopeful", "cannot call mine:Hopeful(env)"),
        ("--agent mine:needy", "give each setting a default"),
        ("--agent mine:forgetful", "not NoneType"),
        ("--agent mine:Kalman -p nosie=1", "did you mean 'noise'"),
        ("--agent bcql -p exploration=mine:bandit", "instance of ExplorationRule"),
    ],
)
def test_what_does_not_fit_gets_one_line(command, arguments, message):
    result = command("run", "--env", "chain", *arguments.split())
    assert result.returncode == 2 and message in result.stderr and len(result.stderr.splitlines()) == 1


def test_the_command_reports_clipping_in_one_line(command):
    result = command("run", "--env", "chain", "--agent", "bcql", "-p", "support=0,10", "--seeds", "0")
    assert result.stderr.startswith("warning: support (0, 10) clips 100% of returns")
