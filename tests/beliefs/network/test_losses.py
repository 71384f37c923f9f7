"""The learner's whole loss, and its gradient in the weights, against rlax's."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.keys import seed_key
from jaxrl_uncertainty.backups import ConstantTemperature, Mellowmax, Softmax
from jaxrl_uncertainty.beliefs.network import CategoricalHead, QuantileHead, ScalarHead
from jaxrl_uncertainty.beliefs.network.buffer import Experience

MEMBERS, BATCH, STATES, ACTIONS, SIZE = 2, 24, 5, 3, 7
ENV = ju.tabular_mdp(np.full((STATES, ACTIONS, STATES), 1 / STATES), np.zeros((STATES, ACTIONS)))
SPAN = np.array([-3.0, 5.0])  # its centre is 1 and its unit 4
ATOMS, LEVELS = np.linspace(*SPAN, SIZE), (np.arange(SIZE) + 0.5) / SIZE


class Table(eqx.Module):
    outputs: jax.Array

    def __call__(self, state):
        return self.outputs[state]


def make_table(spaces, outputs, key):
    return Table(jax.random.normal(key, (spaces.num_states, outputs)))


def points(outputs, prior):
    return 1 + 4 * (outputs + prior[:, None])


def q_learning(outputs, prior, action, reward, discount, *following):
    error = rlax.q_learning(points(outputs, prior)[:, 0], action, reward, discount, points(*following)[:, 0])
    return rlax.l2_loss(error / 4)


def soft_q_learning(outputs, prior, action, reward, discount, *following):
    q, next_q = points(outputs, prior)[:, 0], points(*following)[:, 0]
    policy = jax.nn.softmax(0.5 * next_q)
    return rlax.l2_loss(rlax.expected_sarsa(q, action, reward, discount, next_q, policy) / 4)


def categorical(outputs, prior, action, reward, discount, next_outputs, next_prior):
    tilt = 3 * (ATOMS - 1) / 4
    logits, next_logits = outputs + prior[:, None] * tilt, next_outputs + next_prior[:, None] * tilt
    return rlax.categorical_q_learning(ATOMS, logits, action, reward, discount, ATOMS, next_logits)


def quantile(huber):
    def loss(outputs, prior, action, reward, discount, *following):
        now, then = points(outputs, prior).T / 4, points(*following).T / 4
        # rlax leaves out the division by the Huber threshold, without which the loss vanishes with it.
        return rlax.quantile_q_learning(now, LEVELS, action, reward / 4, discount, then, then, huber) / (
            huber or 1
        )

    return loss


def make_case(head, backup="max"):
    belief = ju.make_agent(
        "boot-dqn", ENV, head=head, backup=backup, num_members=MEMBERS, network=make_table
    ).belief
    rng = np.random.default_rng(0)
    online, target = (Table(rng.normal(size=(MEMBERS, STATES, ACTIONS * head.size))) for _ in range(2))
    priors = 0.3 * rng.normal(size=(STATES, MEMBERS, ACTIONS))
    states, next_states, actions = (rng.integers(n, size=BATCH) for n in (STATES, STATES, ACTIONS))
    batch = Experience(
        states,
        actions,
        3 * rng.normal(size=BATCH),  # some land outside the support
        rng.choice([0, 0.5, 0.99], BATCH),
        next_states,
        np.zeros(BATCH, bool),
        rng.exponential(size=(BATCH, MEMBERS)),
        priors[states, :, actions],
        priors[next_states],
    )
    return belief, *jax.tree.map(jnp.asarray, (online, target, batch, priors))


@pytest.mark.parametrize(
    ("head", "backup", "reference"),
    [
        (ScalarHead(1, SPAN), "max", q_learning),
        (ScalarHead(1, SPAN), Softmax(ConstantTemperature(0.5)), soft_q_learning),
        (CategoricalHead(SIZE, SPAN), "max", categorical),
        (QuantileHead(SIZE, SPAN), "max", quantile(0.0)),
        (QuantileHead(SIZE, SPAN, huber=0.7), "max", quantile(0.7)),
    ],
    ids=["scalar", "softmax", "categorical", "quantile", "huber"],
)
def test_loss_and_gradient_match_rlax(head, backup, reference):
    belief, online, target, batch, priors = make_case(head, backup)

    def ours(online):
        return belief.loss(online, batch, belief.targets(seed_key(0), target, batch, jnp.int32(1)))

    def theirs(online):
        def one(member, x):
            now, then = online.outputs[member, x.observation], target.outputs[member, x.next_observation]
            before = now.reshape(ACTIONS, -1), priors[x.observation, member]
            after = then.reshape(ACTIONS, -1), priors[x.next_observation, member]
            return x.weight[member] * reference(*before, x.action, x.reward, x.discount, *after)

        return jax.vmap(jax.vmap(one, (None, 0)), (0, None))(jnp.arange(MEMBERS), batch).mean(1).sum()

    (loss, gradient), (expected, expected_gradient) = jax.jit(
        lambda online: [jax.value_and_grad(f)(online) for f in (ours, theirs)]
    )(online)
    np.testing.assert_allclose(loss, expected, rtol=1e-5)
    assert np.abs(expected_gradient.outputs).max() > 0.01
    np.testing.assert_allclose(gradient.outputs, expected_gradient.outputs, atol=1e-5)


@pytest.mark.parametrize("kind", [CategoricalHead, QuantileHead])
def test_a_soft_backup_of_distributions_has_the_mean_of_the_scalar_one(kind):
    head = kind(SIZE, SPAN)
    belief, _, target, batch, _ = make_case(head, Mellowmax(ConstantTemperature(1.0)))
    # Half a step from the centre, so that the support clips nothing.
    batch = batch._replace(reward=jnp.ones(BATCH), discount=jnp.full(BATCH, 0.5))
    targets = jax.jit(lambda: belief.targets(seed_key(0), target, batch, jnp.int32(1)))()
    outputs = target.outputs[:, batch.next_observation].reshape(MEMBERS, BATCH, ACTIONS, SIZE)
    means = head.distribution(head.predict(outputs, batch.next_prior.swapaxes(0, 1))).mean
    found = targets @ ATOMS if kind is CategoricalHead else targets.mean
    np.testing.assert_allclose(found, 1 + 0.5 * np.log(np.exp(means).mean(-1)), atol=1e-4)
