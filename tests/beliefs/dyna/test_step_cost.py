"""A step's cost must not follow the table's size, as it would if XLA copied a table."""

import re

import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju

STATES = 20_011


@pytest.mark.slow
@pytest.mark.skipif(jax.__version_info__ < (0, 12, 2), reason="earlier compilers drop the barriers")
@pytest.mark.parametrize(
    ("runs", "settings"), [(0, {}), (0, {"forgetting": 0.01, "optimistic": False}), (1, {}), (2, {})]
)
def test_a_step_copies_no_table(runs, settings):
    env = ju.DeclaredEnvironment(ju.Spec(ju.Spaces(STATES, 3), 0.9, (0, 1), None))
    agent, zeros = ju.make_agent("dyna-bcql", env, **settings), np.zeros(5, np.int32)

    def learn(state, key, log):
        return jax.lax.scan(lambda state, step: (agent.update(key, state, step), None), state, log)[0]

    key = jax.random.key(0)
    log = ju.Transition(zeros, zeros, zeros + 0.5, zeros, zeros > 0, zeros > 0)
    arguments = jax.eval_shape(lambda: (agent.init(key), key, log))
    if runs:
        learn = jax.vmap(learn)
        arguments = jax.tree.map(lambda x: jax.ShapeDtypeStruct((runs, *x.shape), x.dtype), arguments)
    program = jax.jit(learn, donate_argnums=0).lower(*arguments).compile().as_text()
    shapes = re.findall(r"\[([\d,]+)\]\S* copy\(", program)
    assert shapes and [x for x in shapes if np.prod(np.array(x.split(","), int)) >= STATES] == []
