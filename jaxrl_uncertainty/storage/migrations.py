"""What has changed since a release saved it. Each renaming is one line here.

A saved class is known by its tag, which is the name that it had when first released. So a new class needs no
entry, and neither does one that moves to another module, or that gains a field with a default.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..beliefs.dyna import DynaBelief
from ..beliefs.dyna.outcomes import Outcomes
from ..core.labels import named_arrays

# A class that was renamed keeps its tag: "NameNow": "Tag".
TAGS: dict[str, str] = {}

# A field that was renamed: ("Tag", "saved_name"): "name_now".
RENAMED_FIELDS: dict[tuple[str, str], str] = {}

# An array of a state that was renamed, in saved agents and results: "final_name_now": "final_saved_name".
FORMER_ARRAY_NAMES: dict[str, str] = {
    "final_initial_error": "final_doubt",
}

# Format 1, from 0.1.0 to 0.3.0, named a class by these modules. Its name there is its tag. Never edit this.
FORMAT_1_CLASSES = {
    "agents.belief_agent": "BeliefAgent",
    "backups.operators": "Max Softmax Mellowmax FollowVPI",
    "backups.temperatures": "ConstantTemperature LinearTemperature UnbiasedTemperature MatchedTemperature",
    "beliefs.dirichlet": "DirichletBelief",
    "beliefs.distributional": "CategoricalBelief QuantileBelief",
    "beliefs.dyna": "DynaPrior DynaBelief",
    "beliefs.ensemble": "EnsembleBelief",
    "beliefs.moments": "MomentBelief",
    "beliefs.network": "NetworkBelief",
    "beliefs.normal_gamma": "NormalGammaBelief",
    "beliefs.scalar": "ScalarBelief DoubleBelief",
    "core.schedules": "PowerDecay LinearDecay",
    "core.spec": "Spaces VectorSpaces",
    "exploration.risk": "CVaR",
    "exploration.rules": "VPI Thompson UCB Greedy EpsilonGreedy Boltzmann",
    "networks.heads": "ScalarHead CategoricalHead QuantileHead",
    "networks.perceptron": "Perceptron Codebook",
    "numerics.dirichlet": "IncrementSolver MinkaSolver",
    "numerics.normal_gamma": "NormalGamma",
    "planning.learned": "PosteriorSample BernsteinBonus Planner",
}


def upgrade_arrays(agent: Any, arrays: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    """A saved state's arrays, in today's layout.

    Up to 0.3.0, Dyna-BCQL kept its outcomes with the states last, and had no bookkeeping.
    """
    belief, names = getattr(agent, "belief", None), [f"final_outcomes_{field}" for field in Outcomes._fields]
    if not isinstance(belief, DynaBelief) or "final_books_time" in arrays:
        return arrays
    num_states, num_actions = belief.spaces
    shapes: dict[str, tuple] = dict.fromkeys(names, (belief.num_outcomes, num_actions, num_states))
    shapes |= dict.fromkeys(("final_q_mean", "final_q_std"), (num_actions, num_states))
    # Results may have been padded, along the outcomes, to the size of the largest agent.
    old: dict[str, Any] = {name: arrays[name][: shape[0]] for name, shape in shapes.items() if name in arrays}
    if {name: array.shape for name, array in old.items()} != shapes:
        return arrays  # which will be refused
    outcomes: Any = Outcomes(*(old[name].T for name in names))
    books = belief.open_books(old["final_q_mean"], old["final_q_std"], outcomes.count.any(-1).T)
    if books.queues is not None:
        predecessors: Any = np.array(books.queues.predecessors)
        used = (outcomes.count > 0) & (outcomes.successor < num_states)
        links = np.column_stack([outcomes.successor[used], np.nonzero(used)[0]]).astype(int)
        successor, state = np.unique(links, axis=0).T
        rank = np.arange(len(state)) - np.searchsorted(successor, successor)
        predecessors[successor, rank % predecessors.shape[1]] = state
        books = books._replace(queues=books.queues._replace(predecessors=predecessors))
    added = {name: np.asarray(array) for name, _, array in named_arrays(books, "final_books")}
    return {**arrays, **dict(zip(names, outcomes, strict=True)), **added}
