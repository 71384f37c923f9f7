"""Named recipes and their defaults.

Each function here explains one agent's settings, as in `help(ju.agents.bcql)`. `network_agent` has those of
dqn, c51, qr-dqn, boot-dqn and deep-eql. Build agents with `make_agent`, which also checks the environment and
applies a paper's own settings on that paper's task.
"""

from .belief_agent import BeliefAgent
from .clipping import ClippingWarning
from .deep import network_agent
from .distributional import bcql, bql, catql, qql
from .estimators import double_q, eql, q, soft_q, uql
from .learners import delta, kalman
from .planners import dyna_bcql, psrl, ucbvi
from .registry import AGENTS, find_recipe, make_agent, make_grid

__all__ = [
    "AGENTS",
    "BeliefAgent",
    "ClippingWarning",
    "bcql",
    "bql",
    "catql",
    "delta",
    "double_q",
    "dyna_bcql",
    "eql",
    "find_recipe",
    "kalman",
    "make_agent",
    "make_grid",
    "network_agent",
    "psrl",
    "q",
    "qql",
    "soft_q",
    "ucbvi",
    "uql",
]
