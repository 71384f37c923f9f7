"""A model of a subject: any recipe's belief, and a choice rule."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import equinox as eqx
import numpy as np

from ..agents import AGENTS, BeliefAgent, find_recipe, make_agent
from ..agents.parts import make_rule
from ..beliefs import WithLastChoice
from ..core import InputError, Problem
from ..core.errors import check_name, keyword_defaults
from ..exploration.choice import NOISES, WEIGHTS, choice_rule, choice_terms
from ..loops.replay import belief_of

# Defaults for a log, in our recipes that take them. Nobody explores in a replay, so optimism is only bias.
# Nor is the noise known, so the belief about it starts as weak as the paper's.
LOG_DEFAULTS = {"optimistic": False, "prior_shape": 1.51}

Recipe = str | Callable[..., Any]


class Model(eqx.Module):
    """`rule` is the terms of a `ChoiceRule`, any other rule or its name, or None for the recipe's own."""

    recipe: Recipe
    rule: Any
    settings: dict[str, Any]

    @property
    def is_ours(self) -> bool:
        return isinstance(self.recipe, str) and self.recipe in AGENTS

    @property
    def function(self) -> Callable[..., Any]:
        return self.recipe if callable(self.recipe) else find_recipe(self.recipe)

    @property
    def weights(self) -> list[str]:
        """The names of the choice rule's parameters."""
        return list(dict.fromkeys(WEIGHTS[term] for term in self.rule)) if isinstance(self.rule, list) else []

    @property
    def defaults(self) -> dict[str, Any]:
        """The recipe's parameters, and their values unless they are set."""
        takes = keyword_defaults(self.function)
        return takes | {name: x for name, x in LOG_DEFAULTS.items() if name in takes and self.is_ours}

    @property
    def label(self) -> str:
        name = self.recipe if isinstance(self.recipe, str) else getattr(self.recipe, "__name__", "model")
        return f"{name} with {'+'.join(self.rule)}" if self.weights else name

    def build(self, env: Problem, **parameters: Any) -> BeliefAgent:
        """The agent, with `parameters` beside the settings. They may be traced."""
        ours = {name: self.defaults[name] for name in LOG_DEFAULTS if self.is_ours and name in self.defaults}
        settings = ours | self.settings | parameters
        weights = {name: settings.pop(name) for name in self.weights if name in settings}
        built: Any = (
            make_agent(str(self.recipe), env, **settings) if self.is_ours else self.function(env, **settings)
        )
        if self.rule is None:
            return built
        belief = belief_of(built)
        rule = choice_rule(self.rule, **weights) if self.weights else make_rule(self.rule, env.spec)
        lacks_memory = "last_choice" in rule.needs() - belief.offers()
        return BeliefAgent(WithLastChoice(belief) if lacks_memory else belief, rule)


def make_model(agent: Recipe, env: Problem, settings: Mapping[str, Any], others: Iterable[str] = ()) -> Model:
    """The model that `fit`'s arguments describe. `others` names the parameters that will be given later."""
    if not (isinstance(agent, str) or callable(agent)):
        raise InputError(f"agent must be a name or a function of an environment, not {type(agent).__name__}")
    # Tuples are no arrays to JAX, so a recipe still sees these numbers when others are traced.
    settings = {name: _as_tuples(value) for name, value in settings.items()}
    exploration, names = settings.pop("exploration", None), [*settings, *others]
    model = Model(agent, None, settings)
    own = {} if model.is_ours else model.defaults
    weights = [name for name in names if name in WEIGHTS.values() and name not in own]
    if (
        exploration is None
        and not weights
        and not model.is_ours
        and isinstance(model.build(env), BeliefAgent)
    ):
        terms = None
    elif (terms := choice_terms("softmax" if exploration is None else exploration)) is not None:
        # Naming a weight adds its term, and leaves the kind of noise as it is.
        added = [term for term in WEIGHTS if WEIGHTS[term] in weights and term not in NOISES]
        added += ["thompson"] * ("thompson_weight" in weights)
        added += ["probit"] * ("inverse_temperature" in weights and terms[0] == "thompson")
        terms = choice_terms("+".join([*terms, *added]))
    model = Model(agent, exploration if terms is None else terms, settings)
    if model.is_ours or not callable(agent):
        takes = [name for name in model.defaults if name != "inverse_temperature" or not model.is_ours]
        for name in names:
            check_name("parameter", name, dict.fromkeys([*takes, *(model.weights and WEIGHTS.values())]))
    return model


def _as_tuples(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value
