"""Reinforcement learning agents that know what they don't know.

Start from `make_env`, `make_agent`, `sweep` and `summarize` to run experiments, or from `fit`, `estimate` and
`compare` to model logged choices. `help(jaxrl_uncertainty.agents)` explains every agent's settings.
"""

import lazy_loader

__version__ = "0.4.0"

# Names load on first use, from the list in __init__.pyi, so that `--help` does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
