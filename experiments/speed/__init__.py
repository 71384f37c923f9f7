"""Each agent's speed beside a baseline's."""
