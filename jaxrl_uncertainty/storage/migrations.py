"""What has been renamed since a release saved it. Each change is one line here.

A saved class is known by its tag, which is the name that it had when first released. So a new class needs no
entry, and neither does one that moves to another module, or that gains a field with a default.
"""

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
